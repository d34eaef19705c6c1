import { type KeyObject, sign } from 'node:crypto';
import { promisify } from 'node:util';

/** Whatever holds a private key and signs with it. The key itself need not be in this process. */
export interface Signer {
  readonly publicKey: Buffer;
  /** How many signatures it can make at once. */
  readonly concurrency: number;
  /**
   * Signs `data` with a `hash` such as `sha256`, or with none for Ed25519. An RSA signature is
   * PKCS#1 v1.5, and an ECDSA signature is in DER.
   */
  sign(data: Buffer, hash: string | undefined): Promise<Buffer>;
}

/** For keys in this process: enough to keep Node's thread pool busy. */
export const LOCAL_CONCURRENCY = 64;

const signOnThreadPool = promisify(sign);

export function localSigner(
  publicKey: Buffer,
  key: KeyObject,
  { onThreadPool }: { onThreadPool: boolean },
): Signer {
  return {
    publicKey,
    concurrency: LOCAL_CONCURRENCY,
    sign: async (data, hash) => (onThreadPool ? signOnThreadPool : sign)(hash, data, key),
  };
}

/** How many jobs may run at once, if each may use any of `signers`. */
export function sharedConcurrency(signers: Iterable<Signer>): number {
  const limits = new Set(Array.from(signers, ({ concurrency }) => concurrency));
  return limits.size > 0 ? Math.min(...limits) : LOCAL_CONCURRENCY;
}
