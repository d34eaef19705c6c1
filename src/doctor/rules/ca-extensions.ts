import { findAuthorityNames } from '../../inventory/roles.ts';
import { EXTENSION } from '../../x509/extensions.ts';
import { rotateFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';
import { servesAs } from '../../kubernetes/trust-domains.ts';

export const caExtensions: Rule = {
  id: 'ca-extensions',
  reason: 'Python 3.13 and other strict clients refuse a CA that lacks what RFC 5280 asks for.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const { certificate, found, container, file } of context.certificates) {
      if (!servesAs(findAuthorityNames(found), 'cluster-server')) continue;
      const constraints = certificate.extensions.find(
        ({ oid }) => oid === EXTENSION.basicConstraints,
      );
      const lacking = [
        !constraints?.critical && 'critical basic constraints',
        !certificate.keyUsages && 'key usages',
        !certificate.subjectKeyId && 'a subject key identifier',
      ].filter(Boolean);
      if (lacking.length === 0) continue;
      yield {
        severity: 'warning',
        at: file,
        message: prefixWithEntry(
          container,
          `${certificateLabel(certificate)} lacks ${lacking.join(' and ')}`,
        ),
        fix: rotateFix(context, 'ca', '--issuer', 'cluster'),
      };
    }
  },
};
