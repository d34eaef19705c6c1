import parse from 'yargs-parser';
import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/suggest.ts';
import type { Command, Flag, Flags, FlagValues } from './command.ts';

export interface Arguments {
  flags: FlagValues<Flags>;
  operands: string[];
}

// Names and values stay exactly as typed.
const PARSING = {
  'camel-case-expansion': false,
  'dot-notation': false,
  'parse-numbers': false,
  'parse-positional-numbers': false,
  'boolean-negation': false,
  'strip-aliased': true,
};

/** Reads a command's arguments, refusing any that it would otherwise ignore. */
export function parseArguments(name: string, command: Command, argv: string[]): Arguments {
  const usage = (message: string, hint = `see: pki ${name} --help`): PkiError =>
    new PkiError('USAGE', message, { hint });
  const declared = Object.entries(command.flags);
  const { _: words, ...given } = parse(joinLoneDashes(argv, command.flags), {
    configuration: PARSING,
    string: declared.filter(([, flag]) => flag.value).map(([key]) => key),
    boolean: declared.filter(([, flag]) => !flag.value).map(([key]) => key),
    alias: Object.fromEntries(declared.map(([key, flag]) => [key, flag.alias ? [flag.alias] : []])),
  });

  const unknown = Object.keys(given).find((key) => !Object.hasOwn(command.flags, key));
  if (unknown !== undefined) {
    const dashed = (key: string): string => (key.length === 1 ? `-${key}` : `--${key}`);
    const known = [...Object.keys(command.flags), 'help'].map(dashed);
    throw usage(`unknown flag ${dashed(unknown)}`, didYouMean(dashed(unknown), known));
  }

  const valueOf = (key: string, flag: Flag): unknown => {
    // The parser reads `--dry-run=yes` as false, which would write.
    if (
      !flag.value &&
      argv.some((word) => word.startsWith(`--${key}=`) && !/=(true|false)$/.test(word))
    ) {
      throw usage(`--${key} takes no value`);
    }
    if (!flag.value) return given[key] === true;
    const values = [given[key] ?? []].flat() as string[];
    if (flag.required && values.length === 0) throw usage(`--${key} ${flag.value} is required`);
    if (!flag.repeatable && values.length > 1) throw usage(`--${key} is given more than once`);
    for (const value of values) {
      if (value === '') throw usage(`--${key} needs a value: ${flag.value}`);
      if (flag.choices && !flag.choices.includes(value)) {
        throw usage(`--${key}: unknown value "${value}"`, didYouMean(value, flag.choices));
      }
    }
    return flag.repeatable ? values : values[0];
  };
  const flags = Object.fromEntries(declared.map(([key, flag]) => [key, valueOf(key, flag)]));

  const operands = words.map(String);
  const expected = command.operands?.split(' ') ?? [];
  const missing = expected.filter((word) => !word.startsWith('['))[operands.length];
  if (missing?.includes('|')) throw usage(`give one of: ${missing.replaceAll('|', ', ')}`);
  if (missing) throw usage(`${missing.replace('...', '')} is missing`);
  if (operands.length > expected.length && !command.operands?.includes('...')) {
    throw usage(`unexpected argument "${operands[expected.length]}"`);
  }
  return { flags: flags as FlagValues<Flags>, operands };
}

/** The parser would not take `-`, for standard input or output, as a flag's value. */
function joinLoneDashes(argv: string[], flags: Flags): string[] {
  const takesDash = (i: number): boolean =>
    argv[i + 1] === '-' && argv[i]?.startsWith('--') === true && !!flags[argv[i].slice(2)]?.value;
  return argv.flatMap((word, i) => (takesDash(i) ? `${word}=-` : takesDash(i - 1) ? [] : word));
}
