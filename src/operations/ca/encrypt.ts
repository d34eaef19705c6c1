import { openCluster } from '../../cluster/cluster.ts';
import { readInventory } from '../../inventory/inventory.ts';
import { inScope } from '../../inventory/model.ts';
import { keysFor } from '../../inventory/pairing.ts';
import { draftKeyProtection, holdsPlainKey } from '../../lifecycle/ca-keys/protection.ts';
import { realPath } from '../../store/targets.ts';
import { unique } from '../../support/collections.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { PkiError } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import { changeCluster, type ChangeOptions } from '../../transaction/change-cluster.ts';
import type { ChangedFile } from '../../cluster/draft.ts';
import type { Rollout } from '../../rollout/model.ts';
import type { OpenKey } from '../../signers/keyring.ts';

export interface KeyProtectionResult {
  files: ChangedFile[];
  /** Always empty: a node has its keys in the clear either way. */
  rollout: Rollout;
  dryRun: boolean;
}

/**
 * Encrypts the keys in `ca/` and the nodes' copies, and erases the plain ones from the history.
 * Refuses while another file in the folder holds one of them in the clear.
 */
export function encryptKeys(options: ChangeOptions): Promise<KeyProtectionResult> {
  let keys: OpenKey[] = [];
  const purge = (content: Buffer): boolean => holdsPlainKey(content, keys);
  const change = {
    command: 'ca encrypt',
    summary: 'keys encrypted',
    undoHint: `run: ${pkiCommand({}, 'ca decrypt')}`,
    purge,
  };
  return changeCluster(options, change, async (draft) => {
    keys = await draftKeyProtection(openCluster(draft), true);
    const inventory = await readInventory([draft.dir]);
    const rewritten = new Set(draft.files().map(({ path }) => realPath(path)));
    const copies = keys.flatMap(({ publicKey }) =>
      keysFor(inventory, publicKey).map(({ file }) => file),
    );
    const remainingCopies = unique(copies).filter(
      (file) => inScope(file) && !rewritten.has(file.realPath),
    );
    if (remainingCopies.length > 0) {
      throw new PkiError(
        'FILE_EXISTS',
        `a plain copy of a key would remain in ${abridge(remainingCopies.map(({ path }) => path))}`,
        {
          hint: `move it out of the folder; if a server uses it as its own key, run ${suggest('rotate sa start')} first`,
        },
      );
    }
    return { files: draft.changes(), rollout: [] };
  });
}

/** Stores the keys in `ca/`, and the nodes' copies, in the clear again. */
export function decryptKeys(options: ChangeOptions): Promise<KeyProtectionResult> {
  return changeCluster(
    options,
    { command: 'ca decrypt', summary: 'keys decrypted' },
    async (draft) => {
      await draftKeyProtection(openCluster(draft), false);
      return { files: draft.changes(), rollout: [] };
    },
  );
}
