import { useKubeconfigContext } from '../../../operations/kubeconfig/edit.ts';
import { defineCommand } from '../../command.ts';
import { kubeconfigEditFlags, kubeconfigEditOptions } from '../../options/kubeconfig.ts';
import { showKubeconfigEdit } from '../../views/kubeconfig.ts';

export default defineCommand({
  operands: 'CONTEXT',
  flags: kubeconfigEditFlags,
  examples: [['pki kubeconfig use kubernetes-admin@prod', 'Point kubectl at prod']],
  async run(flags, [context], terminal) {
    const report = await useKubeconfigContext({
      ...kubeconfigEditOptions(flags),
      context: context!,
    });
    showKubeconfigEdit(report, flags, terminal);
  },
});
