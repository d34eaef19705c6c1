import { whoCan } from '../../operations/who-can.ts';
import {
  requestFlags,
  saveRbacExample,
  apiServerSettingFlags,
  apiServerOptions,
} from '../options/access.ts';
import { defineCommand } from '../command.ts';
import { verbose } from '../options/flags.ts';
import { warnIfUnfinished } from '../unfinished.ts';
import { showWhoCan } from '../views/who-can.ts';

export default defineCommand({
  operands: 'VERB RESOURCE [PATH...]',
  details:
    "RESOURCE is RESOURCE[.GROUP][/NAME], or a /path; PATHs continue --policy. Lists the subjects, then the cluster's unexpired credentials that they cover. No server is contacted.",
  flags: {
    ...requestFlags,
    namespace: { ...requestFlags.namespace, describe: 'The namespace (default: default)' },
    ...apiServerSettingFlags,
    verbose,
  },
  examples: [
    saveRbacExample,
    ['pki who-can get secrets -n prod --policy rbac.json', "Who can read a namespace's Secrets"],
  ],
  async run(flags, [verb, resource, ...morePolicy], terminal) {
    const result = await whoCan({
      verb: verb!,
      resource: resource!,
      subresource: flags.subresource,
      namespace: flags.namespace,
      allNamespaces: flags['all-namespaces'],
      ...apiServerOptions(flags, morePolicy),
    });
    if (result.cluster) warnIfUnfinished(result.cluster, terminal);
    if (flags.json) terminal.json(result);
    else showWhoCan(result, terminal, flags.verbose);
  },
});
