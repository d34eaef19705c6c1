import type { RenewedCertificate } from '../../lifecycle/reissue/reissue.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { currentLocation } from '../../support/wording.ts';
import { type TreeOptions } from '../../transaction/change-tree.ts';
import { changeFlags, changeOptions } from './change.ts';
import type { FlagValues } from '../command.ts';
import { rootfs, stateDir, verbose } from './flags.ts';
import type { Terminal } from '../terminal.ts';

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

/**
 * Warns if kubectl's kubeconfig holds a replaced certificate. That file is changed only on request.
 */
export async function warnAboutStaleKubeconfigs(
  renewed: RenewedCertificate[],
  options: TreeOptions,
  terminal: Terminal,
): Promise<void> {
  if (renewed.length === 0 || options.dryRun) return;
  const { staleKubeconfigs } = await import('../../lifecycle/renew/own-kubeconfigs.ts');
  for (const kubeconfig of await staleKubeconfigs(renewed))
    terminal.warn(
      `${kubeconfig} has an old copy; refresh that entry alone: ${pkiCommand({ ...currentLocation(), kubeconfig }, 'renew')}`,
    );
}
