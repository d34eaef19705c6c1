import { type IssuedCertificate, type RecordEntry, type RecordState } from '../../store/record.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { keyFingerprint } from '../../x509/keys.ts';

export type WorkingCertificate = IssuedCertificate & { state: RecordState };

/**
 * The recorded certificates that still work: unexpired, and from a CA that is still `trusted`.
 * Their state makes no difference to the API server.
 */
export function workingCertificates(
  record: Map<string, RecordEntry>,
  trusted: Certificate[],
  now: Date,
): WorkingCertificate[] {
  const issuers = new Set(trusted.map(({ publicKey }) => keyFingerprint(publicKey)));
  return [...record.values()].flatMap(({ certificate, state }) =>
    certificate && issuers.has(certificate.issuerKeyId) && new Date(certificate.notAfter) > now
      ? { ...certificate, state }
      : [],
  );
}
