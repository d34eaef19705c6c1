import { keyBeside } from '../../inventory/pairing.ts';
import { applyFor, reissue } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { folderOf, unpairedCopies } from '../scene.ts';
import { describe, within } from '../words.ts';

export const missingKey: Rule = {
  id: 'missing-key',
  reason: 'A certificate proves nothing without its private key.',
  defers: true,
  *check(context) {
    for (const copy of unpairedCopies(context)) {
      const { holder, file, certificate } = copy;
      const uses = holder.uses.filter(({ purpose }) => /^(serving|client|peer)$/.test(purpose));
      // A key that is named but not there is a missing file; a kubelet keeps both in one.
      if (uses.length === 0 || uses.some(({ key }) => key)) continue;
      if (keyBeside(context.inventory, copy).state !== 'absent') continue;
      const fix = applyFor(context, file);
      // Someone who sent a certificate request has kept the key.
      if (folderOf(context, file) && !file.node && !fix) continue;
      yield {
        severity: 'error',
        at: file,
        message: within(holder, `${describe(certificate)} has no key`),
        fix: fix ?? reissue(context, copy),
      };
    }
  },
};
