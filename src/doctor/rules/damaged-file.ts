import type { InventoryFile, KeyCopy } from '../../inventory/model.ts';
import { findIntactCopy, keyBeside } from '../../inventory/pairing.ts';
import { shellLine } from '../../support/command-line.ts';
import { applyFixForFile, commandWithRestart, operand, reissueFix } from '../fixes.ts';
import { recreateFix } from '../recreate.ts';
import type { Fix, Rule } from '../rule.ts';
import { type DoctorContext, unpairedCopies } from '../context.ts';
import { prefixWithEntry } from '../labels.ts';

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
      if (file.kind === 'unreadable') continue;
      const [error, owner] = [file.errors[0], owners.get(file)];
      const badKey = findDamagedKey(file);
      const cause =
        error?.message ??
        (badKey ? prefixWithEntry(badKey.container, badKey.key.damage()!) : owner?.reason);
      if (cause === undefined) continue;
      const isLeafKey = owner && !owner.copy.certificate.isCA;
      yield {
        severity: 'error',
        at: file,
        affects: owner && [owner.copy.file],
        message: cause
          .replace(file.path, '')
          .replace(/^:(?=\d)/, 'line ')
          .replace(/^ \((.*?)\):/, '$1')
          .replace(/^:? /, ''),
        fix:
          applyFixForFile(context, file) ??
          (badKey && copyIntactKeyFix(context, badKey)) ??
          error?.hint ??
          (isLeafKey ? reissueFix(context, owner.copy) : (recreateFix(file.uses, file) ?? RESTORE)),
      };
    }
  },
};

function findDamagedKey({ containers }: InventoryFile): KeyCopy | undefined {
  return containers.flatMap(({ keys }) => keys).find(({ key }) => key.damage());
}

function copyIntactKeyFix({ inventory }: DoctorContext, damaged: KeyCopy): Fix | undefined {
  const intact = findIntactCopy(inventory, damaged);
  if (!intact) return undefined;
  const isKeyAlone = ({ container }: KeyCopy): boolean =>
    !container.embedded && container.keys.length === 1 && container.certificates.length === 0;
  if (![intact, damaged].every(isKeyAlone)) return `restore the key from ${intact.file.path}`;
  return commandWithRestart(
    damaged.file,
    shellLine(['cp', operand(intact.file), operand(damaged.file)]),
  );
}
