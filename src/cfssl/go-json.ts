import type * as v from 'valibot';
import { isRecord } from '../support/collections.ts';
import type { ErrorCode } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { invalidValueError, type LocatedValue } from '../yaml/validate.ts';
import type { KeyPath } from '../yaml/source.ts';
import type { Warn } from './call.ts';

/** The parts of a schema that say which keys it takes. */
interface SchemaShape {
  type: string;
  pipe?: SchemaShape[];
  wrapped?: SchemaShape;
  item?: SchemaShape;
  entries?: Record<string, SchemaShape>;
}

/** Words in the name of a key that was meant to limit what is issued. */
const RESTRICTION_WORDS =
  /(white|black)_?list|allow|permit|deny|denied|exclu|constrain|path_?len|expir|not_?after|usage|auth_|remote/i;

/**
 * Removes what Go ignores: empty strings, and keys that `schema` does not know. An unknown key gets
 * a warning, or is refused if its name looks like a restriction.
 */
export function dropIgnoredFields(
  source: LocatedValue,
  schema: v.GenericSchema,
  code: ErrorCode,
  warn: Warn,
): LocatedValue {
  const reportUnknownKey = (path: KeyPath, key: string, known: string[]): void => {
    const hint = didYouMean(key, known);
    const guess = key.length > 2 && hint.startsWith('did you mean') ? `; ${hint}` : '';
    if (RESTRICTION_WORDS.test(key + guess))
      throw invalidValueError(
        code,
        source,
        path,
        'unknown key, which reads like a restriction',
        hint,
      );
    warn(invalidValueError(code, source, path, `unknown key, ignored as by cfssl${guess}`).message);
  };
  const prune = (value: unknown, shape: SchemaShape, path: KeyPath): unknown => {
    const { type, item, entries } = unwrapContainer(shape) ?? shape;
    if (item && Array.isArray(value))
      return value.map((each, i) => prune(each, item, [...path, i]));
    if (!entries || !isRecord(value)) return value;
    const known = Object.keys(entries);
    const kept = Object.entries(value).flatMap(([key, inner]) => {
      const isLoose = type === 'loose_object';
      const name = known.find((each) =>
        isLoose ? each === key : each.toLowerCase() === key.toLowerCase(),
      );
      if (name === undefined) {
        if (isLoose) return [[key, inner]];
        if (inner !== null) reportUnknownKey([...path, key], key, known);
        return [];
      }
      const field = entries[name]!;
      if (inner === '' && field.type === 'optional') return [];
      return [[key, prune(inner, field, [...path, key])]];
    });
    return Object.fromEntries(kept);
  };
  return { locate: source.locate, value: prune(source.value, schema, []) };
}

/** The list or the mapping inside any number of `optional`s and pipelines. */
function unwrapContainer(shape: SchemaShape): SchemaShape | undefined {
  if (shape.item ?? shape.entries) return shape;
  return (shape.pipe ?? [shape.wrapped ?? []].flat()).map(unwrapContainer).find(Boolean);
}
