import { formatDate } from '../../support/duration.ts';
import { applyFixForFile, rotateFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const revoked: Rule = {
  id: 'revoked',
  reason:
    'The API server accepts a revoked or removed certificate until it expires or the CA is rotated.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const { certificate, container, file } of context.certificates) {
      const { state, when } = context.record.get(certificate.sha256) ?? {};
      if (certificate.isCA || (state !== 'revoked' && state !== 'removed')) continue;
      const rotation = rotateFix(context, 'ca').run;
      yield {
        severity: 'warning',
        at: file,
        message: prefixWithEntry(
          container,
          `${certificateLabel(certificate)} was ${state} on ${formatDate(when!)}`,
        ),
        fix:
          applyFixForFile(context, file) ??
          `delete this copy and the holder's RBAC bindings; to shut it out for good: ${rotation}`,
      };
    }
  },
};
