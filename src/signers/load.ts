import { PkiError } from '../support/errors.ts';
import { readIfPresent } from '../support/files.ts';
import type { KeyFile, Keyring, OpenKey } from './keyring.ts';

/** What was found where a key should be. */
export type KeyLocation =
  | ({ state: 'stored' } & KeyFile)
  | { state: 'absent'; place?: string; hint?: string }
  | { state: 'unreadable'; reason: string; hint?: string }
  /** cluster.yaml says that an outside CA keeps it. */
  | { state: 'external'; hint: string };

/** A certificate's public key, and the file that it came from. */
export interface KeyOwner {
  publicKey: Buffer;
  path: string;
}

const RESTORE = 'restore it from a backup or a control plane';

/**
 * Opens the key of `owner`. Every CA key is loaded here. A key that is absent, unreadable,
 * mismatched, or encrypted without a passphrase gives a specific error.
 */
export async function loadKey(
  keyring: Keyring,
  location: KeyLocation,
  owner: KeyOwner,
): Promise<OpenKey> {
  switch (location.state) {
    case 'external':
      throw externalCARefusal(owner.path, location.hint);
    case 'absent':
      throw missingKeyError(owner.path, location);
    case 'unreadable':
      throw new PkiError('FILE_UNREADABLE', location.reason, { hint: location.hint ?? RESTORE });
    case 'stored': {
      const key = await keyring.open(location, owner.publicKey);
      if (key.publicKey.equals(owner.publicKey)) return key;
      throw mismatchedKeyError(location.place, owner.path);
    }
  }
}

/** The location of a key whose file is known. */
export function keyInFile(place: string, content: Buffer | undefined): KeyLocation {
  return content ? { state: 'stored', content, place } : { state: 'absent', place };
}

export const keyAtPath = (path: string): KeyLocation => keyInFile(path, readIfPresent(path));

export function missingKeyError(
  owner: string,
  { place, hint }: { place?: string; hint?: string },
): PkiError {
  const message = `the key of ${owner} is missing`;
  return new PkiError('KEY_MISSING', place ? `${place}: ${message}` : message, {
    hint: hint ?? `${RESTORE}; a new key would lock every holder out`,
  });
}

export function mismatchedKeyError(place: string, owner: string): PkiError {
  return new PkiError('KEY_MISMATCH', `${place}: not the key of ${owner}`, {
    hint: `use the right key, or ${RESTORE}`,
  });
}

export function externalCARefusal(place: string, hint: string): PkiError {
  const message = `${place}: with externalCA: true, only the outside CA can sign`;
  return new PkiError('KEY_MISSING', message, { hint });
}
