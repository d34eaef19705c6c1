import { DAY, HOUR, MINUTE, YEAR } from '../support/duration.ts';
import { memoized } from '../support/memoized.ts';
import type { Certificate } from '../x509/certificate.ts';
import { BACKDATE } from '../x509/sign.ts';
import { possibleIssuers } from './chains.ts';
import type { CertificateDates } from './expiry.ts';
import type { Inventory } from './model.ts';

// k3s and older kubeadm issue a leaf for a year, but give it the start date of its CA. Its dates
// then span the CA's age too.

const startKey = (name: Buffer, start: Date): string => `${+start} ${name.toString('latin1')}`;

const issuerStarts = memoized(
  (inventory: Inventory) =>
    new Set(
      possibleIssuers(inventory).map(({ certificate }) =>
        startKey(certificate.subject.der, certificate.notBefore),
      ),
    ),
);

/** Whether a leaf was issued for a year, later than its start date says. */
export function isBackdated(inventory: Inventory, certificate: Certificate, now: Date): boolean {
  const { isCA, issuer, subject, notBefore, notAfter } = certificate;
  return (
    !isCA &&
    +notAfter - +notBefore > YEAR &&
    +notAfter - +now <= YEAR + DAY &&
    !hasChosenLifetime(certificate) &&
    !issuer.der.equals(subject.der) &&
    issuerStarts(inventory).has(startKey(issuer.der, notBefore))
  );
}

/**
 * A script may make a CA and its long-lived leaves in one instant. Their lifetimes are round: days
 * from openssl, hours from a full minute from cfssl, and hours plus the backdating from us.
 */
function hasChosenLifetime({ notBefore, notAfter }: Certificate): boolean {
  const span = +notAfter - +notBefore;
  return (
    span % DAY === 0 || (span % HOUR === 0 && +notBefore % MINUTE === 0) || span % HOUR === BACKDATE
  );
}

/** The dates by which a certificate falls due: those of its last year, if it was backdated. */
export function effectiveDates(
  inventory: Inventory,
  certificate: Certificate,
  now: Date,
): CertificateDates {
  if (!isBackdated(inventory, certificate, now)) return certificate;
  const { notBefore, notAfter, isCA } = certificate;
  // Only the real start decides whether it is valid yet.
  const start = Math.max(+notBefore, Math.min(+notAfter - YEAR, +now));
  return { notBefore: new Date(start), notAfter, isCA };
}
