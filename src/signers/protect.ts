import type { KeyAlgorithm } from '../x509/keys.ts';
import { isEncrypted } from './key-file.ts';
import type { KeyFile, Keyring, OpenKey } from './keyring.ts';

/** A new key, ready to sign and to be stored. */
export async function newKey(keyring: Keyring, algorithm: KeyAlgorithm): Promise<OpenKey> {
  const { pem } = await keyring.generate(algorithm);
  return keyring.open({ content: pem, place: 'the new key' });
}

/** A key as it is to be stored beside `peers`: encrypted, with their passphrase, if any of them is. */
export async function protectedLike(
  keyring: Keyring,
  key: OpenKey,
  peers: KeyFile[],
): Promise<string> {
  const encrypted = peers.find(isEncrypted);
  if (!encrypted) return key.plainPem();
  // A mistyped passphrase would lock the new key away for good.
  await keyring.open(encrypted);
  return key.encryptedPem();
}
