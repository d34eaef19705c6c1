import { Draft } from '../../cluster/draft.ts';
import type { Inventory } from '../../inventory/model.ts';
import type { Keyring } from '../../signers/keyring.ts';

/** A draft of the cluster folder `dir`, which does not read again what an inventory has read. */
export function draftFromScan(
  { files }: Inventory,
  dir: string,
  shownAs: string,
  keyring: Keyring,
): Draft {
  const draft = new Draft(shownAs, keyring);
  for (const { names, bytes, kind } of files) {
    if (kind !== 'unreadable' && names[0]!.startsWith(`${dir}/`))
      draft.assumeHolds(names[0]!.slice(dir.length + 1), bytes);
  }
  return draft;
}
