import { expiryState } from '../../inventory/expiry.ts';
import { isKubeletsOwn, isSelfRotating } from '../../inventory/roles.ts';
import { formatDate, formatDuration } from '../../support/duration.ts';
import { renewal, replacementStage, replacementFor } from '../renewal.ts';
import type { Rule } from '../rule.ts';
import { describe, within } from '../words.ts';

export const expiring: Rule = {
  id: 'expiring',
  reason: 'A certificate is due in the last third of its life, and a CA for its last year at most.',
  defers: true,
  *check(context) {
    const { now } = context;
    for (const copy of context.certificates) {
      const { certificate, holder, file } = copy;
      if (expiryState(certificate, { now }) !== 'due' || replacementFor(context, copy)) continue;
      if (/started|switched/.test(replacementStage(context, certificate) ?? '')) continue;
      const left = +certificate.notAfter - +now;
      // A kubelet rotates at 70 to 90% of the lifetime.
      const isLate = left < (+certificate.notAfter - +certificate.notBefore) / 10;
      if ((isSelfRotating(file) && !isLate) || (certificate.isCA && isKubeletsOwn(copy))) continue;
      const expiryText = `${formatDuration(left)}, on ${formatDate(certificate.notAfter)}`;
      yield {
        severity: 'warning',
        at: file,
        message: within(holder, `${describe(certificate)} expires in ${expiryText}`),
        fix: renewal(context, copy),
      };
    }
  },
};
