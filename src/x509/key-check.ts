import { createECDH, ECDH, type KeyObject } from 'node:crypto';
import { Element, requireElement, TAG } from './der.ts';
import { PLACEHOLDER_SECRET } from './placeholder.ts';

/**
 * Whether a private key's secret gives the public half that is stored with it. OpenSSL loads an EC
 * or RSA key without checking that. An Ed25519 key's public half is always derived.
 */
export function isConsistentKey(key: KeyObject, publicBits: Buffer): boolean {
  if (key.asymmetricKeyType === 'rsa') return isConsistentRsaKey(key);
  const curve = key.asymmetricKeyDetails?.namedCurve;
  if (curve === undefined) return true;
  const [, secret] = new Element(key.export({ type: 'sec1', format: 'der' })).children();
  const derived = createECDH(curve);
  derived.setPrivateKey(requireElement(secret, TAG.octetString).content);
  // The stored point may be compressed.
  return derived.getPublicKey().equals(ECDH.convertKey(publicBits, curve) as Buffer);
}

/** A trial signature would not do: OpenSSL works around one bad number, and Go refuses the key. */
function isConsistentRsaKey(key: KeyObject): boolean {
  const jwk = key.export({ format: 'jwk' });
  if (jwk.d === PLACEHOLDER_SECRET) return true;
  const number = (name: 'n' | 'e' | 'd' | 'p' | 'q' | 'dp' | 'dq' | 'qi'): bigint =>
    BigInt(`0x0${Buffer.from(jwk[name] ?? '', 'base64url').toString('hex')}`);
  const [d, p, q] = [number('d'), number('p'), number('q')];
  const fitsPrime = (prime: bigint, exponent: bigint): boolean =>
    prime > 2n && d % (prime - 1n) === exponent && (number('e') * exponent) % (prime - 1n) === 1n;
  return (
    fitsPrime(p, number('dp')) &&
    fitsPrime(q, number('dq')) &&
    (number('qi') * q) % p === 1n &&
    // The modulus may have more than two primes.
    number('n') % (p * q) === 0n
  );
}
