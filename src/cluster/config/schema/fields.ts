import * as v from 'valibot';
import { isRecord } from '../../../support/collections.ts';
import { parseDuration, parseLifetime } from '../../../support/duration.ts';
import { parsedBy } from '../../../yaml/validate.ts';
import { parseSan } from '../../../x509/san.ts';
import { parseGroupName, parseHttpsUrl, parseLabel, parseObjectName } from '../values.ts';

// The parts from which the sections of cluster.yaml are built.

type Schema<T> = v.GenericSchema<unknown, T>;

/** A key's description goes into the JSON Schema. */
export const required = <T>(description: string, schema: Schema<T>): Schema<T> =>
  v.pipe(schema, v.description(description));

export const optional = <T>(description: string, schema: Schema<T>): Schema<T | undefined> =>
  v.pipe(
    v.nullish(schema),
    v.description(description),
    v.transform((value) => value ?? undefined),
  );

export const withDefault = <T>(description: string, schema: Schema<T>, byDefault: {}): Schema<T> =>
  v.pipe(v.nullish(schema, byDefault), v.description(description));

/** A union that picks its branch by the value's type, so that errors are those of that branch. */
export function either<A, B>(
  isFirst: (value: unknown) => boolean,
  first: Schema<A>,
  second: Schema<B>,
): Schema<A | B> {
  const branch = v.lazy((value): Schema<A | B> => (isFirst(value) ? first : second));
  return Object.assign(branch as Schema<A | B>, { type: 'union', options: [first, second] });
}

export const isText = (value: unknown): boolean => typeof value === 'string';

/** A list. A single value is accepted as a list of one. */
export function list<T>(item: Schema<T>): Schema<T[]> {
  const single = v.pipe(
    item,
    v.transform((value) => [value]),
  );
  return either(Array.isArray, v.array(item), single);
}

export const nonEmptyList = <T>(item: Schema<T>): Schema<T[]> =>
  v.pipe(list(item), v.nonEmpty('is empty'));

/** A list in which no two items have the same key. */
export function uniqueList<T>(item: Schema<T>, getKey: (item: T) => string): Schema<T[]> {
  const refuseRepeats = v.rawCheck<T[]>(({ dataset, addIssue }) => {
    if (dataset.issues || !dataset.typed) return;
    const seen = new Set<string>();
    const { value: input } = dataset;
    const key = input.findIndex((value) => {
      const isRepeat = seen.has(getKey(value));
      seen.add(getKey(value));
      return isRepeat;
    });
    if (key < 0) return;
    addIssue({
      message: `"${getKey(input[key]!)}" is listed twice`,
      path: [{ type: 'array', origin: 'value', input, key, value: input[key] }],
    });
  });
  return v.pipe(list(item), refuseRepeats);
}

/** One of `options`, in any letter case. */
export function choice<const T extends string>(options: readonly T[]): Schema<T> {
  const spellings = new Map<string, string>(options.map((name) => [name.toLowerCase(), name]));
  return v.pipe(
    v.string(),
    v.metadata({ enum: options }),
    v.transform((typed) => spellings.get(typed.toLowerCase()) ?? typed),
    v.picklist(options),
  );
}

export const parsed = <T>(parse: (text: string) => T): Schema<T> =>
  v.pipe(v.string(), parsedBy(parse));

export const text = parsed(parseGroupName);
export const label = parsed(parseLabel);
export const objectName = parsed(parseObjectName);
export const lifetime = parsed(parseLifetime);
export const duration = parsed(parseDuration);
export const url = parsed(parseHttpsUrl);
export const hosts = list(parsed((host) => parseSan(host).value));
export const urlPath = v.pipe(v.string(), v.startsWith('/', 'must start with "/"'));

export const wholeNumber = (minimum: number, maximum: number = 2 ** 31 - 1): Schema<number> =>
  v.pipe(v.number(), v.integer('must be a whole number'), v.minValue(minimum), v.maxValue(maximum));

/** A mapping that goes to Kubernetes as it is. */
export const anyMapping: Schema<Record<string, unknown>> = either(
  isRecord,
  v.record(v.string(), v.unknown()),
  v.never('must be a mapping'),
);

export const certificateAuthorityField = (byDefault: 'cluster' | 'system'): Schema<string> =>
  withDefault(
    "Who signed its certificate: cluster, system (the host's roots), or a PEM file's path.",
    text,
    byDefault,
  );

/** The settings that every webhook of the API server has. */
export const webhookEntries: Record<'url' | 'certificateAuthority', Schema<string>> = {
  url: required('Where the API server sends its reviews.', url),
  certificateAuthority: certificateAuthorityField('cluster'),
};
