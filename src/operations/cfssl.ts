import { parseGoArguments } from '../cfssl/arguments.ts';
import { type CfsslCommand, COMMANDS, UNSUPPORTED_COMMANDS } from '../cfssl/commands.ts';
import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import type { Passphrase } from '../x509/key-files.ts';
import type { Abortable } from '../support/abort.ts';

export interface CfsslOptions extends Abortable {
  /** cfssl's arguments, such as `['gencert', '-initca', 'ca-csr.json']`. */
  args: readonly string[];
  /** For `env:NAME` and `CFSSL_CA_PK_PASSWORD`. Default: this process's. */
  env?: Record<string, string | undefined>;
  /** Opens an encrypted key, unless `CFSSL_CA_PK_PASSWORD` is set. */
  passphrase?: Passphrase;
  now?: Date;
}

export interface CfsslResult {
  /** What cfssl prints on standard output. It may hold a private key. */
  output: string;
  /** Where the result differs from cfssl's, or from what the input seems to ask. */
  warnings: string[];
}

const SERVER_FLAGS = ['remote', 'authkey', 'mutual-tls-cert', 'mutual-tls-key', 'tls-remote-ca'];
const DATABASE_FLAGS = ['db-config', 'serial', 'aki'];
const FLAGS = {
  switches: ['initca', 'renewca', 'h', 'help'],
  values: [
    ...'ca ca-key config profile hostname cn csr cert key domain label loglevel'.split(' '),
    ...SERVER_FLAGS,
    ...DATABASE_FLAGS,
  ],
};
/** cfssl's levels run from 0, debug, to 5, fatal. */
const WARNING_LEVEL = 2;

/** Runs one of cfssl's commands. Writes no file: pass the output to {@link cfssljson}. */
export async function cfssl(options: CfsslOptions): Promise<CfsslResult> {
  const { args, env = process.env, passphrase, now = new Date() } = options;
  // Check this before parsing, because an unsupported command has flags that the parser rejects.
  refuseUnsupportedCommand(args[0]);
  const { flags, operands: words, repeated } = parseGoArguments(args, FLAGS);
  const [name, ...operands] = words;
  const wantsHelp = flags.has('h') || flags.has('help');
  if (name === undefined && wantsHelp) return usage(Object.keys(COMMANDS));
  const command = findCommand(name);
  if (wantsHelp) return usage([name!]);

  const warnings = repeated.map((flag) => `-${flag} is given more than once; the last one counts`);
  const acceptedFlags = new Set(['-loglevel', ...command.forms.join(' ').split(/[ [\]]/)]);
  for (const flag of flags.keys()) {
    refuseUnsupportedFlag(flag);
    if (acceptedFlags.has(`-${flag}`)) continue;
    warnings.push(`-${flag} has no effect on ${name}`);
    flags.delete(flag);
  }
  const warn = (message: string): void => void warnings.push(message);
  const output = await command.run({ flags, operands, env, passphrase, now, warn });
  return { output, warnings: Number(flags.get('loglevel')) > WARNING_LEVEL ? [] : warnings };
}

function refuseUnsupportedCommand(name: string = ''): void {
  if (!Object.hasOwn(UNSUPPORTED_COMMANDS, name)) return;
  const message = `cfssl ${name} is left out: pki has no network services, database or bundler`;
  throw new PkiError('UNSUPPORTED', message, { hint: UNSUPPORTED_COMMANDS[name] });
}

function refuseUnsupportedFlag(flag: string): void {
  if (SERVER_FLAGS.includes(flag)) {
    throw new PkiError('UNSUPPORTED', `-${flag} is left out, with cfssl's network services`, {
      hint: 'sign locally, with -ca and -ca-key',
    });
  }
  if (DATABASE_FLAGS.includes(flag)) {
    throw new PkiError('UNSUPPORTED', `-${flag} is left out, with cfssl's certificate database`);
  }
}

function findCommand(name: string | undefined): CfsslCommand {
  refuseUnsupportedCommand(name);
  if (name !== undefined && Object.hasOwn(COMMANDS, name)) return COMMANDS[name]!;
  const message = name === undefined ? 'no cfssl command is given' : `unknown command "${name}"`;
  throw new PkiError('USAGE', message, { hint: didYouMean(name ?? '', Object.keys(COMMANDS)) });
}

function usage(names: string[]): CfsslResult {
  const lines = names.flatMap((name) =>
    COMMANDS[name]!.forms.map((form) => `  cfssl ${name} ${form}`.trimEnd()),
  );
  const wrapped = lines.map((line) => line.replace(/^(?=.{81})(.{1,78}) (?=\[)/, '$1\n      '));
  return {
    output: `Usage (a FILE of - is standard input):\n${wrapped.join('\n')}\n`,
    warnings: [],
  };
}
