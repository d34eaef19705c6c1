import type { KeyAlgorithm, KeyPair } from '../x509/keys.ts';
import type { Signer } from '../x509/signer.ts';

/** A private key as a file holds it: in PEM or DER, and perhaps encrypted. */
export interface KeyFile {
  content: string | Buffer;
  /** Names the key in errors. */
  place: string;
}

/** A key that a keyring has opened. It signs, and can be stored again. */
export interface OpenKey extends Signer {
  plainPem(): string;
  /** The key, encrypted with the keyring's passphrase. */
  encryptedPem(): Promise<string>;
}

/**
 * A plan's only access to private keys. A real run has the one in `file-keyring.ts`. A dry run and
 * `doctor` have the one in `preview-keyring.ts`, so the same plan runs and signs nothing.
 */
export interface Keyring {
  readonly isPreview: boolean;
  generate(algorithm: KeyAlgorithm): Promise<KeyPair>;
  /** A preview cannot decrypt a key, so it assumes that an encrypted one matches `presumed`. */
  open(file: KeyFile, presumed?: Buffer): Promise<OpenKey>;
  /** Whether the fingerprint is of a throwaway key that this preview generated. */
  isPreviewKey(fingerprint: string): boolean;
}
