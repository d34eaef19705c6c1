import { keyBeside } from '../../inventory/pairing.ts';
import { applyFixForFile, reissueFix } from '../fixes.ts';
import { recreateFix } from '../recreate.ts';
import type { Rule } from '../rule.ts';
import { unpairedCopies } from '../context.ts';

const RESTORE = 'restore it from a backup, or from another node that has it';

export const damagedFile: Rule = {
  id: 'damaged-file',
  reason: 'A file that is empty, cut short or malformed stops whatever reads it.',
  *check(context) {
    // A leaf whose key is lost is simply issued again.
    const owners = new Map(
      unpairedCopies(context).flatMap((copy) => {
        const key = keyBeside(context.inventory, copy);
        return key.state === 'unreadable' ? [[key.file, { copy, reason: key.reason }]] : [];
      }),
    );
    for (const file of context.files) {
      const [error, owner] = [file.errors[0], owners.get(file)];
      if (file.kind === 'unreadable' || !(error ?? owner)) continue;
      const isLeafKey = owner && !owner.copy.certificate.isCA;
      yield {
        severity: 'error',
        at: file,
        affects: owner && [owner.copy.file],
        message: (error?.message ?? owner!.reason)
          .replace(file.path, '')
          .replace(/^:(?=\d)/, 'line ')
          .replace(/^ \((.*?)\):/, '$1')
          .replace(/^:? /, ''),
        fix:
          applyFixForFile(context, file) ??
          error?.hint ??
          (isLeafKey ? reissueFix(context, owner.copy) : (recreateFix(file.uses, file) ?? RESTORE)),
      };
    }
  },
};
