import { createRequire } from 'node:module';
import type { Document, Node, Scalar, YAMLError } from 'yaml';
import { PkiError, errorReason } from '../support/errors.ts';
import { readGoScalar } from './go-scalars.ts';
import { checkWords, MAX_NESTING, nestedTooDeep, overLimit, type TreeLimits } from './limits.ts';
import type { Dialect, KeyPath, SourceDocument } from './source.ts';

// The `yaml` package knows lines and comments, bounds aliases and explains faults, but is much
// slower than js-yaml. It is loaded only for a text that needs one of those.

export interface YamlTree extends SourceDocument {
  document: Document;
}

let loaded: typeof import('yaml') | undefined;
export const loadYaml = (): typeof import('yaml') =>
  (loaded ??= createRequire(import.meta.url)('yaml'));

/** A cluster.yaml of 5,000 nodes has a twentieth as many words. */
const LIMITS: TreeLimits = {
  words: 1_000_000,
  mebibytes: Infinity,
  hint: 'a larger file can be read, but not edited, and only if it has no alias, tag or fault',
};

export function parseTrees(
  originalText: string,
  file: string,
  dialect: Dialect,
  limits: TreeLimits = LIMITS,
): YamlTree[] {
  // A lone CR ends a line in YAML, but not for this parser.
  const text = originalText.replace(/\r(?!\n)/g, '\n');
  checkWords(text, file, limits.words, limits.hint);
  if (text.length > limits.mebibytes * 1024 * 1024) {
    throw overLimit(file, `${limits.mebibytes} MiB of YAML`, limits.hint);
  }
  const { LineCounter, parseAllDocuments } = loadYaml();
  const lines = new LineCounter();
  const locateOffset = (offset: number): string =>
    `${file}:${Math.max(1, lines.linePos(offset).line)}`;
  refuseDeepNesting(text, file);
  const options = { lineCounter: lines, prettyErrors: false, merge: true, uniqueKeys: false };
  return parseAllDocuments(text, { ...options, keepSourceTokens: true, logLevel: 'silent' }).map(
    (document) => {
      const [error] = document.errors;
      if (error) throw syntaxError(error, text, locateOffset(error.pos[0]));
      applyDialect(document.contents, 0, dialect, (node) => locateOffset(node.range?.[0] ?? 0));
      const locate = (path: KeyPath): string => locateOffset(findOffset(document, path));
      try {
        return { file, document, locate, value: document.toJS() as unknown };
      } catch (cause) {
        const reason = errorReason(cause).replace(/: .*/s, '');
        throw new PkiError('INVALID_SYNTAX', `${locate([])}: ${reason}`, { cause });
      }
    },
  );
}

/** Mistakes that editors and web pages cause. The parser's own message would not explain them. */
const COMMON_MISTAKES: [sign: RegExp, hint: string][] = [
  [/\0/, 'it looks like UTF-16: save it as UTF-8'],
  [/^```/m, 'remove the ``` lines around it'],
  [/^[ \t]*\/\//m, 'a comment starts with #, not //'],
  [/\u00a0/, 'it holds a no-break space, as text copied from a web page may'],
  [/[“”]/, 'it holds curly quotes: use straight ones'],
];

function syntaxError({ message }: YAMLError, text: string, place: string): PkiError {
  const cause = message.replace(/:? (?:in YAML stream|"|\\).*|(?<! ): .*/s, '');
  const hint = COMMON_MISTAKES.find(([sign]) => sign.test(text))?.[1];
  return new PkiError('INVALID_SYNTAX', `${place}: not YAML or JSON: ${cause}`, { hint });
}

function findOffset(document: Document, path: KeyPath): number {
  const { isMap, isNode, isScalar } = loadYaml();
  for (let length = path.length; length > 0; length--) {
    const parent = document.getIn(path.slice(0, length - 1), true);
    const step = path[length - 1];
    const node = isMap(parent)
      ? parent.items.findLast(({ key }) => isScalar(key) && String(key.value) === step)?.key
      : document.getIn(path.slice(0, length), true);
    if (isNode(node) && node.range) return node.range[0];
  }
  return document.contents?.range?.[0] ?? 0;
}

/** The parser spends seconds on megabytes of brackets or dashes before it gives up. */
function refuseDeepNesting(text: string, file: string): void {
  const match = new RegExp(`(?:[[{]\\s*|[-?][ \\t]+){${MAX_NESTING + 1}}`).exec(text);
  if (!match) return;
  const line = text.slice(0, match.index).split('\n').length;
  throw nestedTooDeep(`${file}:${line}`);
}

/** Also finds repeated keys in linear time, where the parser's own check is quadratic. */
function applyDialect(
  node: unknown,
  depth: number,
  dialect: Dialect,
  locate: (node: Node) => string,
): void {
  const { isCollection, isPair, isScalar } = loadYaml();
  if (isScalar(node) && dialect !== 'pki') {
    readAsGo(node);
    if (typeof node.value === 'number' && !Number.isFinite(node.value)) {
      throw refusedByGo(locate(node), 'a number that is not finite');
    }
  }
  if (!isCollection(node)) return;
  if (depth > MAX_NESTING) {
    throw nestedTooDeep(locate(node));
  }
  const seen = new Set<unknown>();
  for (const item of node.items) {
    for (const child of isPair(item) ? [item.key, item.value] : [item]) {
      applyDialect(child, depth + 1, dialect, locate);
    }
    if (!isPair(item)) continue;
    const { key } = item;
    if (dialect !== 'pki' && (isCollection(key) || (isScalar(key) && key.value === null))) {
      throw refusedByGo(locate(key), 'a key that is null, a list or a mapping');
    }
    if (dialect === 'kubernetes' || !isScalar(key)) continue;
    if (seen.has(key.value)) {
      throw new PkiError('INVALID_SYNTAX', `${locate(key)}: the key "${key.source}" is repeated`);
    }
    seen.add(key.value);
  }
}

function refusedByGo(place: string, what: string): PkiError {
  return new PkiError('INVALID_SYNTAX', `${place}: ${what}, which Kubernetes refuses too`, {
    hint: 'if it is meant as text, put it in quotes',
  });
}

function readAsGo(scalar: Scalar): void {
  const merge = scalar.addToJSMap;
  if (merge) {
    // In Go, `<<` overwrites the keys above it. In the standard, it does not.
    scalar.addToJSMap = (context, target, source) => {
      const merged = new Map<unknown, unknown>();
      merge(context, merged, source);
      for (const [key, value] of merged) {
        if (target instanceof Map) target.set(key, value);
        else Object.defineProperty(target, String(key), { value, ...ORDINARY_PROPERTY });
      }
    };
  } else if (scalar.type === 'PLAIN' && !scalar.tag) scalar.value = readGoScalar(scalar.source!);
}

const ORDINARY_PROPERTY = { enumerable: true, writable: true, configurable: true };
