import type { ChangeOptions } from '../../transaction/change-cluster.ts';
import type { FlagValues } from '../command.ts';
import { dir, dryRun, json, passphraseFile } from './flags.ts';
import { passphraseReader } from './passphrase.ts';
import type { Terminal } from '../terminal.ts';

/** The flags of every command that changes a cluster folder. */
export const changeFlags = {
  dir,
  'passphrase-file': passphraseFile,
  'dry-run': dryRun,
  json,
} as const;

export function changeOptions(
  flags: FlagValues<typeof changeFlags>,
  terminal: Terminal,
): ChangeOptions {
  return {
    dir: flags.dir,
    dryRun: flags['dry-run'],
    passphrase: passphraseReader(flags['passphrase-file'], terminal),
    onProgress: terminal.progress,
  };
}
