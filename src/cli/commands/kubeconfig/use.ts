import { useKubeconfigContext } from '../../../operations/kubeconfig/edit.ts';
import { defineCommand } from '../../command.ts';
import { editFlags, editOptions } from '../../options/kubeconfig.ts';
import { showEdit } from '../../views/kubeconfig.ts';

export default defineCommand({
  operands: 'CONTEXT',
  flags: editFlags,
  examples: [['pki kubeconfig use kubernetes-admin@prod', 'Point kubectl at prod']],
  async run(flags, [context], terminal) {
    const report = await useKubeconfigContext({ ...editOptions(flags), context: context! });
    showEdit(report, flags, terminal);
  },
});
