import { PLACE_PARTS, type Place } from '../support/command-line.ts';
import type { Arguments } from './arguments.ts';
import type { Command } from './command.ts';

/**
 * Reads from the arguments where the cluster's files are, so that suggested commands can repeat it.
 */
export function placeGiven(name: string, command: Command, { flags, operands }: Arguments): Place {
  const given: Place & { 'state-dir'?: string } = flags;
  const { dir, file, kubeconfig, 'state-dir': stateDir } = given;
  // Other commands take PATHs and --rootfs too, but there they name files to import.
  const takesClusterPaths = Object.entries<readonly string[]>(PLACE_PARTS).some(
    ([suggested, fields]) => `${suggested} `.startsWith(`${name} `) && fields.includes('paths'),
  );
  if (!takesClusterPaths) return { dir, file, kubeconfig, stateDir };
  const paths = operands.slice(command.operands!.split(' ').length - 1);
  return { dir, paths, rootfs: given.rootfs, kubeconfig, stateDir };
}
