import { issuerOf } from '../../inventory/chains.ts';
import { authoritiesOf } from '../../inventory/roles.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { renewal } from '../renewal.ts';
import type { Rule } from '../rule.ts';
import { within } from '../words.ts';

export const keyIdentifiers: Rule = {
  id: 'key-identifiers',
  reason:
    "OpenSSL finds a certificate's CA by its authority key identifier; Python 3.13 needs one.",
  defers: true,
  *check(context) {
    for (const copy of context.certificates) {
      const { certificate, holder, file } = copy;
      const issuer = certificate.isCA ? undefined : issuerOf(context.inventory, certificate);
      if (!issuer || authoritiesOf(issuer).length === 0) continue;
      const problem = flawOf(certificate, issuer.certificate);
      if (!problem) continue;
      yield {
        severity: 'warning',
        at: file,
        message: within(holder, problem),
        fix: renewal(context, copy, '--all'),
      };
    }
  },
};

function flawOf(leaf: Certificate, { subjectKeyId, serial }: Certificate): string | undefined {
  const { authorityKeyId, authoritySerial = serial } = leaf;
  // Strict clients verify only server certificates, which are those with SANs.
  if (!authorityKeyId) return leaf.sans.length > 0 ? 'has no authority key identifier' : undefined;
  const isOther =
    (subjectKeyId && !subjectKeyId.equals(authorityKeyId)) || authoritySerial !== serial;
  return isOther ? "has an authority key identifier that is not its CA's" : undefined;
}
