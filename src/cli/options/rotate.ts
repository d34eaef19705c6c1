import type { RotationKind } from '../../lifecycle/rotate/state.ts';
import {
  lastRotationRollout,
  type RotateOptions,
  type RotateResult,
} from '../../operations/rotate.ts';
import type { ExitCode, FlagValues } from '../command.ts';
import type { Terminal } from '../terminal.ts';
import { treeFlags, treeOptions } from './tree.ts';
import { showSavedRollout, showStage } from '../views/rotate.ts';

/** The flags of both rotations. */
export const rotateFlags = {
  live: { describe: 'First check that the running servers took the stage before' },
  server: {
    value: 'URL',
    repeatable: true,
    describe: 'An API server for --live to check (default: those that the files name)',
  },
  force: { describe: 'Go on although something would be cut off or missed' },
  ...treeFlags,
} as const;

export function rotateOptions(
  flags: FlagValues<typeof rotateFlags>,
  paths: string[],
  terminal: Terminal,
): RotateOptions {
  const { live, force, server: servers } = flags;
  return { ...treeOptions(flags, paths, terminal), live, force, servers };
}

export function reportStage(
  result: RotateResult,
  flags: FlagValues<typeof rotateFlags>,
  terminal: Terminal,
): ExitCode {
  if (flags.json) terminal.json(result);
  else showStage(result, terminal, flags.verbose);
  return result.refused ? 1 : 0;
}

/** Runs `rotate ca show` or `rotate sa show`, which change nothing. */
export async function reportSavedRollout(
  kind: RotationKind,
  flags: FlagValues<typeof rotateFlags>,
  paths: string[],
  terminal: Terminal,
): Promise<void> {
  const saved = await lastRotationRollout(kind, treeOptions(flags, paths, terminal));
  if (flags.json) terminal.json(saved);
  else showSavedRollout(saved, terminal, flags.verbose);
}
