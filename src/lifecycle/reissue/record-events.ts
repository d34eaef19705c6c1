import type { Draft } from '../../cluster/draft.ts';
import type { RecordEvent } from '../../store/record.ts';
import { memoized } from '../../support/memoized.ts';
import { type Certificate, summarizeCertificate } from '../../x509/certificate.ts';
import { keyFingerprint } from '../../x509/keys.ts';
import { refuseRevokedKey } from '../revocation/revoked-keys.ts';

/** How the record and a rotation's state name a key. */
export const certificateKeyId = memoized(({ publicKey }: Certificate) => keyFingerprint(publicKey));

/**
 * Records a certificate that was signed or imported, unless its key was revoked. `path` is relative
 * to the folder that holds `.pki`.
 */
export function recordIssued(
  draft: Draft,
  certificate: Certificate,
  issuer: Certificate,
  path?: string,
): void {
  const summary = summarizeCertificate(certificate);
  refuseRevokedKey(draft, certificate.publicKey, `"${summary.subject}"`);
  const { sha256, serial, subject, user, groups, sans, isCA, notBefore, notAfter } = summary;
  const issuerKeyId = certificateKeyId(issuer);
  draft.events.push({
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
    keyId: certificateKeyId(certificate),
    issuerKeyId,
    path,
  });
}

export function endedEvent(
  event: 'superseded' | 'removed',
  { sha256, serial }: Pick<Certificate, 'sha256' | 'serial'>,
): RecordEvent {
  return { event, sha256, serial };
}
