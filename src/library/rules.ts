import { types } from 'node:util';
import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';

/** Checks at run time that a value is a `T`, for callers whom no compiler has checked. */
export interface OptionRule<T, IsRequired extends boolean = false> {
  /** `optionPath`, such as `nodes[0].name`, is for errors. It is empty for the options object. */
  check(value: unknown, optionPath: string): void;
  isRequired: IsRequired;
  /** Never set. It makes the compiler refuse a rule for a wider or a narrower type. */
  exactly?: (value: T) => T;
}

type Writable<T> = T extends readonly (infer Item)[] ? Item[] : T;

/** A rule for each of the options in `O`. The compiler refuses a table that lacks one. */
export type OptionRules<O> = {
  [Name in keyof O]-?: OptionRule<
    Writable<NonNullable<O[Name]>>,
    undefined extends O[Name] ? false : true
  >;
};

/** `Table`, if it has a rule for each of the options in `O` and for no other. */
export type ExactOptionRules<O, Table> = Table &
  OptionRules<O> &
  Record<Exclude<keyof Table, keyof O>, never>;

/** The rule's error names the type of a wrong value, never the value, which may be a secret. */
function typeRule<T>(expected: string, accepts: (value: unknown) => boolean): OptionRule<T> {
  return {
    isRequired: false,
    check(value, optionPath) {
      if (accepts(value)) return;
      const message = `${optionPath || 'the options'} must be ${expected}, not ${describeKind(value)}`;
      throw new PkiError('USAGE', message);
    },
  };
}

/** Such as `String`, `Array` or `Promise`. */
const className = (value: unknown): string =>
  Object.prototype.toString.call(value).slice('[object '.length, -1);

function describeKind(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (types.isDate(value) && Number.isNaN(+value)) return 'an invalid date';
  const kind = typeof value === 'object' ? className(value).toLowerCase() : typeof value;
  return `${/^[aeio]/.test(kind) ? 'an' : 'a'} ${kind}`;
}

const anyArray = typeRule<unknown[]>('an array', Array.isArray);
const anyObject = typeRule<object>('an object', (value) => className(value) === 'Object');

export const string = typeRule<string>('a string', (value) => typeof value === 'string');
export const strings = arrayOf(string);
export const boolean = typeRule<boolean>('true or false', (value) => typeof value === 'boolean');
export const date = typeRule<Date>(
  'a Date',
  (value) => types.isDate(value) && !Number.isNaN(+value),
);
export const signal = typeRule<AbortSignal>(
  'an AbortSignal',
  (value) => value instanceof AbortSignal,
);

export function callback<T>(): OptionRule<T> {
  return typeRule('a function', (value) => typeof value === 'function');
}

export function stringOrCallback<T>(): OptionRule<T> {
  return typeRule('a string or a function', (value) =>
    ['string', 'function'].includes(typeof value),
  );
}

export function requiredOption<T>(rule: OptionRule<T>): OptionRule<T, true> {
  return { ...rule, isRequired: true };
}

export function oneOf<T extends string>(choices: readonly T[]): OptionRule<T> {
  return {
    isRequired: false,
    check(value, optionPath) {
      string.check(value, optionPath);
      if (choices.includes(value as T)) return;
      throw new PkiError('USAGE', `${optionPath}: unknown value "${value}"`, {
        hint: didYouMean(value as string, choices),
      });
    },
  };
}

export function arrayOf<T>(item: OptionRule<T>): OptionRule<T[]> {
  return {
    isRequired: false,
    check(value, optionPath) {
      anyArray.check(value, optionPath);
      for (const [i, each] of (value as unknown[]).entries())
        item.check(each, `${optionPath}[${i}]`);
    },
  };
}

/** Accepts an object of strings with any keys, such as environment variables. */
export function stringRecord<T extends Record<string, string | undefined>>(): OptionRule<T> {
  return {
    isRequired: false,
    check(value, optionPath) {
      anyObject.check(value, optionPath);
      for (const [name, each] of Object.entries(value as object)) {
        if (each !== undefined) string.check(each, `${optionPath}.${name}`);
      }
    },
  };
}

/** An object with these options and no others. An option that is `undefined` counts as left out. */
export function object<O>(rules: OptionRules<O>): OptionRule<O> {
  const known = new Map<string, Pick<OptionRule<unknown, boolean>, 'check' | 'isRequired'>>(
    Object.entries(rules),
  );
  return {
    isRequired: false,
    check(value, optionPath) {
      anyObject.check(value, optionPath);
      const given = value as Record<string, unknown>;
      const childPath = (name: string): string => (optionPath ? `${optionPath}.${name}` : name);
      for (const name in given) {
        if (known.has(name) || given[name] === undefined) continue;
        throw new PkiError('USAGE', `unknown option "${childPath(name)}"`, {
          hint: didYouMean(name, [...known.keys()]),
        });
      }
      for (const [name, rule] of known) {
        if (given[name] !== undefined) rule.check(given[name], childPath(name));
        else if (rule.isRequired) throw new PkiError('USAGE', `${childPath(name)} is required`);
      }
    },
  };
}
