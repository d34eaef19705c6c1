import type { KeyAlgorithm } from '../x509/keys.ts';
import { isEncrypted } from './key-file.ts';
import type { KeyFile, Keyring, OpenKey } from './keyring.ts';

/** A new key, ready to sign and to be stored. */
export async function newKey(keyring: Keyring, algorithm: KeyAlgorithm): Promise<OpenKey> {
  const { pem } = await keyring.generate(algorithm);
  return keyring.open({ content: pem, place: 'the new key' });
}

/**
 * The PEM to store beside `peers`. If any of them is encrypted, it is encrypted with the same
 * passphrase.
 */
export async function pemProtectedLike(
  keyring: Keyring,
  key: OpenKey,
  peers: KeyFile[],
): Promise<string> {
  const encrypted = peers.find(isEncrypted);
  if (!encrypted) return key.plainPem();
  // Check the passphrase on an existing key. A mistyped one would make the new key unusable.
  await keyring.open(encrypted);
  return key.encryptedPem();
}
