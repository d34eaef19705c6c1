import { isDeepStrictEqual } from 'node:util';
import { unlessDamaged } from '../../support/errors.ts';
import { parseDocuments } from '../../yaml/read.ts';
import type { Draft } from '../draft.ts';
import { PUBLIC_MODE } from '../layout.ts';

/** A file whose content follows from cluster.yaml. Without a `mode` it is a secret. */
export interface WantedFile {
  path: string;
  content: string | Buffer;
  mode?: number;
}

/** A file of `resources/`: its name, and its objects. */
export type ResourceFile = [name: string, objects: unknown[]];

export const publicFile = (path: string, content: string | Buffer): WantedFile => ({
  path,
  content,
  mode: PUBLIC_MODE,
});

/** The documents of a file that `apply` wrote; none if it has been damaged since. */
export function parseDocumentsOrNone(text: string | undefined): unknown[] {
  return unlessDamaged(() => parseDocuments(text ?? '', '').map(({ value }) => value)) ?? [];
}

/**
 * Returns the existing file if it differs from `text` only in layout, as it may after `renew` has
 * edited it. Otherwise returns `text`.
 */
export function preserveLayout(draft: Draft, path: string, text: string): string | Buffer {
  const present = draft.readText(path);
  if (present === undefined || present === text) return text;
  return isDeepStrictEqual(parseDocumentsOrNone(present), parseDocumentsOrNone(text))
    ? draft.read(path)!
    : text;
}
