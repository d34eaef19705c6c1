import { PkiError } from '../../support/errors.ts';
import { readText } from '../../support/files.ts';
import { packagePath } from '../../support/package.ts';
import { didYouMean } from '../../support/suggest.ts';
import { CATALOG, commandsIn, loadCommand } from '../catalog.ts';
import { defineCommand } from '../command.ts';

const SHELLS = ['bash', 'zsh', 'fish'];

export default defineCommand({
  operands: '[SHELL] [WORD...]',
  details: `SHELL is one of ${SHELLS.join(', ')} (default: bash).`,
  flags: {
    after: { describe: 'Instead, list what may follow the WORDs; the scripts call this' },
  },
  examples: [['source <(pki completion bash)', 'Complete commands and flags in this shell']],
  async run(flags, operands, terminal) {
    if (flags.after) {
      for (const word of await candidatesAfter(operands)) terminal.line(word);
      return;
    }
    const [shell = 'bash'] = operands;
    if (!SHELLS.includes(shell)) {
      throw new PkiError('USAGE', `unknown shell "${shell}"`, { hint: didYouMean(shell, SHELLS) });
    }
    terminal.data(readText(packagePath(`templates/completion/pki.${shell}`)));
  },
});

/** Nothing, where the shell should offer file names. */
async function candidatesAfter(words: string[]): Promise<string[]> {
  let name = '';
  for (const word of words) {
    if (commandsIn(name).length === 0) break;
    name = `${name} ${word}`.trim();
    if (!Object.hasOwn(CATALOG, name)) return [];
  }
  const subcommands = commandsIn(name).map((command) => command.split(' ').at(-1)!);
  if (subcommands.length > 0) return subcommands;
  const { flags } = await loadCommand(name);
  const pending = flags[words.at(-1)!.replace(/^--/, '')];
  if (pending?.value) return [...(pending.choices ?? [])];
  return [...Object.keys(flags), 'help'].map((flag) => `--${flag}`);
}
