import { renameKubeconfigEntry } from '../../../operations/kubeconfig/edit.ts';
import { defineCommand } from '../../command.ts';
import { kubeconfigEditFlags, kubeconfigEditOptions } from '../../options/kubeconfig.ts';
import { showKubeconfigEdit } from '../../views/kubeconfig.ts';

export default defineCommand({
  operands: 'OLD NEW',
  details: 'Every reference to the entry follows.',
  flags: {
    kind: {
      value: 'KIND',
      choices: ['context', 'cluster', 'user'],
      describe: 'What to rename (default: context)',
    },
    ...kubeconfigEditFlags,
  },
  examples: [
    ['pki kubeconfig rename kubernetes-admin@kubernetes prod', 'Rename a context'],
    ['pki kubeconfig rename kubernetes prod --kind cluster', 'Rename a cluster'],
  ],
  async run(flags, [from, to], terminal) {
    const report = await renameKubeconfigEntry({
      ...kubeconfigEditOptions(flags),
      from: from!,
      to: to!,
      kind: flags.kind,
    });
    showKubeconfigEdit(report, flags, terminal);
  },
});
