import { flattenKubeconfig } from '../../../operations/kubeconfig/edit.ts';
import { defineCommand } from '../../command.ts';
import { editFlags, editOptions } from '../../options/kubeconfig.ts';
import { showEdit } from '../../views/kubeconfig.ts';

export default defineCommand({
  operands: '[CONTEXT...]',
  details: 'Edits the file in place: every entry, or those of the CONTEXTs.',
  flags: editFlags,
  examples: [['pki kubeconfig flatten', 'Make your kubeconfig one that can be copied alone']],
  async run(flags, contexts, terminal) {
    const report = await flattenKubeconfig({ ...editOptions(flags), contexts });
    showEdit(report, flags, terminal);
  },
});
