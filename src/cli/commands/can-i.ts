import { canI, listPermissions } from '../../operations/can-i.ts';
import { PkiError } from '../../support/errors.ts';
import {
  anonymous,
  context,
  requestFlags,
  saveRbacExample,
  apiServerSettingFlags,
  apiServerOptions,
} from '../options/access.ts';
import { defineCommand } from '../command.ts';
import { warnIfUnfinished } from '../unfinished.ts';
import { showCanI, showPermissions } from '../views/access.ts';

export default defineCommand({
  operands: '[VERB] [RESOURCE] [PATH...]',
  details:
    'RESOURCE is RESOURCE[.GROUP][/NAME], or a /path; PATHs continue --policy. Prints yes (exit 0), no (exit 1) or, where the answer depends on something that was not supplied, unknown (exit 2). No server is contacted.',
  flags: {
    credential: {
      value: 'FILE',
      alias: 'kubeconfig',
      describe:
        'A kubeconfig, a certificate or a token (default: the kubeconfig that kubectl would use)',
    },
    context,
    anonymous,
    as: { value: 'USER', describe: 'Ask about this user; with --credential, by impersonation' },
    'as-group': { value: 'GROUP', repeatable: true, describe: 'A group of that user' },
    ...requestFlags,
    list: { describe: 'List everything that is allowed, in place of VERB and RESOURCE' },
    quiet: { alias: 'q', describe: 'Give the answer by the exit code alone' },
    ...apiServerSettingFlags,
  },
  examples: [
    [
      'pki can-i delete nodes --credential cluster/users/super-admin.conf',
      'Ask about a credential',
    ],
    saveRbacExample,
    [
      'pki can-i get deployments.apps -n dev --as dodo --policy rbac.json',
      "Ask about a user, given the cluster's RBAC",
    ],
    ['pki can-i --list -n dev --as dodo --policy rbac.json', 'List what a user may do'],
  ],
  async run(flags, operands, terminal) {
    const options = {
      credential: flags.credential,
      context: flags.context,
      anonymous: flags.anonymous,
      as: flags.as,
      asGroups: flags['as-group'],
      namespace: flags.namespace,
      allNamespaces: flags['all-namespaces'],
      ...apiServerOptions(flags, flags.list ? operands : operands.slice(2)),
    };
    if (flags.list) {
      if (flags.quiet || flags.subresource) {
        throw new PkiError('USAGE', '--list takes neither --quiet nor --subresource');
      }
      const permissions = await listPermissions(options);
      if (permissions.cluster) warnIfUnfinished(permissions.cluster, terminal);
      if (flags.json) terminal.json(permissions);
      else showPermissions(permissions, terminal);
      if (permissions.refusal) return permissions.refusal.status === 'unknown' ? 2 : 1;
      return 0;
    }

    const [verb, resource] = operands;
    if (!verb || !resource) {
      throw new PkiError('USAGE', 'give VERB and RESOURCE, or --list', {
        hint: 'such as: pki can-i get pods',
      });
    }
    const result = await canI({ ...options, verb, resource, subresource: flags.subresource });
    if (result.cluster) warnIfUnfinished(result.cluster, terminal);
    if (flags.json) terminal.json(result);
    else if (!flags.quiet) showCanI(result, terminal);
    return ({ yes: 0, no: 1, unknown: 2 } as const)[result.answer];
  },
});
