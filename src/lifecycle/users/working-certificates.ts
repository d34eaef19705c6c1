import { type IssuedCertificate, readRecord, type RecordState } from '../../store/record.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { keyFingerprint } from '../../x509/keys.ts';

/**
 * The recorded certificates that still work: unexpired, and from a CA that is still `trusted`.
 * Their state makes no difference to the API server.
 */
export function workingCertificates(
  stateDir: string,
  trusted: Certificate[],
  now: Date,
): (IssuedCertificate & { state: RecordState })[] {
  const issuers = new Set(trusted.map(({ publicKey }) => keyFingerprint(publicKey)));
  return [...readRecord(stateDir).values()].flatMap(({ certificate, state }) =>
    certificate && issuers.has(certificate.issuerKeyId) && new Date(certificate.notAfter) > now
      ? { ...certificate, state }
      : [],
  );
}
