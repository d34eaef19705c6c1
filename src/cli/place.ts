import { PLACE_PARTS, type Place } from '../support/command-line.ts';
import type { Arguments } from './arguments.ts';
import type { Command } from './command.ts';

/** Where a command's arguments point it. */
export function placeGiven(name: string, command: Command, { flags, operands }: Arguments): Place {
  const given: Place & { 'state-dir'?: string } = flags;
  const { dir, file, kubeconfig, 'state-dir': stateDir } = given;
  // Other commands have PATHs and --rootfs too, but for what they import.
  const worksOnTree = Object.entries<readonly string[]>(PLACE_PARTS).some(
    ([suggested, parts]) => `${suggested} `.startsWith(`${name} `) && parts.includes('paths'),
  );
  if (!worksOnTree) return { dir, file, kubeconfig, stateDir };
  const paths = operands.slice(command.operands!.split(' ').length - 1);
  return { dir, paths, rootfs: given.rootfs, kubeconfig, stateDir };
}
