import { expiryState } from '../../inventory/expiry.ts';
import { isKubeletSelfSigned, isSelfRotating } from '../../inventory/roles.ts';
import { formatDate, formatDuration } from '../../support/duration.ts';
import { renewalFix, replacementStage, replacementFor } from '../renewal.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';
import { effectiveDates } from '../../inventory/backdated.ts';

export const expiring: Rule = {
  id: 'expiring',
  reason: 'A certificate is due in the last third of its life, and a CA for its last year at most.',
  skipsFilesWithErrors: true,
  *check(context) {
    const { now } = context;
    for (const copy of context.certificates) {
      const { certificate, container, file } = copy;
      const dates = effectiveDates(context.inventory, certificate, now);
      if (expiryState(dates, { now }) !== 'due' || replacementFor(context, copy)) continue;
      if (/started|switched/.test(replacementStage(context, certificate) ?? '')) continue;
      const left = +certificate.notAfter - +now;
      // A kubelet rotates at 70 to 90% of the lifetime.
      const isLate = left < (+dates.notAfter - +dates.notBefore) / 10;
      if ((isSelfRotating(file) && !isLate) || (certificate.isCA && isKubeletSelfSigned(copy)))
        continue;
      const expiryText = `${formatDuration(left)}, on ${formatDate(certificate.notAfter)}`;
      yield {
        severity: 'warning',
        at: file,
        message: prefixWithEntry(
          container,
          `${certificateLabel(certificate)} expires in ${expiryText}`,
        ),
        fix: renewalFix(context, copy),
      };
    }
  },
};
