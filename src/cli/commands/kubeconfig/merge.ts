import { mergeKubeconfigs } from '../../../operations/kubeconfig/edit.ts';
import { defineCommand } from '../../command.ts';
import { kubeconfigEditFlags, kubeconfigEditOptions } from '../../options/kubeconfig.ts';
import { showKubeconfigEdit } from '../../views/kubeconfig.ts';

export default defineCommand({
  operands: 'FILE...',
  details:
    'Equal entries fold. One whose name is taken by a different entry gets a number, and its ' +
    'references follow. Nothing in the target is replaced. A FILE of - is standard input.',
  flags: kubeconfigEditFlags,
  examples: [
    ['pki kubeconfig merge cluster/users/admin.conf', 'Add a cluster to ~/.kube/config'],
    [
      'pki kubeconfig merge cluster/users/*admin.conf --kubeconfig both.conf',
      'Make one file of two',
    ],
  ],
  async run(flags, files, terminal) {
    const report = await mergeKubeconfigs({ ...kubeconfigEditOptions(flags), files });
    showKubeconfigEdit(report, flags, terminal);
  },
});
