import { hash, randomBytes } from 'node:crypto';
import { LOCAL_CONCURRENCY, type Signer } from './signer.ts';

// A preview drafts certificates that nobody signs. In place of a signature, each has a placeholder
// that names the key that would sign, so that later steps of the plan can still find its issuer.

/** New in each process and never stored, so no file or peer can present a placeholder. */
const MARK = randomBytes(32);

/** Stands for the secret of a preview's RSA key. The first byte keeps the number's length fixed. */
export const PLACEHOLDER_SECRET = Buffer.concat([Buffer.of(1), MARK]).toString('base64url');

export function placeholderSignature(publicKey: Buffer): Buffer {
  return Buffer.concat([MARK, hash('sha256', publicKey, 'buffer')]);
}

export function isUnsigned({ signature }: { signature: Buffer }): boolean {
  return MARK.equals(signature.subarray(0, MARK.length));
}

/** A signer for previews. It has no private key, and returns a placeholder. */
export function placeholderSigner(publicKey: Buffer): Signer {
  const signature = placeholderSignature(publicKey);
  return { publicKey, concurrency: LOCAL_CONCURRENCY, sign: async () => signature };
}
