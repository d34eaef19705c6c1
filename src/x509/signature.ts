import { constants, sign, verify } from 'node:crypto';
import { PkiError } from '../support/errors.ts';
import { memoized } from '../support/memoized.ts';
import { bitString, decodeOid, Element, encodeOid, NULL, required, sequence, TAG } from './der.ts';
import { algorithmOf, type PrivateKey, publicKeyObject } from './keys.ts';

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

/** The hash grows with the key, as in cfssl. */
const algorithmFor = memoized((key: PrivateKey): string => {
  const algorithm = algorithmOf(key.publicKey);
  if (algorithm === 'ed25519') return algorithm;
  const [, family, size] = /^(ecdsa|rsa)-p?(\d+)$/.exec(algorithm) ?? [];
  if (!family)
    throw new PkiError('UNSUPPORTED', `Kubernetes takes no signature by a ${algorithm} key`);
  const [medium, large] = family === 'rsa' ? [3072, 4096] : [384, 521];
  return `${family}-sha${Number(size) >= large ? 512 : Number(size) >= medium ? 384 : 256}`;
});

/** Signs a body, which may have to name the algorithm too, and wraps it in its envelope. */
export function signEnvelope(key: PrivateKey, buildBody: (algorithm: Buffer) => Buffer): Buffer {
  const name = algorithmFor(key);
  const [family, hash] = name.split('-');
  const algorithm = sequence(encodeOid(ALGORITHMS[name]!), ...(family === 'rsa' ? [NULL] : []));
  const body = buildBody(algorithm);
  return sequence(body, algorithm, bitString(sign(hash, body, key.object)));
}

export function decodeEnvelope(der: Buffer): Signed {
  const envelope = required(new Element(der), TAG.sequence);
  if (envelope.end !== der.length) throw new Error('other bytes follow it');
  const [body, algorithm, signature] = envelope.children();
  const oid = decodeOid(required(algorithm, TAG.sequence).children()[0]);
  return {
    body: required(body, TAG.sequence).der,
    signatureAlgorithm: NAMES.get(oid) ?? oid,
    signature: required(signature, TAG.bitString).content.subarray(1),
  };
}

// Loading a key costs more than a verification, and one CA's key checks thousands of leaves.
const keyObjectOf = memoized(publicKeyObject);

/** Whether `publicKey` made the signature. Says nothing of whether the algorithm is still safe. */
export function verifySignature(signed: Signed, publicKey: Buffer): boolean {
  if (!Object.hasOwn(ALGORITHMS, signed.signatureAlgorithm)) return false;
  const [family, hash] = signed.signatureAlgorithm.split('-');
  try {
    const key = keyObjectOf(publicKey);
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
