import {
  constructFromEvents,
  CORE_SCHEMA,
  DEFAULT_SCALAR_STYLE_RULES,
  dump,
  type DumpOptions,
  type Event,
  EVENT_ID,
  mergeTag,
  parseEvents,
  SCALAR_STYLE,
  type ScalarLayout,
  YAMLException,
} from 'js-yaml';
import { PkiError } from '../support/errors.ts';
import { checkWords, MAX_NESTING, type TreeLimits } from './limits.ts';
import { Outline } from './outline.ts';
import { parseTrees } from './tree.ts';

export type KeyPath = readonly (string | number)[];

/** One YAML or JSON document, which remembers where its values were written. */
export interface SourceDocument {
  file: string;
  value: unknown;
  /** `file:line` of the value at `path`, or of the nearest value around it. */
  locate(path: KeyPath): string;
}

/** Above the RBAC that fits in a file. Reading takes about 100 bytes a word. */
const MAX_WORDS = 5_000_000;
const SCHEMA = CORE_SCHEMA.withTags(mergeTag);

/** Every document in `text`. Errors name the line, but never quote it: it may hold a secret. */
export function parseDocuments(text: string, file: string, limits?: TreeLimits): SourceDocument[] {
  checkWords(text, file, MAX_WORDS);
  try {
    const events = parseEvents(text, { maxDepth: MAX_NESTING });
    if (events.every(isPlain)) {
      const outline = new Outline(text, events);
      return constructFromEvents(events, { source: text, schema: SCHEMA }).map((value, index) => ({
        file,
        value,
        locate: (path) => `${file}:${outline.lineOf(index, path)}`,
      }));
    }
  } catch (error) {
    // It is stricter than Kubernetes, as about the indent of a closing bracket.
    if (!(error instanceof YAMLException)) throw error;
  }
  return parseTrees(text, file, limits);
}

/** Aliases need a bound on what they multiply to; tags and directives change what a word means. */
function isPlain(event: Event): boolean {
  if (event.type === EVENT_ID.DOCUMENT) return event.directives.length === 0;
  return event.type === EVENT_ID.POP || (event.type !== EVENT_ID.ALIAS && event.tagStart < 0);
}

/** The one document in `text`; an empty text gives the value `null`. */
export function parseDocument(text: string, file: string): SourceDocument {
  const [first, second] = parseDocuments(text, file).filter(({ value }) => value !== null);
  if (second) {
    const cause = 'a second YAML document starts here';
    throw new PkiError('INVALID_SYNTAX', `${second.locate([])}: ${cause}`);
  }
  return first ?? { file, value: null, locate: () => `${file}:1` };
}

/** A document whose value is known, and which is parsed only for an error's line. */
export function unparsed(value: unknown, text: () => string, file: string): SourceDocument {
  let parsed: SourceDocument | undefined;
  return { file, value, locate: (path) => (parsed ??= parseDocument(text(), file)).locate(path) };
}

// Kubernetes reads YAML 1.1, in which a bare `no` or `0o17` is not text. Such strings get quotes.
const WRITING: DumpOptions = {
  lineWidth: -1,
  noRefs: true,
  quoteStyle: 'double',
  scalarStyleRules: [...Object.values(DEFAULT_SCALAR_STYLE_RULES), spareEscapes],
};

/** A CEL expression full of double quotes is easier to read within single ones. */
function spareEscapes(layout: ScalarLayout): void {
  if (layout.style !== SCALAR_STYLE.DOUBLE_QUOTED || !layout.node.value.includes('"')) return;
  if (/^[ -&(-~]*$/.test(layout.node.value)) layout.style = SCALAR_STYLE.SINGLE_QUOTED;
}

export function renderYaml(...values: unknown[]): string {
  return values.map((value) => dump(value, WRITING)).join('---\n');
}

/** A mapping whose lists have each item on one line. */
export function renderCompactYaml(value: unknown): string {
  return dump(value, { ...WRITING, flowLevel: 2, flowBracketPadding: true });
}
