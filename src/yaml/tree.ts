import { createRequire } from 'node:module';
import type { Document, YAMLError } from 'yaml';
import { PkiError, reasonOf } from '../support/errors.ts';
import type { KeyPath, SourceDocument } from './read.ts';
import { checkWords, MAX_NESTING, overLimit, type TreeLimits } from './limits.ts';

// The `yaml` package keeps comments, bounds aliases and explains faults, at a tenth of js-yaml's
// speed. It is loaded only for a text that needs one of those.

export interface Tree extends SourceDocument {
  document: Document;
}

let loaded: typeof import('yaml') | undefined;
const yaml = (): typeof import('yaml') => (loaded ??= createRequire(import.meta.url)('yaml'));

/** A cluster.yaml of 50,000 nodes has half as many words. */
const LIMITS: TreeLimits = {
  words: 1_000_000,
  mebibytes: Infinity,
  hint: 'a larger file can be read, but not edited, and only if it has no alias, tag or fault',
};

/** The document to edit in a text that `parseDocument` has read. */
export function parseTree(text: string, file: string): Document {
  return parseTrees(text, file).find(({ value }) => value !== null)!.document;
}

export function parseTrees(saved: string, file: string, limits: TreeLimits = LIMITS): Tree[] {
  // A lone CR ends a line in YAML, but not for this parser.
  const text = saved.replace(/\r(?!\n)/g, '\n');
  checkWords(text, file, limits.words, limits.hint);
  if (text.length > limits.mebibytes * 1024 * 1024) {
    throw overLimit(file, `${limits.mebibytes} MiB of YAML`, limits.hint);
  }
  const { LineCounter, parseAllDocuments } = yaml();
  const lines = new LineCounter();
  const placeOf = (offset: number): string => `${file}:${Math.max(1, lines.linePos(offset).line)}`;
  refuseDeepBrackets(text, file);
  const options = { lineCounter: lines, prettyErrors: false, merge: true, uniqueKeys: false };
  return parseAllDocuments(text, { ...options, logLevel: 'silent' }).map((document) => {
    const [error] = document.errors;
    if (error) throw syntaxError(error, text, placeOf(error.pos[0]));
    checkStructure(document.contents, 0, placeOf);
    const locate = (path: KeyPath): string => placeOf(offsetOf(document, path));
    try {
      return { file, document, locate, value: document.toJS() as unknown };
    } catch (cause) {
      const reason = reasonOf(cause).replace(/: .*/s, '');
      throw new PkiError('INVALID_SYNTAX', `${locate([])}: ${reason}`, { cause });
    }
  });
}

/** What editors and web pages leave in a file, of which the parser names only a consequence. */
const HABITS: [sign: RegExp, hint: string][] = [
  [/\0/, 'it looks like UTF-16: save it as UTF-8'],
  [/^```/m, 'remove the ``` lines around it'],
  [/^[ \t]*\/\//m, 'a comment starts with #, not //'],
  [/\u00a0/, 'it holds a no-break space, as text copied from a web page may'],
  [/[“”]/, 'it holds curly quotes: use straight ones'],
];

function syntaxError({ message }: YAMLError, text: string, place: string): PkiError {
  const cause = message.replace(/:? (?:in YAML stream|"|\\).*|(?<! ): .*/s, '');
  const hint = HABITS.find(([sign]) => sign.test(text))?.[1];
  return new PkiError('INVALID_SYNTAX', `${place}: not YAML or JSON: ${cause}`, { hint });
}

function offsetOf(document: Document, path: KeyPath): number {
  const { isMap, isNode, isScalar } = yaml();
  for (let length = path.length; length > 0; length--) {
    const parent = document.getIn(path.slice(0, length - 1), true);
    const step = path[length - 1];
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === step)?.key
      : document.getIn(path.slice(0, length), true);
    if (isNode(node) && node.range) return node.range[0];
  }
  return document.contents?.range?.[0] ?? 0;
}

/** The parser spends seconds on megabytes of brackets before it gives up. */
function refuseDeepBrackets(text: string, file: string): void {
  const match = new RegExp(`(?:[[{]\\s*){${MAX_NESTING + 1}}`).exec(text);
  if (!match) return;
  const line = text.slice(0, match.index).split('\n').length;
  throw new PkiError('INPUT_TOO_LARGE', `${file}:${line}: nested over ${MAX_NESTING} deep`);
}

/** Finds repeated keys in linear time, where the parser's own check is quadratic. */
function checkStructure(node: unknown, depth: number, placeOf: (offset: number) => string): void {
  const { isMap, isNode, isScalar } = yaml();
  if (!isNode(node) || !('items' in node)) return;
  if (depth > MAX_NESTING) {
    const place = placeOf(node.range?.[0] ?? 0);
    throw new PkiError('INPUT_TOO_LARGE', `${place}: nested over ${MAX_NESTING} deep`);
  }
  if (!isMap(node)) {
    for (const item of node.items) checkStructure(item, depth + 1, placeOf);
    return;
  }
  const seen = new Set<unknown>();
  for (const { key, value } of node.items) {
    if (isScalar(key)) {
      if (seen.has(key.value)) {
        const place = placeOf(key.range?.[0] ?? 0);
        throw new PkiError('INVALID_SYNTAX', `${place}: the key "${key.source}" is repeated`);
      }
      seen.add(key.value);
    }
    checkStructure(value, depth + 1, placeOf);
  }
}
