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
  *check(scene) {
    for (const copy of scene.certificates) {
      const { certificate, holder, file } = copy;
      const issuer = certificate.isCA ? undefined : issuerOf(scene.inventory, certificate);
      if (!issuer || authoritiesOf(issuer).length === 0) continue;
      const flaw = flawOf(certificate, issuer.certificate);
      if (!flaw) continue;
      yield {
        severity: 'warning',
        at: file,
        message: within(holder, flaw),
        fix: renewal(scene, copy, '--all'),
      };
    }
  },
};

function flawOf(leaf: Certificate, { subjectKeyId, serial }: Certificate): string | undefined {
  const { authorityKeyId, authoritySerial = serial } = leaf;
  // Only a server's certificate is put to such clients.
  if (!authorityKeyId) return leaf.sans.length > 0 ? 'has no authority key identifier' : undefined;
  const isOther =
    (subjectKeyId && !subjectKeyId.equals(authorityKeyId)) || authoritySerial !== serial;
  return isOther ? "has an authority key identifier that is not its CA's" : undefined;
}
