import {
  constructFromEvents,
  CORE_SCHEMA,
  defineScalarTag,
  type Event,
  EVENT_ID,
  FAILSAFE_SCHEMA,
  mapTag,
  NOT_RESOLVED,
  parseEvents,
  YAMLException,
} from 'js-yaml';
import { PkiError, unlessDamaged } from '../support/errors.ts';
import { readGoScalar } from './go-scalars.ts';
import { checkWords, MAX_NESTING, nestedTooDeep, type TreeLimits } from './limits.ts';
import type { Dialect, SourceDocument } from './source.ts';
import { parseTrees } from './tree.ts';

/** More than any RBAC file within the size limit has. Reading takes about 100 bytes a word. */
const MAX_WORDS = 5_000_000;
/** These limits keep the search for an error's line number within a few seconds. */
const LINE_LIMITS: TreeLimits = { words: 400_000, mebibytes: 16, hint: '' };

/** Fails on what Go would refuse. `parseTrees` then reports where and why. */
const GO_SCHEMA = FAILSAFE_SCHEMA.withTags(
  defineScalarTag('!go', {
    implicit: true,
    identify: () => false,
    resolve(word) {
      const value = readGoScalar(word);
      if (typeof value === 'number' && !Number.isFinite(value)) throw new YAMLException('not JSON');
      return value === word ? NOT_RESOLVED : value;
    },
  }),
  {
    ...mapTag,
    addPair: (map, key, value) => (key === null ? 'no key' : mapTag.addPair(map, key, value)),
  } satisfies typeof mapTag,
);

/** Every document in `text`. Errors name the line, but never quote it: it may hold a secret. */
export function parseDocuments(
  text: string,
  file: string,
  dialect: Dialect = 'pki',
  limits?: TreeLimits,
): SourceDocument[] {
  return parseWithEvents(text, file, dialect, limits).documents;
}

/** Also gives js-yaml's events, which hold each scalar's position, if it could parse the text. */
export function parseWithEvents(
  text: string,
  file: string,
  dialect: Dialect,
  limits?: TreeLimits,
): { documents: SourceDocument[]; events?: Event[] } {
  checkWords(text, file, MAX_WORDS);
  let events: Event[] | undefined;
  try {
    events = parseEvents(text, { maxDepth: MAX_NESTING });
    if (!events.some((event) => needsTree(event, text))) {
      const schema = dialect === 'pki' ? CORE_SCHEMA : GO_SCHEMA;
      const values = constructFromEvents(events, {
        source: text,
        schema,
        // With this option, the last of a repeated key counts.
        json: dialect === 'kubernetes',
      });
      return { documents: withLazyLines(values, () => text, file, dialect), events };
    }
  } catch (error) {
    // js-yaml is stricter than Kubernetes, as about the indent of a closing bracket.
    if (!(error instanceof YAMLException)) throw error;
    // The other parser would run out of memory before it saw the depth.
    if (error.reason.includes('maxDepth'))
      throw nestedTooDeep(`${file}:${(error.mark?.line ?? 0) + 1}`);
  }
  const values = parseTrees(text, file, dialect, limits).map(({ value }) => value);
  return { documents: withLazyLines(values, () => text, file, dialect), events };
}

/** Aliases need a bound on what they multiply to. Tags, directives and `<<` change the meaning. */
function needsTree(event: Event, text: string): boolean {
  if (event.type === EVENT_ID.POP) return false;
  if (event.type === EVENT_ID.DOCUMENT) return event.directives.length > 0;
  if (event.type === EVENT_ID.ALIAS || event.tagStart >= 0) return true;
  return event.type === EVENT_ID.SCALAR && text.slice(event.valueStart, event.valueEnd) === '<<';
}

/** The one document in `text`; an empty text gives the value `null`. */
export function parseDocument(text: string, file: string, dialect?: Dialect): SourceDocument {
  const documents = parseDocuments(text, file, dialect);
  const [first, second] = documents.filter(({ value }) => value !== null);
  if (second) {
    const cause = 'a second YAML document starts here';
    throw new PkiError('INVALID_SYNTAX', `${second.locate([])}: ${cause}`);
  }
  return first ?? { file, value: null, locate: () => `${file}:1` };
}

/** A document whose value is known, and which is parsed only for an error's line. */
export function documentFromValue(
  value: unknown,
  text: () => string,
  file: string,
): SourceDocument {
  return withLazyLines([value], text, file, 'kubernetes')[0]!;
}

function withLazyLines(
  values: unknown[],
  text: () => string,
  file: string,
  dialect: Dialect,
): SourceDocument[] {
  let located: SourceDocument[] | undefined;
  const findLines = (): SourceDocument[] => {
    // A text that is too large is named without a line.
    const trees = unlessDamaged(() => parseTrees(text(), file, dialect, LINE_LIMITS)) ?? [];
    return values.length === 1 ? trees.filter(({ value }) => value !== null) : trees;
  };
  return values.map((value, index) => ({
    file,
    value,
    locate: (path) => (located ??= findLines())[index]?.locate(path) ?? file,
  }));
}
