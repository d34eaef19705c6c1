import type { KeyPath } from './read.ts';

/** Stands for the end of a list, in the path of an edit that adds to it. */
export const END = -1;

/** Sets the value at `path`, or with no value deletes it. Indexes are those of the file as read. */
export interface Edit {
  path: KeyPath;
  value?: unknown;
  /** For the end of a list: puts each list of words in `value` on one line, as people write them. */
  compact?: boolean;
  /** For the end of a list: the item that `value` was made from. */
  copied?: CopiedItem;
  /** Also renames the key, which keeps its place and its comments. */
  newKey?: string;
}

/** An item of another file's list, with its comments. */
export interface CopiedItem {
  text: string;
  value: unknown;
}
