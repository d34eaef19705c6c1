import parse from 'yargs-parser';
import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import type { Command, Flag, Flags, FlagValues } from './command.ts';

export interface Arguments {
  flags: FlagValues<Flags>;
  operands: string[];
}

// Names and values stay exactly as typed.
const PARSER_SETTINGS = {
  'camel-case-expansion': false,
  'dot-notation': false,
  'parse-numbers': false,
  'parse-positional-numbers': false,
  'boolean-negation': false,
  'strip-aliased': true,
};

/** Reads a command's arguments, refusing any that it would otherwise ignore. */
export function parseArguments(name: string, command: Command, argv: string[]): Arguments {
  const usageError = (message: string, hint = `see: pki ${name} --help`): PkiError =>
    new PkiError('USAGE', message, { hint });
  const declared = Object.entries(command.flags);
  const { _: words, ...given } = parse(joinDashValues(argv, command.flags), {
    configuration: PARSER_SETTINGS,
    string: declared.filter(([, flag]) => flag.value).map(([key]) => key),
    boolean: declared.filter(([, flag]) => !flag.value).map(([key]) => key),
    alias: Object.fromEntries(declared.map(([key, flag]) => [key, flag.alias ? [flag.alias] : []])),
  });

  const unknown = Object.keys(given).find((key) => !Object.hasOwn(command.flags, key));
  if (unknown !== undefined) {
    const withDashes = (key: string): string => (key.length === 1 ? `-${key}` : `--${key}`);
    const known = [...Object.keys(command.flags), 'help'].map(withDashes);
    throw usageError(`unknown flag ${withDashes(unknown)}`, didYouMean(withDashes(unknown), known));
  }

  const readFlag = (key: string, flag: Flag): unknown => {
    // The parser reads `--dry-run=yes` as false, which would write.
    const hasNonBooleanValue = (word: string): boolean =>
      word.startsWith(`--${key}=`) && !/=(true|false)$/.test(word);
    if (!flag.value && argv.some(hasNonBooleanValue)) throw usageError(`--${key} takes no value`);
    if (!flag.value) return given[key] === true;
    const values = [given[key] ?? []].flat() as string[];
    if (flag.required && values.length === 0)
      throw usageError(`--${key} ${flag.value} is required`);
    if (!flag.repeatable && values.length > 1) throw usageError(`--${key} is given more than once`);
    for (const value of values) {
      if (value === '') throw usageError(`--${key} needs a value: ${flag.value}`);
      if (flag.choices && !flag.choices.includes(value)) {
        throw usageError(`--${key}: unknown value "${value}"`, didYouMean(value, flag.choices));
      }
    }
    return flag.repeatable ? values : values[0];
  };
  const flags = Object.fromEntries(declared.map(([key, flag]) => [key, readFlag(key, flag)]));

  const operands = words.map(String);
  const expected = command.operands?.split(' ') ?? [];
  const missing = expected.filter((word) => !word.startsWith('['))[operands.length];
  if (missing?.includes('|')) throw usageError(`give one of: ${missing.replaceAll('|', ', ')}`);
  if (missing) throw usageError(`${missing.replace('...', '')} is missing`);
  if (operands.length > expected.length && !command.operands?.includes('...')) {
    throw usageError(`unexpected argument "${operands[expected.length]}"`);
  }
  return { flags: flags as FlagValues<Flags>, operands };
}

/** Turns `--out -` into `--out=-`, because the parser does not take a lone `-` as a value. */
function joinDashValues(argv: string[], flags: Flags): string[] {
  const takesDash = (i: number): boolean =>
    argv[i + 1] === '-' && argv[i]?.startsWith('--') === true && !!flags[argv[i].slice(2)]?.value;
  return argv.flatMap((word, i) => {
    if (takesDash(i)) return `${word}=-`;
    return takesDash(i - 1) ? [] : word;
  });
}
