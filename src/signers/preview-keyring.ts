import { createPrivateKey, randomBytes } from 'node:crypto';
import { at } from '../support/errors.ts';
import {
  generateKey,
  type KeyAlgorithm,
  keyFingerprint,
  type KeyPair,
  privateKeyPem,
  exportPublicKey,
  readPrivateKey,
} from '../x509/keys.ts';
import { toPem } from '../x509/pem.ts';
import { PLACEHOLDER_SECRET, placeholderSigner } from '../x509/placeholder.ts';
import { isEncrypted, storedPem } from './key-file.ts';
import type { KeyFile, Keyring, OpenKey } from './keyring.ts';

/**
 * Lets a plan run to its end without signing or decrypting. It is given no passphrase. Of a plain
 * key it reads the public half, so that a damaged or wrong key is refused as in a real run.
 */
export function previewKeyring(): Keyring {
  const previewKeys = new Set<string>();
  const generate = async (algorithm: KeyAlgorithm): Promise<KeyPair> => {
    const [family, bits] = algorithm.split('-');
    const pair = family === 'rsa' ? placeholderRsaKey(Number(bits)) : await generateKey(algorithm);
    previewKeys.add(keyFingerprint(pair.publicKey));
    return pair;
  };

  const open = async (file: KeyFile, presumed?: Buffer): Promise<OpenKey> => {
    if (isEncrypted(file)) {
      return {
        ...placeholderSigner(presumed ?? (await generate('ecdsa-p256')).publicKey),
        plainPem: unknownKeyPem,
        encryptedPem: async () => storedPem(file),
      };
    }
    const key = at(file.place, () => readPrivateKey(file.content));
    return {
      ...placeholderSigner(key.publicKey),
      plainPem: () => privateKeyPem(key),
      encryptedPem: async () => unknownKeyPem(),
    };
  };
  return {
    isPreview: true,
    generate,
    open,
    isPreviewKey: (fingerprint) => previewKeys.has(fingerprint),
  };
}

/**
 * A placeholder for a PEM that would need the passphrase. It differs from any file, and no step
 * opens it.
 */
const unknownKeyPem = (): string => toPem('ENCRYPTED PRIVATE KEY', randomBytes(48));

/** A fake key of the right size. It saves a preview the slow search for primes. */
function placeholderRsaKey(bits: number): KeyPair {
  const n = randomBytes(bits / 8)
    .fill(0xff, 0, 1)
    .toString('base64url');
  const one = 'AQ';
  const key = createPrivateKey({
    format: 'jwk',
    key: {
      kty: 'RSA',
      n,
      e: 'AQAB',
      d: PLACEHOLDER_SECRET,
      p: one,
      q: one,
      dp: one,
      dq: one,
      qi: one,
    },
  });
  return {
    pem: key.export({ type: 'pkcs1', format: 'pem' }) as string,
    publicKey: exportPublicKey(key),
  };
}
