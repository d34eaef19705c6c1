import { Draft } from '../../cluster/draft.ts';
import type { Inventory } from '../../inventory/model.ts';
import { filesByName } from '../../inventory/pairing.ts';
import type { Keyring } from '../../signers/keyring.ts';

/** A draft in `dir`, which does not read again what an inventory has read. */
export function draftFromScan(inventory: Inventory, dir: string, keyring?: Keyring): Draft {
  return new Draft(dir, keyring, (path) => {
    const file = filesByName(inventory).get(path);
    return file?.kind === 'unreadable' ? undefined : file?.bytes;
  });
}
