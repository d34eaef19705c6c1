import type { ChangeOptions } from '../../transaction/change-cluster.ts';
import type { FlagValues } from '../command.ts';
import { alsoWrite, dir, dryRun, json, passphraseFile } from './flags.ts';
import { passphraseReader } from './passphrase.ts';
import type { Terminal } from '../terminal.ts';

/** The flags of every command that reads a cluster folder's keys, and writes files. */
export const folderFlags = {
  dir,
  'passphrase-file': passphraseFile,
  'dry-run': dryRun,
  json,
} as const;

/** The flags of every command that changes a cluster folder. */
export const changeFlags = { ...folderFlags, 'also-write': alsoWrite } as const;

export function changeOptions(
  flags: FlagValues<typeof folderFlags> & { 'also-write'?: string[] },
  terminal: Terminal,
): ChangeOptions {
  return {
    dir: flags.dir,
    alsoWrite: flags['also-write'],
    dryRun: flags['dry-run'],
    passphrase: passphraseReader(flags['passphrase-file'], terminal),
    onProgress: terminal.progress,
  };
}
