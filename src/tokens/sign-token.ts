import { randomUUID } from 'node:crypto';
import { SECOND } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { readKeyAlgorithm, isAcceptedAlgorithm, type PrivateKey } from '../x509/keys.ts';
import { jwtAlgorithmForKey, jwtKeyId } from './jwt.ts';
import { serviceAccountUser } from './service-account.ts';

export interface ServiceAccountName {
  namespace: string;
  name: string;
  uid: string;
}

export interface TokenSpec extends ServiceAccountName {
  issuer: string;
  audiences: string[];
  /** Milliseconds. */
  lifetime: number;
}

/**
 * Signs a token with the claims that the API server gives to a token that is not bound to a pod.
 */
export async function signServiceAccountToken(
  { namespace, name, uid, issuer, audiences, lifetime }: TokenSpec,
  key: PrivateKey,
  now: Date,
): Promise<string> {
  const [alg, kind] = [jwtAlgorithmForKey(key.publicKey), readKeyAlgorithm(key.publicKey)];
  if (!alg || !isAcceptedAlgorithm(kind)) {
    throw new PkiError('UNSUPPORTED', `an ${kind} key cannot sign service-account tokens`, {
      hint: 'the key must be ECDSA, or RSA of at least 2048 bits',
    });
  }
  const { SignJWT } = await import('jose');
  const issued = Math.floor(now.getTime() / SECOND);
  return new SignJWT({ 'kubernetes.io': { namespace, serviceaccount: { name, uid } } })
    .setProtectedHeader({ alg, kid: jwtKeyId(key.publicKey) })
    .setIssuer(issuer)
    .setSubject(serviceAccountUser(namespace, name))
    .setAudience(audiences)
    .setJti(randomUUID())
    .setIssuedAt(issued)
    .setNotBefore(issued)
    .setExpirationTime(issued + Math.floor(lifetime / SECOND))
    .sign(key.object);
}
