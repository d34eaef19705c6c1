import { listKubeconfigContexts } from '../../../operations/kubeconfig/list.ts';
import { defineCommand } from '../../command.ts';
import { json, verbose } from '../../options/flags.ts';
import { kubeconfig } from '../../options/kubeconfig.ts';
import { showContexts } from '../../views/kubeconfig.ts';

export default defineCommand({
  details:
    'USER and GROUPS are what each credential says of itself; pki whoami checks them. No exec ' +
    'plugin is run.',
  flags: { kubeconfig, verbose: { ...verbose, describe: 'Show servers and files too' }, json },
  examples: [['pki kubeconfig list', 'See who you are in each cluster, and until when']],
  async run(flags, _, terminal) {
    const report = listKubeconfigContexts({ kubeconfig: flags.kubeconfig });
    if (flags.json) terminal.json(report);
    else showContexts(report.contexts, flags.verbose, terminal);
  },
});
