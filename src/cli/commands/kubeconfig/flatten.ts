import { flattenKubeconfig } from '../../../operations/kubeconfig/edit.ts';
import { defineCommand } from '../../command.ts';
import { kubeconfigEditFlags, kubeconfigEditOptions } from '../../options/kubeconfig.ts';
import { showKubeconfigEdit } from '../../views/kubeconfig.ts';

export default defineCommand({
  operands: '[CONTEXT...]',
  details: 'Edits the file in place: every entry, or those of the CONTEXTs.',
  flags: kubeconfigEditFlags,
  examples: [['pki kubeconfig flatten', 'Make your kubeconfig one that can be copied alone']],
  async run(flags, contexts, terminal) {
    const report = await flattenKubeconfig({ ...kubeconfigEditOptions(flags), contexts });
    showKubeconfigEdit(report, flags, terminal);
  },
});
