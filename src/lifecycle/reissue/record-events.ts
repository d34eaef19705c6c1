import type { RecordEvent } from '../../store/record.ts';
import { memoized } from '../../support/memoized.ts';
import type { Certificate, CertificateSummary } from '../../x509/certificate.ts';
import { keyFingerprint } from '../../x509/keys.ts';

/** How the record and a rotation's state name a CA: by its key. */
export const certificateKeyId = memoized(({ publicKey }: Certificate) => keyFingerprint(publicKey));

/** The record's entry for a new certificate. `path` is relative to the folder that holds `.pki`. */
export function issuedEvent(
  summary: CertificateSummary,
  issuer: Certificate,
  path?: string,
): RecordEvent {
  const { sha256, serial, subject, user, groups, sans, isCA, notBefore, notAfter } = summary;
  const issuerKeyId = certificateKeyId(issuer);
  return {
    event: 'issued',
    sha256,
    serial,
    subject,
    user,
    groups,
    sans,
    isCA,
    extendedUsages: summary.extendedUsages,
    notBefore,
    notAfter,
    issuerKeyId,
    path,
  };
}

export function endedEvent(
  event: 'superseded' | 'removed' | 'revoked',
  { sha256, serial }: Pick<Certificate, 'sha256' | 'serial'>,
): RecordEvent {
  return { event, sha256, serial };
}
