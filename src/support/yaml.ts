import {
  type Document,
  isMap,
  isNode,
  isScalar,
  LineCounter,
  parseAllDocuments,
  stringify,
  type YAMLError,
} from 'yaml';
import { PkiError, reasonOf } from './errors.ts';
import { readPlainText } from './plain-yaml.ts';

export type KeyPath = readonly (string | number)[];

/** One YAML or JSON document, which remembers where its values were written. */
export interface SourceDocument {
  file: string;
  value: unknown;
  /** For edits that keep comments and order: change it, then call `renderDocument`. */
  document: Document;
  /** `file:line` of the value at `path`, or of the nearest value around it. */
  locate(path: KeyPath): string;
}

/** Far above the deepest Kubernetes object, and far below what overflows the parser's stack. */
const MAX_NESTING = 100;

/** The parser needs up to 1 kB a word. A cluster.yaml of 50,000 nodes has half as many. */
const MAX_WORDS = 1_000_000;

// Kubernetes reads YAML 1.1, in which a bare `no` or `0o17` is not text, so such strings get quotes.
const WRITING = { lineWidth: 0, compat: 'yaml-1.1', aliasDuplicateObjects: false } as const;

/** Every document in `text`. Errors name the line, but never quote it: it may hold a secret. */
export function parseDocuments(saved: string, file: string): SourceDocument[] {
  // A lone CR ends a line in YAML, but not for this parser.
  const text = saved.replace(/\r(?!\n)/g, '\n');
  if (countWords(text, MAX_WORDS) > MAX_WORDS) {
    throw new PkiError('INPUT_TOO_LARGE', `${file}: over the limit of ${MAX_WORDS} words`);
  }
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

/** The one document in `text`; an empty text gives the value `null`. */
export function parseDocument(text: string, file: string): SourceDocument {
  const plain = readPlainText(text);
  return plain ? unparsed(plain, () => text, file) : parseSingle(text, file);
}

/** A document whose value is known, and which is parsed only for an edit or an error's line. */
export function unparsed(value: unknown, text: () => string, file: string): SourceDocument {
  let parsed: SourceDocument | undefined;
  const full = (): SourceDocument => (parsed ??= parseSingle(text(), file));
  return {
    file,
    value,
    get document() {
      return full().document;
    },
    locate: (keyPath) => full().locate(keyPath),
  };
}

function parseSingle(text: string, file: string): SourceDocument {
  const documents = parseDocuments(text, file);
  const [first, second] = documents.filter(({ value }) => value !== null);
  if (second) {
    throw new PkiError(
      'INVALID_SYNTAX',
      `${second.locate([])}: a second YAML document starts here`,
    );
  }
  return first ?? documents[0] ?? parseDocuments(`${text}\n---`.trimStart(), file)[0]!;
}

export function renderYaml(...values: unknown[]): string {
  return values.map((value) => stringify(value, WRITING)).join('---\n');
}

export function renderDocument(document: Document): string {
  return document.toString({ lineWidth: 0 });
}

/** Exact only where it could pass `most`, and no further. */
export function countWords(text: string, most: number): number {
  if (text.length <= most) return text.length;
  const separator = /[ \t]+|[\n,[{]/g;
  let words = 0;
  while (words <= most && separator.test(text)) words++;
  return words;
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
