import type { Draft } from '../../cluster/draft.ts';
import type { RecordEntry } from '../../store/record.ts';
import { PkiError } from '../../support/errors.ts';
import { memoized } from '../../support/memoized.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { keyFingerprint } from '../../x509/keys.ts';
import { findPastKeyIds } from './past-keys.ts';

/** What has been revoked, by the record and by the draft's own events. */
interface Revocations {
  /** SHA-256 hashes. */
  certificates: Set<string>;
  keyIds: Set<string>;
}

export const revocationsIn = memoized((draft: Draft): Revocations => {
  const revoked = [...draft.record().values()].filter(({ state }) => state === 'revoked');
  const paths = revoked.flatMap(({ keyId, certificate }) => (!keyId && certificate?.path) || []);
  const pastKeyIds = findPastKeyIds(draft, new Set(paths));
  return {
    certificates: new Set(revoked.map(({ sha256 }) => sha256)),
    keyIds: new Set(revoked.flatMap(({ sha256, keyId }) => keyId ?? pastKeyIds.get(sha256) ?? [])),
  };
});

export function isKeyRevoked(draft: Draft, publicKey: Buffer): boolean {
  const { keyIds } = revocationsIn(draft);
  return keyIds.size > 0 && keyIds.has(keyFingerprint(publicKey));
}

/** Whether this certificate was revoked, or any other on its key. */
export function isRevoked(draft: Draft, { sha256, publicKey }: Certificate): boolean {
  return revocationsIn(draft).certificates.has(sha256) || isKeyRevoked(draft, publicKey);
}

/** The gate that every key passes on its way into a certificate or a request. */
export function refuseRevokedKey(draft: Draft, publicKey: Buffer, place: string): void {
  if (!isKeyRevoked(draft, publicKey)) return;
  throw new PkiError(
    'ISSUANCE_REFUSED',
    `${place}: its key was revoked, and is never certified again`,
    { hint: 'its holder must make a new key' },
  );
}

/** Adds a revocation to the draft's events, unless that would say nothing new. */
export function recordRevoked(
  draft: Draft,
  { sha256, serial, keyId, issuerKeyId }: Omit<RecordEntry, 'state' | 'when' | 'certificate'>,
): void {
  const { certificates, keyIds } = revocationsIn(draft);
  if (certificates.has(sha256) && (!keyId || keyIds.has(keyId))) return;
  certificates.add(sha256);
  if (keyId) keyIds.add(keyId);
  draft.events.push({ event: 'revoked', sha256, serial, keyId, issuerKeyId });
}
