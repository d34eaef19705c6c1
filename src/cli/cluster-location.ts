import { LOCATION_KEYS, type ClusterLocation } from '../support/command-line.ts';
import type { Arguments } from './arguments.ts';
import type { Command } from './command.ts';

/**
 * Reads from the arguments where the cluster's files are, so that suggested commands can repeat it.
 */
export function locationFromArguments(
  name: string,
  command: Command,
  { flags, operands }: Arguments,
): ClusterLocation {
  const given: ClusterLocation & { 'state-dir'?: string; 'also-write'?: string[] } = flags;
  const { dir, file, kubeconfig, 'state-dir': stateDir } = given;
  // Other commands take PATHs and --rootfs too, but there they name files to import.
  const takesClusterPaths = Object.entries<readonly string[]>(LOCATION_KEYS).some(
    ([suggested, fields]) => `${suggested} `.startsWith(`${name} `) && fields.includes('paths'),
  );
  if (!takesClusterPaths) return { dir, file, kubeconfig, stateDir };
  const paths = operands.slice(command.operands!.split(' ').length - 1);
  return { dir, paths, rootfs: given.rootfs, kubeconfig, stateDir, alsoWrite: given['also-write'] };
}
