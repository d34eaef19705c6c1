import { constants, verify } from 'node:crypto';
import { PkiError } from '../support/errors.ts';
import { memoized } from '../support/memoized.ts';
import {
  bitString,
  decodeOid,
  Element,
  encodeOid,
  NULL,
  requireElement,
  sequence,
  TAG,
} from './der.ts';
import { readKeyAlgorithm, publicKeyObject } from './keys.ts';
import { isUnsigned, placeholderSignature } from './placeholder.ts';
import type { Signer } from './signer.ts';

/** The envelope that certificates, requests and CRLs share. */
export interface Signed {
  /** The bytes that the signature covers. */
  body: Buffer;
  /** Such as `ecdsa-sha256` or `rsa-sha1`; an OID if we do not know it. */
  signatureAlgorithm: string;
  signature: Buffer;
}

const ALGORITHMS: Record<string, string> = {
  'rsa-md5': '1.2.840.113549.1.1.4',
  'rsa-sha1': '1.2.840.113549.1.1.5',
  'rsa-sha256': '1.2.840.113549.1.1.11',
  'rsa-sha384': '1.2.840.113549.1.1.12',
  'rsa-sha512': '1.2.840.113549.1.1.13',
  rsapss: '1.2.840.113549.1.1.10',
  'ecdsa-sha1': '1.2.840.10045.4.1',
  'ecdsa-sha256': '1.2.840.10045.4.3.2',
  'ecdsa-sha384': '1.2.840.10045.4.3.3',
  'ecdsa-sha512': '1.2.840.10045.4.3.4',
  ed25519: '1.3.101.112',
};
const NAMES = new Map(Object.entries(ALGORITHMS).map(([name, oid]) => [oid, name]));

/** A larger key gets a larger hash, as in cfssl. */
export const signatureAlgorithmFor = memoized((publicKey: Buffer): string => {
  const algorithm = readKeyAlgorithm(publicKey);
  if (algorithm === 'ed25519') return algorithm;
  const [, family, size] = /^(ecdsa|rsa)-p?(\d+)$/.exec(algorithm) ?? [];
  if (!family)
    throw new PkiError('UNSUPPORTED', `Kubernetes takes no signature by a ${algorithm} key`);
  const [medium, large] = family === 'rsa' ? [3072, 4096] : [384, 521];
  return `${family}-sha${Number(size) >= large ? 512 : Number(size) >= medium ? 384 : 256}`;
});

/** The DER of the signature algorithm that a key signs with. */
export const algorithmIdentifier = memoized((publicKey: Buffer): Buffer => {
  const name = signatureAlgorithmFor(publicKey);
  return sequence(encodeOid(ALGORITHMS[name]!), ...(name.startsWith('rsa') ? [NULL] : []));
});

export function encodeEnvelope(body: Buffer, algorithm: Buffer, signature: Buffer): Buffer {
  return sequence(body, algorithm, bitString(signature));
}

const verifiedSigners = new WeakSet<Signer>();

/** Makes every signature on a certificate, a request or a revocation list. */
export async function signBody(signer: Signer, body: Buffer): Promise<Buffer> {
  const signatureAlgorithm = signatureAlgorithmFor(signer.publicKey);
  const signature = await signer.sign(body, signatureAlgorithm.split('-')[1]);
  // A signer only claims its public key, so its first signature has to prove the claim.
  if (verifiedSigners.has(signer)) return signature;
  if (!verifySignature({ body, signatureAlgorithm, signature }, signer.publicKey)) {
    throw new PkiError(
      'KEY_MISMATCH',
      "the signing key's signature does not match its public key",
      {
        hint: 'the key is damaged or is another one; restore it from a backup',
      },
    );
  }
  verifiedSigners.add(signer);
  return signature;
}

/** Signs a body, which may have to name the algorithm too, and wraps it in its envelope. */
export async function signEnvelope(
  signer: Signer,
  buildBody: (algorithm: Buffer) => Buffer,
): Promise<Buffer> {
  const algorithm = algorithmIdentifier(signer.publicKey);
  const body = buildBody(algorithm);
  return encodeEnvelope(body, algorithm, await signBody(signer, body));
}

export function checkSigningKey(signer: Signer, publicKey: Buffer): void {
  if (signer.publicKey.equals(publicKey)) return;
  throw new PkiError('KEY_MISMATCH', 'the signing key does not belong to the CA certificate');
}

export function decodeEnvelope(der: Buffer): Signed {
  const envelope = requireElement(new Element(der), TAG.sequence);
  if (envelope.end !== der.length) throw new Error('other bytes follow it');
  const [body, algorithm, signature] = envelope.children();
  const oid = decodeOid(requireElement(algorithm, TAG.sequence).children()[0]);
  return {
    body: requireElement(body, TAG.sequence).der,
    signatureAlgorithm: NAMES.get(oid) ?? oid,
    signature: requireElement(signature, TAG.bitString).content.subarray(1),
  };
}

// Loading a key costs more than a verification, and one CA's key checks thousands of leaves.
const cachedKeyObject = memoized(publicKeyObject);

/** Whether `publicKey` made the signature. Says nothing of whether the algorithm is still safe. */
export function verifySignature(signed: Signed, publicKey: Buffer): boolean {
  if (isUnsigned(signed)) return signed.signature.equals(placeholderSignature(publicKey));
  if (!Object.hasOwn(ALGORITHMS, signed.signatureAlgorithm)) return false;
  const [family, hash] = signed.signatureAlgorithm.split('-');
  try {
    const key = cachedKeyObject(publicKey);
    if (family !== 'rsapss') return verify(hash, signed.body, key, signed.signature);
    const padded = { key, padding: constants.RSA_PKCS1_PSS_PADDING };
    return ['sha256', 'sha384', 'sha512'].some((pssHash) =>
      verify(pssHash, signed.body, padded, signed.signature),
    );
  } catch {
    // A key of another type than the signature did not make it.
    return false;
  }
}
