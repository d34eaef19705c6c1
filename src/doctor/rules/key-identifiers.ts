import { findIssuer } from '../../inventory/chains.ts';
import { findAuthorityNames } from '../../inventory/roles.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { renewalFix } from '../renewal.ts';
import type { Rule } from '../rule.ts';
import { prefixWithEntry } from '../labels.ts';

export const keyIdentifiers: Rule = {
  id: 'key-identifiers',
  reason:
    "OpenSSL finds a certificate's CA by its authority key identifier; Python 3.13 needs one.",
  skipsFilesWithErrors: true,
  *check(context) {
    for (const copy of context.certificates) {
      const { certificate, container, file } = copy;
      const issuer = certificate.isCA ? undefined : findIssuer(context.inventory, certificate);
      if (!issuer || findAuthorityNames(issuer).length === 0) continue;
      const problem = keyIdentifierProblem(certificate, issuer.certificate);
      if (!problem) continue;
      yield {
        severity: 'warning',
        at: file,
        message: prefixWithEntry(container, problem),
        fix: renewalFix(context, copy, '--all'),
      };
    }
  },
};

function keyIdentifierProblem(
  leaf: Certificate,
  { subjectKeyId, serial }: Certificate,
): string | undefined {
  const { authorityKeyId, authoritySerial = serial } = leaf;
  // Strict clients verify only server certificates, which are those with SANs.
  if (!authorityKeyId) return leaf.sans.length > 0 ? 'has no authority key identifier' : undefined;
  const isOther =
    (subjectKeyId && !subjectKeyId.equals(authorityKeyId)) || authoritySerial !== serial;
  return isOther ? "has an authority key identifier that is not its CA's" : undefined;
}
