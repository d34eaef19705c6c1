import { openCluster } from '../../cluster/cluster.ts';
import { planLeftoverErasure } from '../../lifecycle/ca-keys/leftovers.ts';
import { draftKeyProtection } from '../../lifecycle/ca-keys/protection.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { changeCluster, type ChangeOptions } from '../../transaction/change-cluster.ts';
import type { ChangedFile } from '../../cluster/draft.ts';
import type { Rollout } from '../../rollout/model.ts';

export interface KeyProtectionResult {
  files: ChangedFile[];
  /** Always empty: a node has its keys in the clear either way. */
  rollout: Rollout;
  dryRun: boolean;
}

/**
 * Encrypts the keys in `ca/` and the nodes' copies, and erases from the history those that would
 * open without this passphrase. Refuses while another file in the folder holds such a key.
 */
export function encryptKeys(options: ChangeOptions): Promise<KeyProtectionResult> {
  let isLeftover: (content: Buffer) => boolean;
  const purge = (content: Buffer): boolean => isLeftover(content);
  const change = {
    command: 'ca encrypt',
    summary: 'keys encrypted',
    undoHint: `run: ${pkiCommand({}, 'ca decrypt')}`,
    purge,
  };
  return changeCluster(options, change, async (draft) => {
    const keys = await draftKeyProtection(openCluster(draft), true);
    isLeftover = await planLeftoverErasure(draft, keys);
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
