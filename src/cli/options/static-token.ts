import type { StaticTokenOptions } from '../../operations/token/static.ts';
import { changeFlags, changeOptions } from './change.ts';
import type { Flag, FlagValues } from '../command.ts';
import { stateDir } from './flags.ts';
import type { Terminal } from '../terminal.ts';

export const tokenFileFlag = {
  value: 'FILE',
  describe: "A token.csv to use instead of the cluster folder's",
} as const satisfies Flag;

/** The flags of every command that edits token.csv. */
export const staticTokenFlags = {
  file: tokenFileFlag,
  'state-dir': {
    ...stateDir,
    describe: 'Where the lock and history of --file live (default: beside it)',
  },
  ...changeFlags,
} as const;

export function staticTokenOptions(
  flags: FlagValues<typeof staticTokenFlags>,
  terminal: Terminal,
): StaticTokenOptions {
  return { ...changeOptions(flags, terminal), file: flags.file, stateDir: flags['state-dir'] };
}
