import { YEAR } from '../support/duration.ts';
import type { Certificate } from '../x509/certificate.ts';

export type ExpiryState = 'valid' | 'due' | 'expired' | 'not-yet-valid';

export interface ExpiryOptions {
  now: Date;
  /** Replaces the default rule: a certificate is due this many milliseconds before it expires. */
  within?: number;
}

export type CertificateDates = Pick<Certificate, 'notBefore' | 'notAfter' | 'isCA'>;

/**
 * A certificate is due in the last third of its lifetime. For a CA, that period is at most a year.
 */
export function dueDate({ notBefore, notAfter, isCA }: CertificateDates, within?: number): Date {
  const third = (+notAfter - +notBefore) / 3;
  return new Date(+notAfter - (within ?? (isCA ? Math.min(third, YEAR) : third)));
}

/** Uses only the certificate's own dates, and ignores those of its issuers. */
export function expiryState(
  certificate: CertificateDates,
  { now, within }: ExpiryOptions,
): ExpiryState {
  if (now > certificate.notAfter) return 'expired';
  if (now < certificate.notBefore) return 'not-yet-valid';
  return now >= dueDate(certificate, within) ? 'due' : 'valid';
}
