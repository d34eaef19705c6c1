import type { KubeconfigEditOptions } from '../../transaction/change-kubeconfig.ts';
import type { Flag, Flags, FlagValues } from '../command.ts';
import { dryRun, json, stateDir } from './flags.ts';

export const kubeconfig = {
  value: 'FILE',
  describe: 'The kubeconfig (default: those in $KUBECONFIG, else ~/.kube/config)',
} as const satisfies Flag;

/** The flags of every command that edits a kubeconfig. */
export const kubeconfigEditFlags = {
  kubeconfig,
  'state-dir': { ...stateDir, describe: 'Where the history lives (default: .pki beside the file)' },
  'dry-run': dryRun,
  json,
} as const satisfies Flags;

export function kubeconfigEditOptions(
  flags: FlagValues<typeof kubeconfigEditFlags>,
): KubeconfigEditOptions {
  return { kubeconfig: flags.kubeconfig, stateDir: flags['state-dir'], dryRun: flags['dry-run'] };
}
