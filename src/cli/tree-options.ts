import type { TreeOptions } from '../operations/change-tree.ts';
import { changeFlags, changeOptions } from './change-options.ts';
import type { FlagValues } from './command.ts';
import { rootfs, stateDir, verbose } from './flags.ts';
import type { Terminal } from './terminal.ts';

/** The flags of every command that changes the files of any cluster. */
export const treeFlags = {
  kubeconfig: {
    value: 'FILE',
    describe: "Also refresh this cluster's entries, and no others, in this kubeconfig",
  },
  rootfs,
  'state-dir': stateDir,
  ...changeFlags,
  verbose,
} as const;

export function treeOptions(
  flags: FlagValues<typeof treeFlags>,
  paths: string[],
  terminal: Terminal,
): TreeOptions {
  const { rootfs, kubeconfig, 'state-dir': stateDir } = flags;
  return { ...changeOptions(flags, terminal), paths, rootfs, kubeconfig, stateDir };
}
