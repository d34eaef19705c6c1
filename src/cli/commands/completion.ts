import { COMPONENTS } from '../../kubernetes/components.ts';
import { PkiError } from '../../support/errors.ts';
import { readText } from '../../support/files.ts';
import { packagePath } from '../../support/package.ts';
import { didYouMean } from '../../support/did-you-mean.ts';
import { type Catalog, defineCommand, type Flag } from '../command.ts';

const SHELLS = ['bash', 'zsh', 'fish'];
const OPERAND_CHOICES: Record<string, readonly string[]> = {
  COMPONENT: COMPONENTS,
  '[SHELL]': SHELLS,
};

export default defineCommand({
  operands: '[SHELL] [WORD...]',
  details: `SHELL is one of ${SHELLS.join(', ')} (default: bash).`,
  flags: {
    after: { describe: 'Instead, list what may follow the WORDs; the scripts call this' },
  },
  examples: [
    ['source <(pki completion bash)', 'Complete commands and flags in this shell'],
    ['source <(pki completion zsh)', 'In zsh'],
    ['pki completion fish | source', 'In fish'],
  ],
  async run(flags, operands, terminal, catalog) {
    if (flags.after) {
      for (const word of await listCompletions(operands, catalog)) terminal.line(word);
      return;
    }
    const [shell = 'bash'] = operands;
    if (!SHELLS.includes(shell)) {
      throw new PkiError('USAGE', `unknown shell "${shell}"`, { hint: didYouMean(shell, SHELLS) });
    }
    terminal.data(readText(packagePath(`templates/completion/pki.${shell}`)));
  },
});

/** Lists what may follow `words`. An empty list makes the shell offer file names. */
async function listCompletions(
  words: string[],
  { commandsIn, loadCommand }: Catalog,
): Promise<string[]> {
  // Bash passes the = of --flag=value as a word of its own.
  const rest = words.filter((word, i) => word !== '=' && !(i === 0 && word === 'help'));
  let name = '';
  while (rest.length > 0 && commandsIn(name).length > 0) {
    const longerName = `${name} ${rest.shift()}`.trim();
    if (!commandsIn(name).includes(longerName)) return [];
    name = longerName;
  }
  const subcommands = commandsIn(name).map((command) => command.split(' ').at(-1)!);
  if (subcommands.length > 0) return subcommands;

  const { flags, operands = '' } = await loadCommand(name);
  const findValueFlag = (word: string | undefined): Flag | undefined =>
    Object.entries(flags).find(
      ([key, { value, alias }]) =>
        value && (word === `--${key}` || (alias && word === `-${alias}`)),
    )?.[1];
  const flagAwaitingValue = findValueFlag(rest.at(-1));
  if (flagAwaitingValue) return [...(flagAwaitingValue.choices ?? [])];
  const hasOperand = rest.some((word, i) => !word.startsWith('-') && !findValueFlag(rest[i - 1]));
  return [
    ...(hasOperand ? [] : operandChoices(operands.split(' ')[0]!)),
    ...[...Object.keys(flags), 'help'].map((flag) => `--${flag}`),
  ];
}

/**
 * Lists an operand's values. A lower-case operand, such as `start|switch`, spells them out itself.
 */
function operandChoices(operand: string): readonly string[] {
  return OPERAND_CHOICES[operand] ?? operand.match(/[a-z]+/g) ?? [];
}
