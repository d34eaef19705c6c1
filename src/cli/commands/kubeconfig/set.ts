import { setKubeconfigContext } from '../../../operations/kubeconfig/edit.ts';
import { defineCommand } from '../../command.ts';
import { kubeconfigEditFlags, kubeconfigEditOptions } from '../../options/kubeconfig.ts';
import { showKubeconfigEdit } from '../../views/kubeconfig.ts';

export default defineCommand({
  operands: '[CONTEXT]',
  details: 'CONTEXT is by default the current one.',
  flags: {
    namespace: { value: 'NAME', alias: 'n', describe: 'The default namespace' },
    server: { value: 'URL', describe: "The address of the context's cluster" },
    ...kubeconfigEditFlags,
  },
  examples: [
    ['pki kubeconfig set --namespace dev', 'Work in the namespace dev'],
    ['pki kubeconfig set prod --server https://10.0.1.10:6443', 'Follow a new address'],
  ],
  async run(flags, [context], terminal) {
    const report = await setKubeconfigContext({
      ...kubeconfigEditOptions(flags),
      context,
      namespace: flags.namespace,
      server: flags.server,
    });
    showKubeconfigEdit(report, flags, terminal);
  },
});
