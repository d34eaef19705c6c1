import {
  createPrivateKey,
  createPublicKey,
  generateKeyPair,
  generateKeyPairSync,
  hash,
  type KeyObject,
} from 'node:crypto';
import { promisify } from 'node:util';
import { PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { option, programOnly } from '../support/wording.ts';
import { decodeOid, Element, requireElement, TAG } from './der.ts';
import { isConsistentKey } from './key-check.ts';
import { isDer, type PemBlock, readPemBlocks, toPem } from './pem.ts';
import { localSigner, type Signer } from './signer.ts';

export type KeyAlgorithm = `ecdsa-p${256 | 384 | 521}` | `rsa-${number}` | 'ed25519';

export const KEY_ALGORITHMS = [
  'ecdsa-p256',
  'ecdsa-p384',
  'ecdsa-p521',
  'rsa-2048',
  'rsa-3072',
  'rsa-4096',
  'ed25519',
] as const satisfies KeyAlgorithm[];

/** A key as it is stored. Public keys are everywhere the DER of a SubjectPublicKeyInfo. */
export interface KeyPair {
  pem: string;
  publicKey: Buffer;
}

/** A key that is ready to sign. */
export interface PrivateKey extends Signer {
  object: KeyObject;
}

type Generate<Result> = (type: string, options: object) => Result;
type EncodedPair = { privateKey: string; publicKey: Buffer };

const generateHere = generateKeyPairSync as unknown as Generate<EncodedPair>;
const generateOnThreadPool = promisify(generateKeyPair) as unknown as Generate<
  Promise<EncodedPair>
>;

/**
 * Uses SEC1 or PKCS#1, as kubeadm does, because `--service-account-key-file` refuses EC keys in
 * PKCS#8.
 */
function storedType(keyType: string | undefined): 'sec1' | 'pkcs1' | 'pkcs8' {
  return keyType === 'ec' ? 'sec1' : keyType === 'rsa' ? 'pkcs1' : 'pkcs8';
}

/** Such a key is made, and signs, in less time than handing the work to the thread pool takes. */
const isQuickAlgorithm = (algorithm: string): boolean =>
  algorithm === 'ecdsa-p256' || algorithm === 'ed25519';

/** A slow kind of key is made on Node's thread pool, so start several before waiting for one. */
export async function generateKey(algorithm: KeyAlgorithm): Promise<KeyPair> {
  const [family, size = ''] = algorithm.split('-') as [string, string?];
  const type = family === 'ecdsa' ? 'ec' : family;
  const generate = isQuickAlgorithm(algorithm) ? generateHere : generateOnThreadPool;
  const { privateKey, publicKey } = await generate(type, {
    namedCurve: size.replace('p', 'P-'),
    modulusLength: Number(size),
    publicKeyEncoding: { type: 'spki', format: 'der' },
    privateKeyEncoding: { type: storedType(type), format: 'pem' },
  });
  return { pem: privateKey, publicKey };
}

/** In the form that `generateKey` writes. */
export function privateKeyPem({ object }: PrivateKey): string {
  return object.export({ format: 'pem', type: storedType(object.asymmetricKeyType) }) as string;
}

/** The key as encrypted PKCS#8. */
export async function encryptedKeyPem({ object }: PrivateKey, passphrase: string): Promise<string> {
  const { encryptPkcs8 } = await import('./pkcs8.ts');
  const plain = object.export({ format: 'der', type: 'pkcs8' });
  return toPem('ENCRYPTED PRIVATE KEY', await encryptPkcs8(plain, passphrase));
}

export const isPrivateKeyBlock = ({ label }: PemBlock): boolean => label.endsWith('PRIVATE KEY');

export function isEncryptedKey(pem: string): boolean {
  return /BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: *4, *ENCRYPTED/.test(pem);
}

/**
 * The first private key in PEM text, or one in DER: PKCS#1, SEC1 or PKCS#8, perhaps encrypted. Every
 * key is loaded here, so none is used before its public half has been checked against its secret.
 */
export function readPrivateKey(input: string | Buffer, passphrase?: string): PrivateKey {
  const candidates = candidateKeyPems(input);
  const encrypted = isEncryptedKey(candidates[0]!);
  if (encrypted && passphrase === undefined) {
    throw new PkiError('KEY_ENCRYPTED', 'the key is encrypted', {
      hint: `give its passphrase with ${option('passphrase')}${programOnly(', or in PKI_PASSPHRASE')}`,
    });
  }
  let cause: unknown;
  for (const key of candidates) {
    let object: KeyObject;
    try {
      object = createPrivateKey({ key, passphrase });
    } catch (error) {
      cause = error;
      continue;
    }
    const publicKey = checkedPublicKey(object);
    const onThreadPool = !isQuickAlgorithm(readKeyAlgorithm(publicKey));
    return { ...localSigner(publicKey, object, { onThreadPool }), object };
  }
  if (encrypted) {
    const hint = 'if it is right, the key is damaged or has another passphrase';
    throw new PkiError('WRONG_PASSPHRASE', 'the passphrase is wrong', { cause, hint });
  }
  throw new PkiError('INVALID_KEY', 'the private key is damaged or of an unknown kind', { cause });
}

function checkedPublicKey(key: KeyObject): Buffer {
  let cause: unknown;
  try {
    const publicKey = exportPublicKey(key);
    if (isConsistentKey(key, keyBits(publicKey))) return publicKey;
  } catch (error) {
    cause = error;
  }
  const message = 'the private key is damaged: its secret does not match its public half';
  throw new PkiError('INVALID_KEY', message, { cause });
}

/** The first private key in `input`, as PEM. It is not checked. */
export const privateKeyText = (input: string | Buffer): string => candidateKeyPems(input)[0]!;

/** The key as PEM. DER has no label, so it gives one text for each label that may fit. */
function candidateKeyPems(input: string | Buffer): string[] {
  if (typeof input !== 'string' && isDer(input)) {
    const lengthByte = input[1]!;
    const headerLength = lengthByte < 0x80 ? 2 : 2 + (lengthByte - 0x80);
    const startsWithVersion = input[headerLength] === TAG.integer;
    const kinds = startsWithVersion ? ['', 'EC ', 'RSA '] : ['ENCRYPTED '];
    return kinds.map((kind) => toPem(`${kind}PRIVATE KEY`, input));
  }
  const block = readPemBlocks(typeof input === 'string' ? input : decodeText(input)).find(
    isPrivateKeyBlock,
  );
  if (!block) throw new PkiError('INVALID_KEY', 'holds no private key');
  if (isEncryptedKey(block.text)) return [block.text];
  // cfssl has a label of its own for Ed25519 keys in PKCS#8.
  return [toPem(block.label.replace('Ed25519 ', ''), block.der)];
}

export function exportPublicKey(key: KeyObject): Buffer {
  return (key.type === 'public' ? key : createPublicKey(key)).export({
    type: 'spki',
    format: 'der',
  });
}

export function publicKeyObject(publicKey: Buffer): KeyObject {
  try {
    return createPublicKey({ key: publicKey, type: 'spki', format: 'der' });
  } catch (cause) {
    throw new PkiError('INVALID_KEY', 'the public key is damaged or of an unknown kind', { cause });
  }
}

export const publicKeyPem = (publicKey: Buffer): string => toPem('PUBLIC KEY', publicKey);

/** SHA-256 of a public key: in hex kubeadm's CA hash, in base64url a token's `kid`. */
export function keyFingerprint(publicKey: Buffer, encoding: 'hex' | 'base64url' = 'hex'): string {
  return hash('sha256', publicKey, encoding);
}

/** The key itself, without the algorithm around it. */
export function keyBits(publicKey: Buffer): Buffer {
  return requireElement(new Element(publicKey).children()[1], TAG.bitString).content.subarray(1);
}

const ALGORITHM_NAMES: Record<string, string> = {
  '1.2.840.10045.3.1.7': 'ecdsa-p256',
  '1.3.132.0.34': 'ecdsa-p384',
  '1.3.132.0.35': 'ecdsa-p521',
  '1.3.132.0.33': 'ecdsa-p224',
  '1.3.132.0.10': 'ecdsa-secp256k1',
  '1.2.840.10045.2.1': 'ecdsa-explicit-curve',
  '1.3.101.112': 'ed25519',
  '1.3.101.113': 'ed448',
  '1.2.840.10040.4.1': 'dsa',
};
const RSA = '1.2.840.113549.1.1.1';

/** A `KeyAlgorithm`, or for a key that we would not make, its name or OID. */
export function readKeyAlgorithm(publicKey: Buffer): string {
  const [type, parameter] = requireElement(new Element(publicKey).children()[0]).children();
  const oid = decodeOid(parameter?.tag === TAG.oid ? parameter : type);
  if (oid !== RSA) return ALGORITHM_NAMES[oid] ?? oid;
  const modulus = requireElement(
    new Element(keyBits(publicKey)).children()[0],
    TAG.integer,
  ).content;
  const leadingByteBits = 32 - Math.clz32(modulus[0] ?? 0);
  return `rsa-${(modulus.length - 1) * 8 + leadingByteBits}`;
}

/** Whether Go takes such a key, and it is strong enough to certify. */
export function isAcceptedAlgorithm(algorithm: string): algorithm is KeyAlgorithm {
  const bits = Number(/^rsa-(\d+)$/.exec(algorithm)?.[1]);
  return (
    (bits >= 2048 && bits <= 8192) || (KEY_ALGORITHMS as readonly string[]).includes(algorithm)
  );
}
