import * as v from 'valibot';
import { isRecord } from '../support/collections.ts';
import { type ErrorCode, PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import type { KeyPath, SourceDocument } from './source.ts';

/** Data with a way to say where each part of it came from. */
export type LocatedValue = Pick<SourceDocument, 'value' | 'locate'>;

/** The document's value as `schema` reads it, or one error with the file, the line and the cause. */
export function validate<S extends v.GenericSchema>(
  schema: S,
  source: LocatedValue,
  code: ErrorCode,
): v.InferOutput<S> {
  const result = v.safeParse(schema, source.value, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const path = (issue.path ?? []).map(({ key }) => key as string | number);
  const [cause, hint] = explain(issue);
  throw invalidValueError(code, source, path, cause, hint);
}

/** The error for a value at `path` that is wrong. */
export function invalidValueError(
  code: ErrorCode,
  source: LocatedValue,
  path: KeyPath,
  cause: string,
  hint?: string,
): PkiError {
  const name = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('');
  const parts = [source.locate(path), name.replace(/^\./, ''), cause];
  return new PkiError(code, parts.filter(Boolean).join(': '), { hint });
}

/** A mapping that takes these keys alone, and suggests the nearest for any other. */
export function mapping<const E extends v.ObjectEntries>(
  entries: E,
): v.StrictObjectSchema<E, v.ErrorMessage<v.StrictObjectIssue>> {
  const known = Object.keys(entries);
  return v.strictObject(entries, (issue) => {
    const step = issue.path?.[0];
    if (!step || !isRecord(step.input)) return '';
    // A misspelt key also shows as a missing one, and the spelling is the cause.
    const unknownKey = Object.keys(step.input).find((key) => !known.includes(key));
    if (unknownKey === undefined) return 'is required';
    Object.assign(step, { key: unknownKey });
    return `unknown key\n${didYouMean(unknownKey, known)}`;
  });
}

/** A pipeline step that reads a string with `parse`, whose `PkiError` gains the value's place. */
export function parsedBy<T>(parse: (text: string) => T): v.RawTransformAction<string, T> {
  return v.rawTransform(({ dataset, addIssue, NEVER }) => {
    try {
      return parse(dataset.value);
    } catch (error) {
      if (!(error instanceof PkiError)) throw error;
      addIssue({ message: [error.message.replaceAll('\n', ' '), error.hint ?? ''].join('\n') });
      return NEVER;
    }
  });
}

const TYPE_WORDS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
};

/**
 * Our own messages hold the hint on their second line. Values are not quoted, since some are
 * secret.
 */
function explain(issue: v.BaseIssue<unknown>): [cause: string, hint?: string] {
  if (issue.type === 'picklist' && typeof issue.input === 'string') {
    const choices = [...(issue.expected ?? '').matchAll(/"([^"]*)"/g)].map((match) => match[1]!);
    return [`unknown value "${issue.input}"`, didYouMean(issue.input, choices)];
  }
  if (issue.message !== '' && !issue.message.startsWith('Invalid ')) {
    const [cause, hint] = issue.message.split('\n');
    return [cause!, hint || undefined];
  }
  if (issue.input === undefined) return ['is required'];
  if (issue.kind !== 'schema') return [`must be ${issue.expected ?? `a valid ${issue.type}`}`];
  const expected = TYPE_WORDS[issue.type.replace(/^(strict|loose)_|^record$/, '') || 'object'];
  const type = Array.isArray(issue.input) ? 'array' : typeof issue.input;
  const found = issue.input === null ? 'empty' : TYPE_WORDS[type];
  const quote = issue.type === 'string' && (type === 'number' || type === 'boolean');
  return [
    `must be ${expected ?? issue.expected}, but is ${found}`,
    quote ? 'put the value in quotes' : undefined,
  ];
}
