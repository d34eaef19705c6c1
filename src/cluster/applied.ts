import { createHash } from 'node:crypto';
import { STATE_FOLDER } from '../store/layout.ts';
import { PkiError } from '../support/errors.ts';
import { suggest } from '../support/wording.ts';
import type { Draft } from './draft.ts';

export const APPLIED_FILE = `${STATE_FOLDER}/applied.json`;

/**
 * What the last `apply` wrote. The next one uses it to recognise its own files and what changed.
 */
export interface AppliedState {
  /** The cluster's name in kubeconfigs. It is stored so that a generated name stays the same. */
  name?: string;
  /** The files that `apply` may delete once they are no longer wanted. */
  files: string[];
  /** Key algorithm and lifetime, by profile or user. */
  terms: Record<string, [algorithm: string, lifetime: number]>;
  /** A digest of the flags, by `node component`, on control planes and etcd members. */
  flags: Record<string, string>;
  /** A digest of token.csv. */
  tokens?: string;
  /** Digests of credentials found right, with the certificate in each. Saves checking them again. */
  checked: Record<string, [notAfter: number, sha256: string]>;
}

export function readAppliedState(draft: Draft): AppliedState {
  const empty = { files: [], terms: {}, flags: {}, checked: {} };
  try {
    return {
      ...empty,
      ...(JSON.parse(draft.readText(APPLIED_FILE) ?? '{}') as Partial<AppliedState>),
    };
  } catch (cause) {
    if (cause instanceof PkiError) throw cause;
    throw new PkiError('STATE_DAMAGED', `${draft.displayPath(APPLIED_FILE)}: not valid JSON`, {
      hint: `delete it; the next ${suggest('apply')} writes it anew`,
      cause,
    });
  }
}

export function shortDigest(parts: Iterable<string | Uint8Array>): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part).update('\0');
  return hash.digest('base64url').slice(0, 22);
}
