import { createECDH, type ECDH } from 'node:crypto';
import { bitString, encode, encodeInteger, encodeOid, sequence, TAG } from './der.ts';
import { readPemBlocks, toPem } from './pem.ts';

// The default key, made and read by the thousand. OpenSSL takes many times longer to encode or
// decode one than to make it, and its encoding is fixed but for the secret and the point.

export const EC_PUBLIC_KEY = '1.2.840.10045.2.1';
export const P256 = '1.2.840.10045.3.1.7';
const LABEL = 'EC PRIVATE KEY';
const [SECRET_START, SECRET_BYTES, POINT_BYTES] = [7, 32, 65];
const VERSION = encodeInteger(1n);
const CURVE = encode(TAG.explicit, encodeOid(P256));
const ALGORITHM = sequence(encodeOid(EC_PUBLIC_KEY), encodeOid(P256));

/** RFC 5915. */
function privateKeyDer(secret: Buffer, point: Buffer): Buffer {
  return sequence(
    VERSION,
    encode(TAG.octetString, Buffer.alloc(SECRET_BYTES - secret.length), secret),
    CURVE,
    encode(TAG.explicit + 1, bitString(point)),
  );
}

function publicKeyDer(point: Buffer): Buffer {
  return sequence(ALGORITHM, bitString(point));
}

/** Setting one up costs half as much as making a key with it. */
let generator: ECDH | undefined;
let lastPoint: Buffer | undefined;

export function generateP256(): { pem: string; publicKey: Buffer } {
  generator ??= createECDH('prime256v1');
  const point = generator.generateKeys();
  // Its sibling for Diffie-Hellman keeps the first key. Should this ever, no two holders share one.
  if (lastPoint?.equals(point)) throw new Error('this Node gave the same key twice');
  lastPoint = point;
  return {
    pem: toPem(LABEL, privateKeyDer(generator.getPrivateKey(), point)),
    publicKey: publicKeyDer(point),
  };
}

/** The public key that a private one states, which OpenSSL too takes on trust. None for other keys. */
export function statedP256Key(pem: string): Buffer | undefined {
  const { label, der } = readPemBlocks(pem)[0]!;
  const [secret, point] = [
    der.subarray(SECRET_START, SECRET_START + SECRET_BYTES),
    der.subarray(-POINT_BYTES),
  ];
  return label === LABEL && der.equals(privateKeyDer(secret, point))
    ? publicKeyDer(point)
    : undefined;
}
