import { findChain } from '../../inventory/chains.ts';
import type { CertificateCopy } from '../../inventory/model.ts';
import { certificatesFor } from '../../inventory/pairing.ts';
import { isKubeletSelfSigned } from '../../inventory/roles.ts';
import { groupBy } from '../../support/collections.ts';
import { formatDate } from '../../support/duration.ts';
import { count } from '../../support/text.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { renewalFix, replacementStage, replacementFor } from '../renewal.ts';
import type { Rule } from '../rule.ts';
import type { DoctorContext } from '../context.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const expired: Rule = {
  id: 'expired',
  reason: 'An expired certificate is refused, and an expired CA takes all below it along.',
  *check(context) {
    const { inventory, now } = context;
    const hasExpired = ({ notAfter }: Certificate): boolean => notAfter < now;
    const expiredCopies = context.certificates.filter(({ certificate }) => hasExpired(certificate));
    const judged = new Set(expiredCopies.map(({ certificate }) => certificate));
    const cause = ({ certificate }: CertificateCopy): Certificate =>
      findChain(inventory, certificate).findLast((link) => judged.has(link)) ?? certificate;
    const below = groupBy(expiredCopies.length > 0 ? context.certificates : [], cause);
    for (const copy of expiredCopies) {
      const { certificate, container, file } = copy;
      const dependants = below.get(certificate)?.filter((other) => other !== copy);
      // A newer certificate in its place makes it a stale copy.
      if (!dependants || replacementFor(context, copy)) continue;
      if (dependants.length === 0 && replacementStage(context, certificate) === 'switched')
        continue;
      const dependantsNote =
        dependants.length > 0 ? `, and ${count(dependants.length, 'certificate')} with it` : '';
      const message = `${certificateLabel(certificate)} expired on ${formatDate(certificate.notAfter)}${dependantsNote}`;
      const isHarmless =
        isKubeletSelfSigned(copy) || (dependants.length === 0 && isSpare(context, copy));
      yield {
        severity: isHarmless ? 'warning' : 'error',
        at: file,
        affects: dependants.map((other) => other.file),
        message: prefixWithEntry(container, message),
        fix: renewalFix(context, copy),
      };
    }
  },
};

/** A CA that signed nothing here, and has a valid one beside it wherever it is. */
function isSpare(
  { inventory, now }: DoctorContext,
  { certificate, found }: CertificateCopy,
): boolean {
  const isExtended = certificatesFor(inventory, certificate.publicKey).length > 1;
  return (
    certificate.isCA &&
    found.copies.every(({ container }) =>
      container.certificates.some(
        ({ certificate: other }) =>
          other.notAfter >= now && (!isExtended || other.publicKey.equals(certificate.publicKey)),
      ),
    )
  );
}
