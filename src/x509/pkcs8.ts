import { webcrypto } from 'node:crypto';
import { OctetString } from 'asn1js';
import { CryptoEngine, EncryptedData, PKCS8ShroudedKeyBag } from 'pkijs';

// pkijs takes long to load: import this module only when a key is to be encrypted.

/** Node's own export is fixed at 2,048 rounds, which hardly slows a guess. */
const ROUNDS = 600_000;

/** An EncryptedPrivateKeyInfo (RFC 5958, with RFC 8018's PBES2), as openssl reads it. */
export async function encryptPkcs8(plain: Buffer, passphrase: string): Promise<Buffer> {
  const encrypted = new EncryptedData();
  await encrypted.encrypt(
    {
      contentToEncrypt: Uint8Array.from(plain).buffer,
      password: Uint8Array.from(Buffer.from(passphrase)).buffer,
      contentEncryptionAlgorithm: { name: 'AES-CBC', length: 256 } as never,
      hmacHashAlgorithm: 'SHA-256',
      iterationCount: ROUNDS,
    },
    new CryptoEngine({ name: 'node', crypto: webcrypto as never }),
  );
  const content = encrypted.encryptedContentInfo;
  // This is PKCS#12's name for the same structure.
  const key = new PKCS8ShroudedKeyBag({
    encryptionAlgorithm: content.contentEncryptionAlgorithm,
    // pkijs would write a long key in pieces, which DER forbids.
    encryptedData: new OctetString({ valueHex: content.getEncryptedContent() }),
  });
  return Buffer.from(key.toSchema().toBER());
}
