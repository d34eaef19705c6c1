import { createCipheriv, pbkdf2Sync, randomBytes } from 'node:crypto';
import { encode, encodeInteger, encodeOid, NULL, sequence, TAG } from './der.ts';

const PBES2 = '1.2.840.113549.1.5.13';
const PBKDF2 = '1.2.840.113549.1.5.12';
const HMAC_SHA256 = '1.2.840.113549.2.9';
const AES_256_CBC = '2.16.840.1.101.3.4.1.42';
/** Node's own export is fixed at 2,048 rounds, which hardly slows a guess. */
const ROUNDS = 600_000;

/** An EncryptedPrivateKeyInfo (RFC 5958, with RFC 8018's PBES2), as openssl reads it. */
export function encryptPkcs8(plain: Buffer, passphrase: string): Buffer {
  const [salt, iv] = [randomBytes(16), randomBytes(16)];
  const cipher = createCipheriv(
    'aes-256-cbc',
    pbkdf2Sync(passphrase, salt, ROUNDS, 32, 'sha256'),
    iv,
  );
  const derivation = sequence(
    encode(TAG.octetString, salt),
    encodeInteger(BigInt(ROUNDS)),
    sequence(encodeOid(HMAC_SHA256), NULL),
  );
  const scheme = sequence(
    sequence(encodeOid(PBKDF2), derivation),
    sequence(encodeOid(AES_256_CBC), encode(TAG.octetString, iv)),
  );
  return sequence(
    sequence(encodeOid(PBES2), scheme),
    encode(TAG.octetString, cipher.update(plain), cipher.final()),
  );
}
