import { removeKubeconfigContexts } from '../../../operations/kubeconfig/edit.ts';
import { defineCommand } from '../../command.ts';
import { kubeconfigEditFlags, kubeconfigEditOptions } from '../../options/kubeconfig.ts';
import { showKubeconfigEdit } from '../../views/kubeconfig.ts';

export default defineCommand({
  operands: 'CONTEXT...',
  details: 'Their clusters and users go too, unless another context refers to them.',
  flags: kubeconfigEditFlags,
  examples: [['pki kubeconfig remove staging --dry-run', 'See what would go with a context']],
  async run(flags, contexts, terminal) {
    const report = await removeKubeconfigContexts({ ...kubeconfigEditOptions(flags), contexts });
    showKubeconfigEdit(report, flags, terminal);
  },
});
