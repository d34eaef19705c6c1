import { listBootstrapTokens } from '../../../../operations/token/bootstrap-list.ts';
import { defineCommand } from '../../../command.ts';
import { dir, json } from '../../../options/flags.ts';
import { warnIfUnfinished } from '../../../unfinished.ts';
import { showBootstrapTokens, showReport } from '../../../views/tokens.ts';

export default defineCommand({
  operands: '[PATH...]',
  details:
    'PATH is a manifest of Secrets, a folder of them, or - for standard input (default: tokens/ ' +
    "in the cluster folder). The tokens' secret halves are not shown.",
  flags: { dir, json },
  examples: [
    ['pki token bootstrap list', 'List the tokens created in the cluster folder'],
    [
      'kubectl get secrets -n kube-system -o json | pki token bootstrap list -',
      'List those in the cluster',
    ],
  ],
  async run(flags, paths, terminal) {
    if (paths.length === 0) warnIfUnfinished(flags.dir, terminal);
    const report = await listBootstrapTokens({ dir: flags.dir, paths });
    showReport(report, flags, terminal, () => showBootstrapTokens(report.tokens, terminal));
  },
});
