import type { Authorities } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { WantedCredential } from '../../cluster/wanted/credentials.ts';
import { formatDuration } from '../../support/duration.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { readKeyAlgorithm, readPrivateKey } from '../../x509/keys.ts';
import { certificateDifference, sameSubject } from './differences.ts';
import type { ExistingCredential } from './destinations.ts';
import { isRevoked } from '../revocation/revoked-keys.ts';

/** Says nothing if the existing credential can stay. */
export function reasonToReissue(
  cluster: Cluster,
  authorities: Authorities,
  { parsed, key }: ExistingCredential,
  wanted: WantedCredential,
): string | undefined {
  if (!parsed) return 'its certificate is missing or damaged';
  if (isRevoked(cluster.draft, parsed)) return 'it was revoked';
  if (!(wanted.publicKey ?? publicKeyIn(key))?.equals(parsed.publicKey))
    return 'its key is missing, damaged or another';
  const difference = certificateDifference(
    parsed,
    wanted.identity,
    authorities[wanted.identity.issuer],
  );
  if (difference) return difference;
  // Compare with the last `apply`, not with the file, so that `renew --expiry` is not undone.
  const [algorithm = wanted.keyAlgorithm, lifetime = wanted.lifetime] =
    cluster.applied.terms[wanted.settingsId] ?? [];
  if (!wanted.publicKey && ![algorithm, parsed.keyAlgorithm].includes(wanted.keyAlgorithm)) {
    return `the key algorithm is now ${wanted.keyAlgorithm}`;
  }
  return lifetime === wanted.lifetime
    ? undefined
    : `the lifetime is now ${formatDuration(wanted.lifetime)}`;
}

/**
 * Reuses the key where possible, so that a server that reloads its files never sees a mismatched
 * certificate and key.
 */
export function reusableKey(
  cluster: Cluster,
  wanted: WantedCredential,
  { key, parsed }: ExistingCredential,
): { pem?: string; publicKey: Buffer } | undefined {
  if (wanted.publicKey) return { publicKey: wanted.publicKey };
  // A pair that was copied here by mistake must not hand its key to this holder.
  const isOwn = parsed && sameSubject(parsed.subject.attributes, wanted.identity.subject);
  const publicKey = isOwn && !isRevoked(cluster.draft, parsed) && publicKeyIn(key);
  const fits =
    publicKey &&
    publicKey.equals(parsed.publicKey) &&
    readKeyAlgorithm(publicKey) === wanted.keyAlgorithm;
  return fits ? { pem: key, publicKey } : undefined;
}

function publicKeyIn(key: string | undefined): Buffer | undefined {
  return key === undefined ? undefined : unlessDamaged(() => readPrivateKey(key).publicKey);
}
