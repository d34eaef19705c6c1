import { formatDate } from '../../support/duration.ts';
import { applyFor, rotate } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { describe, within } from '../words.ts';

export const revoked: Rule = {
  id: 'revoked',
  reason:
    'A certificate that was revoked or removed works until it expires, or its CA is replaced.',
  defers: true,
  *check(context) {
    for (const { certificate, holder, file } of context.certificates) {
      const { state, when } = context.record.get(certificate.sha256) ?? {};
      if (certificate.isCA || (state !== 'revoked' && state !== 'removed')) continue;
      const rotation = rotate(context, 'ca').run;
      yield {
        severity: 'warning',
        at: file,
        message: within(holder, `${describe(certificate)} was ${state} on ${formatDate(when!)}`),
        fix:
          applyFor(context, file) ??
          `delete this copy and the holder's RBAC bindings; to shut it out for good: ${rotation}`,
      };
    }
  },
};
