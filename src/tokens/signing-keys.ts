import { createPublicKey, type JsonWebKey } from 'node:crypto';
import { isRecord } from '../support/collections.ts';
import { at, PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { parseCertificate } from '../x509/certificate.ts';
import { type Passphrase, unlockKey } from '../x509/key-files.ts';
import { isPrivateKeyBlock, publicKeyObject, exportPublicKey } from '../x509/keys.ts';
import { isDer, type PemBlock, readPemBlocks } from '../x509/pem.ts';
import { jwtAlgorithmForKey, jwtKeyId, textClaim } from './jwt.ts';

/** A key that may have signed tokens, and the file that it is in. */
export interface VerificationKey {
  path: string;
  publicKey: Buffer;
  keyId: string;
}

/**
 * Reads every key in a JWKS or in PEM (public keys, certificates, private keys). Fails if there is
 * none.
 */
export async function readVerificationKeys(
  bytes: Buffer,
  path: string,
  passphrase?: Passphrase,
): Promise<VerificationKey[]> {
  const text = decodeText(bytes);
  const keys: VerificationKey[] = [];
  const add = (publicKey: Buffer | undefined, keyId?: string): void => {
    if (!publicKey || !jwtAlgorithmForKey(publicKey)) return;
    keys.push({ path, publicKey, keyId: keyId ?? jwtKeyId(publicKey) });
  };
  if (text.trimStart().startsWith('{')) {
    for (const jwk of at(path, () => parseJwksKeys(text))) add(jwk.publicKey, jwk.keyId);
  } else {
    for (const block of at(path, () => readPemBlocks(text))) {
      const place = `${path}:${block.line}`;
      if (isPrivateKeyBlock(block)) add((await unlockKey(block.text, place, passphrase)).publicKey);
      else add(at(place, () => publicKeyIn(block)));
    }
  }
  if (keys.length > 0) return keys;
  throw new PkiError('INVALID_KEY', `${path}: holds no RSA or ECDSA key, as PEM or as a JWKS`, {
    hint: isDer(bytes) ? 'the file is DER; convert it to PEM, as the API server needs' : undefined,
  });
}

function publicKeyIn({ label, der, text }: PemBlock): Buffer | undefined {
  if (label === 'CERTIFICATE') return parseCertificate(der).publicKey;
  if (label === 'PUBLIC KEY') return exportPublicKey(publicKeyObject(der));
  return label === 'RSA PUBLIC KEY' ? importKey(text) : undefined;
}

function importKey(key: Parameters<typeof createPublicKey>[0]): Buffer {
  try {
    return exportPublicKey(createPublicKey(key));
  } catch {
    throw new PkiError('INVALID_KEY', 'the public key is damaged or of an unknown kind');
  }
}

function parseJwksKeys(text: string): { publicKey: Buffer; keyId: string | undefined }[] {
  let document: Record<string, unknown>;
  try {
    document = JSON.parse(text) as Record<string, unknown>;
  } catch {
    throw new PkiError('INVALID_SYNTAX', 'not a JWKS: the JSON is damaged');
  }
  const members: unknown[] = Array.isArray(document.keys) ? document.keys : [document];
  return members.flatMap((jwk, index) => {
    if (!isRecord(jwk) || (jwk.kty !== 'RSA' && jwk.kty !== 'EC') || jwk.use === 'enc') return [];
    const key = { key: jwk as JsonWebKey, format: 'jwk' } as const;
    return { publicKey: at(`keys[${index}]`, () => importKey(key)), keyId: textClaim(jwk.kid) };
  });
}
