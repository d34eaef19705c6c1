import { PkiError } from '../support/errors.ts';

/** Far above the deepest Kubernetes object, and far below what overflows a parser's stack. */
export const MAX_NESTING = 100;

/** For a text that has to be parsed into a tree, which takes up to 1 kB a word. */
export interface TreeLimits {
  words: number;
  mebibytes: number;
  hint: string;
}

/** Refuses a text of over `most` words, without counting further. */
export function checkWords(text: string, file: string, most: number, hint?: string): void {
  if (text.length <= most) return;
  const separator = /[ \t]+|[\n,[{]/g;
  for (let words = 1; separator.test(text); words++) {
    if (words > most) throw overLimit(file, `${most} words`, hint);
  }
}

export function overLimit(file: string, limit: string, hint?: string): PkiError {
  return new PkiError('INPUT_TOO_LARGE', `${file}: over the limit of ${limit}`, { hint });
}

export function nestedTooDeep(place: string): PkiError {
  return new PkiError('INPUT_TOO_LARGE', `${place}: nested over ${MAX_NESTING} deep`);
}
