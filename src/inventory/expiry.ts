import { YEAR } from '../support/duration.ts';
import type { Certificate } from '../x509/certificate.ts';

export type ExpiryState = 'valid' | 'due' | 'expired' | 'not-yet-valid';

export interface ExpiryOptions {
  now: Date;
  /** Milliseconds before the end at which anything is due, in place of the default rule. */
  within?: number;
}

type Dated = Pick<Certificate, 'notBefore' | 'notAfter' | 'isCA'>;

/** A leaf is due in the last third of its life; a CA too, but for no more than a year. */
export function dueDate({ notBefore, notAfter, isCA }: Dated, within?: number): Date {
  const third = (+notAfter - +notBefore) / 3;
  return new Date(+notAfter - (within ?? (isCA ? Math.min(third, YEAR) : third)));
}

/** By the certificate's own dates, whatever its issuers' are. */
export function expiryState(certificate: Dated, { now, within }: ExpiryOptions): ExpiryState {
  if (now > certificate.notAfter) return 'expired';
  if (now < certificate.notBefore) return 'not-yet-valid';
  return now >= dueDate(certificate, within) ? 'due' : 'valid';
}
