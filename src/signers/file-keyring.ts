import { getOrAdd } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { option, programOnly } from '../support/wording.ts';
import { type Passphrase, unlockKey } from '../x509/key-files.ts';
import { generateKey, privateKeyPem, encryptedKeyPem } from '../x509/keys.ts';
import type { KeyFile, Keyring, OpenKey } from './keyring.ts';
import { isEncrypted, storedPem } from './key-file.ts';

/** Opens keys that are kept in files. It asks for the passphrase once, when it is first needed. */
export function fileKeyring(passphrase?: Passphrase): Keyring {
  let answer: Promise<string | undefined> | undefined;
  const ask = async (): Promise<string | undefined> =>
    typeof passphrase === 'function' ? (answer ??= passphrase()) : passphrase;

  const open = async (file: KeyFile): Promise<OpenKey> => {
    const key = await unlockKey(file.content, file.place, ask);
    return {
      publicKey: key.publicKey,
      concurrency: key.concurrency,
      sign: (data, hash) => key.sign(data, hash),
      plainPem: () => privateKeyPem(key),
      encryptedPem: async () =>
        isEncrypted(file) ? storedPem(file) : encryptedKeyPem(key, requirePassphrase(await ask())),
    };
  };
  // Decrypting is slow on purpose, so it is done once for all the copies of a key.
  const decrypted = new Map<string, Promise<OpenKey>>();
  return {
    isPreview: false,
    generate: generateKey,
    open: (file) =>
      isEncrypted(file) ? getOrAdd(decrypted, storedPem(file), () => open(file)) : open(file),
    isPreviewKey: () => false,
  };
}

function requirePassphrase(passphrase: string | undefined): string {
  if (passphrase) return passphrase;
  throw new PkiError('USAGE', 'no passphrase was given', {
    hint: `give it with ${option('passphrase')}${programOnly(', or in PKI_PASSPHRASE')}`,
  });
}
