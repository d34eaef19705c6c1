import { removeKubeconfigContexts } from '../../../operations/kubeconfig/edit.ts';
import { defineCommand } from '../../command.ts';
import { editFlags, editOptions } from '../../options/kubeconfig.ts';
import { showEdit } from '../../views/kubeconfig.ts';

export default defineCommand({
  operands: 'CONTEXT...',
  details: 'Their clusters and users go too, unless another context refers to them.',
  flags: editFlags,
  examples: [['pki kubeconfig remove staging --dry-run', 'See what would go with a context']],
  async run(flags, contexts, terminal) {
    const report = await removeKubeconfigContexts({ ...editOptions(flags), contexts });
    showEdit(report, flags, terminal);
  },
});
