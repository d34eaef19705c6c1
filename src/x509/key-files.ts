import { at, prefixError, PkiError } from '../support/errors.ts';
import { readBytes } from '../support/files.ts';
import { type Certificate, readCertificates } from './certificate.ts';
import { type PrivateKey, readPrivateKey } from './keys.ts';

/** A passphrase, or a way to get one, which is called only when an encrypted key is met. */
export type Passphrase = string | (() => Promise<string | undefined>);

export function readCertificateFile(path: string): [Certificate, ...Certificate[]] {
  const bytes = readBytes(path);
  return at(path, () => readCertificates(bytes));
}

/** The public key in a certificate request, once its signature is checked. */
export async function readRequestedKey(path: string): Promise<Buffer> {
  const bytes = readBytes(path);
  const { readRequest } = await import('./request.ts');
  return at(path, () => readRequest(bytes)).publicKey;
}

/** Reads a key, asking for the passphrase if it needs one. `place` names it in errors. */
export async function unlockKey(
  input: string | Buffer,
  place: string,
  passphrase?: Passphrase,
): Promise<PrivateKey> {
  try {
    return readPrivateKey(input);
  } catch (error) {
    if (!(error instanceof PkiError && error.code === 'KEY_ENCRYPTED'))
      throw prefixError(place, error);
  }
  const secret = typeof passphrase === 'function' ? await passphrase() : passphrase;
  return at(place, () => readPrivateKey(input, secret));
}
