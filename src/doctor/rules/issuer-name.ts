import { findIssuers } from '../../inventory/chains.ts';
import { groupBy } from '../../support/collections.ts';
import { formatName } from '../../x509/name.ts';
import { verifySignature } from '../../x509/signature.ts';
import { reissueFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const issuerName: Rule = {
  id: 'issuer-name',
  reason: 'Go compares the names in a chain byte for byte, where OpenSSL and Node compare text.',
  *check(context) {
    const { inventory } = context;
    const authorities = groupBy(
      inventory.certificates.filter(({ certificate }) => certificate.isCA),
      ({ certificate }) => formatName(certificate.subject).toLowerCase(),
    );
    for (const copy of context.certificates) {
      const { certificate, container, file } = copy;
      if (certificate.isCA || findIssuers(inventory, certificate).length > 0) continue;
      const issuer = authorities
        .get(formatName(certificate.issuer).toLowerCase())
        ?.slice(0, 100)
        .find((ca) => verifySignature(certificate, ca.certificate.publicKey));
      if (!issuer) continue;
      const message = `${certificateLabel(issuer.certificate)} signed it, but it encodes that name in other bytes`;
      yield {
        severity: 'error',
        at: file,
        message: prefixWithEntry(container, message),
        fix: reissueFix(context, copy, { issuer }),
      };
    }
  },
};
