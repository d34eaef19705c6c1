import { keyBeside } from '../../inventory/pairing.ts';
import { applyFixForFile, reissueFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { findClusterFolder, unpairedCopies } from '../context.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const missingKey: Rule = {
  id: 'missing-key',
  reason: 'A certificate proves nothing without its private key.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const copy of unpairedCopies(context)) {
      const { container, file, certificate } = copy;
      const uses = container.uses.filter(({ purpose }) => /^(serving|client|peer)$/.test(purpose));
      // A key that is named but not there is a missing file; a kubelet keeps both in one.
      if (uses.length === 0 || uses.some(({ key }) => key)) continue;
      if (keyBeside(context.inventory, copy).state !== 'absent') continue;
      const fix = applyFixForFile(context, file);
      // Someone who sent a certificate request has kept the key.
      if (findClusterFolder(context, file) && !file.node && !fix) continue;
      yield {
        severity: 'error',
        at: file,
        message: prefixWithEntry(container, `${certificateLabel(certificate)} has no key`),
        fix: fix ?? reissueFix(context, copy),
      };
    }
  },
};
