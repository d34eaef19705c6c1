import { whoami } from '../../operations/whoami.ts';
import { PkiError } from '../../support/errors.ts';
import { anonymous, context, apiServerSettingFlags, apiServerOptions } from '../options/access.ts';
import { defineCommand } from '../command.ts';
import { kubeconfig } from '../options/kubeconfig.ts';
import { warnIfUnfinished } from '../unfinished.ts';
import { showWhoami } from '../views/access.ts';

export default defineCommand({
  operands: '[CREDENTIAL]',
  details:
    "CREDENTIAL is a file, or - for standard input, with a kubeconfig, a certificate, a token or an exec plugin's output; by default, the kubeconfig that kubectl would use. No server is contacted. Exits 1 if the API server would refuse it, and 2 if the files cannot tell.",
  flags: { kubeconfig, context, anonymous, ...apiServerSettingFlags },
  examples: [
    ['pki whoami cluster/users/admin.conf', 'Who the administrator is to the API server'],
    ['pki whoami --anonymous', 'What becomes of a request with no credential'],
  ],
  async run(flags, [credential = flags.kubeconfig], terminal) {
    if (flags.kubeconfig && credential !== flags.kubeconfig) {
      throw new PkiError('USAGE', 'give either CREDENTIAL or --kubeconfig');
    }
    const result = await whoami({
      credential,
      context: flags.context,
      anonymous: flags.anonymous,
      ...apiServerOptions(flags),
    });
    if (result.cluster) warnIfUnfinished(result.cluster, terminal);
    if (flags.json) terminal.json(result);
    else showWhoami(result, terminal);
    return ({ accepted: 0, unauthorized: 1, forbidden: 1, unknown: 2 } as const)[result.status];
  },
});
