import { withSignal } from '../support/abort.ts';
import { PkiError, errorReason } from '../support/errors.ts';
import { readText } from '../support/files.ts';
import { packagePath } from '../support/package.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { withFlags } from '../support/wording.ts';
import { withLocationOptions } from '../transaction/location.ts';
import { parseArguments } from './arguments.ts';
import { commandsIn, loadCommand } from './catalog.ts';
import type { Command, ExitCode } from './command.ts';
import { flagFor } from './flag-names.ts';
import { locationFromArguments } from './cluster-location.ts';
import { type Streams, Terminal } from './terminal.ts';

/** Runs the program on `argv`. Never throws, and never exits. */
export async function run(
  argv: string[],
  streams: Streams,
  signal?: AbortSignal,
): Promise<ExitCode> {
  const terminal = new Terminal(streams);
  try {
    return (
      (await withFlags(flagFor, () => withSignal(signal, () => dispatch(argv, terminal)))) ?? 0
    );
  } catch (error) {
    if (error instanceof PkiError) terminal.error(error.message, error.hint);
    else if (signal?.aborted && error === signal.reason) terminal.error(errorReason(error));
    else terminal.error(errorReason(error), 'this is a bug in pki; PKI_DEBUG=1 shows where');
    if (streams.env.PKI_DEBUG) {
      streams.stderr.write(`${(await import('node:util')).inspect(error)}\n`);
    }
    return 2;
  }
}

async function dispatch(argv: string[], terminal: Terminal): Promise<ExitCode | void> {
  if (argv[0] === '--version' || argv[0] === 'version') {
    const manifest = JSON.parse(readText(packagePath('package.json'))) as { version: string };
    return terminal.line(manifest.version);
  }
  const rest = argv[0] === 'help' ? [...argv.slice(1), '--help'] : [...argv];
  let name = '';
  for (let choices; (choices = commandsIn(name)).length > 0;) {
    const word = rest.shift();
    if (word === undefined || asksForHelp([word])) return showHelp(name, undefined, terminal);
    const longerName = `${name} ${word}`.trim();
    if (!choices.includes(longerName)) {
      const hint = word.startsWith('-')
        ? 'flags go after the command'
        : didYouMean(longerName, choices);
      throw new PkiError('USAGE', `unknown command "${longerName}"`, { hint });
    }
    name = longerName;
  }

  const command = await loadCommand(name);
  if (asksForHelp(command.hasRawArguments ? rest.slice(0, 1) : rest))
    return showHelp(name, command, terminal);
  const catalog = { commandsIn, loadCommand };
  if (command.hasRawArguments) return command.run({}, rest, terminal, catalog);
  const { flags, operands } = parseArguments(name, command, rest);
  const location = locationFromArguments(name, command, { flags, operands });
  return withLocationOptions(location, () => command.run(flags, operands, terminal, catalog));
}

function asksForHelp(words: string[]): boolean {
  // After `--`, every word is an operand.
  const first = words.find((word) => ['--help', '-h', '--'].includes(word));
  return first === '--help' || first === '-h';
}

async function showHelp(
  name: string,
  command: Command | undefined,
  terminal: Terminal,
): Promise<void> {
  const { renderExamples, renderHelp } = await import('./help.ts');
  terminal.data(await renderHelp(name, command, terminal.streams.stdout.columns || undefined));
  if (command) terminal.data(renderExamples(command));
}
