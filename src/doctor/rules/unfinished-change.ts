import { unfinishedChanges } from '../../inspect/notices.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { applyFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const unfinishedChange: Rule = {
  id: 'unfinished-change',
  reason: 'Until a change is completed or discarded, old and new files may lie side by side.',
  *check({ inventory, folders }) {
    for (const { folder, command } of unfinishedChanges(inventory)) {
      const cluster = folders.find(({ dir }) => dir === folder);
      yield {
        severity: 'warning',
        at: folder,
        message: `a change (${command}) is under way, or was interrupted`,
        fix: cluster ? applyFix(cluster) : { run: pkiCommand({ paths: [folder] }, 'renew') },
      };
    }
  },
};
