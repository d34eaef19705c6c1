import type { Argv } from 'yargs';
import yargs from 'yargs/yargs';
import { CATALOG, commandsIn } from './catalog.ts';
import type { Command, Flag } from './command.ts';

const EXIT_CODES = "Exit codes: 0 fine; 1 the check's answer is no; 2 could not run.";

/** Help for one command, or for the group of commands `name` (`''` for the whole program). */
export async function renderHelp(
  name: string,
  command: Command | undefined,
  columns: number = 80,
): Promise<string> {
  const page = yargs([]).scriptName('').locale('en').version(false).help(false);
  page.wrap(Math.min(columns, 100));
  if (command) describeCommand(page, name, command);
  else describeGroup(page, name);
  return `${(await page.getHelp()).replace(/ +$/gm, '')}\n`;
}

function describeCommand(page: Argv, name: string, command: Command): void {
  const usage = ['Usage: pki', name, command.operands, '[flags]'].filter(Boolean).join(' ');
  page.usage([usage, `${CATALOG[name]}.`, command.details].filter(Boolean).join('\n\n'));
  page.updateStrings({ 'Options:': 'Flags:' });
  for (const [key, flag] of Object.entries(command.flags)) {
    page.option(flag.value ? `${key} ${flag.value}` : key, {
      alias: flag.alias,
      describe: describeFlag(flag),
    });
  }
  page.epilogue(EXIT_CODES);
}

export function describeFlag({ describe, choices, repeatable, required }: Flag): string {
  const notes = [choices?.join(', '), repeatable && 'repeatable', required && 'required'].filter(
    Boolean,
  );
  return notes.length > 0 ? `${describe} (${notes.join('; ')})` : describe;
}

function describeGroup(page: Argv, group: string): void {
  const prefix = group ? `pki ${group}` : 'pki';
  const summary = CATALOG[group] ?? "Make and maintain a Kubernetes cluster's credentials";
  page.usage(`Usage: ${prefix} COMMAND [flags]\n\n${summary}.`);
  for (const name of commandsIn(group)) page.command(name.split(' ').at(-1)!, CATALOG[name]!);
  const start = group ? '' : 'Start with: pki init\nVersion: pki --version\n';
  page.epilogue(`${start}Flags and examples: ${prefix} COMMAND --help\n${EXIT_CODES}`);
}

/** Examples are not wrapped with the rest of the help, since a wrapped command cannot be pasted. */
export function renderExamples(command: Command): string {
  const examples = command.examples.map(([line, purpose]) => `  # ${purpose}\n  ${line}\n`);
  return `\nExamples:\n${examples.join('\n')}`;
}
