import { addUser } from '../../../operations/user/add.ts';
import { changeFlags, changeOptions } from '../../options/change.ts';
import { defineCommand } from '../../command.ts';
import { showUserAdded } from '../../views/user.ts';

const splitAtCommas = (values: string[]): string[] =>
  values.flatMap((value) => value.split(',').map((word) => word.trim()));

export default defineCommand({
  operands: 'NAME',
  details:
    'Writes users/NAME.conf and the bindings in resources/, and records the user in cluster.yaml. A grant needs --namespace or --cluster-wide.',
  flags: {
    group: { value: 'NAME', repeatable: true, describe: 'A group, written into the certificate' },
    namespace: { value: 'NAME', alias: 'n', repeatable: true, describe: 'Where the roles hold' },
    'cluster-wide': { describe: 'The roles hold in every namespace, and outside them' },
    clusterrole: { value: 'NAME', repeatable: true, describe: 'Bind a ClusterRole, such as view' },
    role: { value: 'NAME', repeatable: true, describe: 'Bind a Role that the namespace has' },
    verb: { value: 'VERBS', repeatable: true, describe: "For a role of the user's own: get,list" },
    resource: {
      value: 'NAMES',
      repeatable: true,
      describe: 'For that role: pods,deployments.apps',
    },
    'resource-name': {
      value: 'NAME',
      repeatable: true,
      describe: 'Limit that role to this object',
    },
    'create-namespace': { describe: 'Let resources/ create the namespace' },
    expiry: { value: 'DURATION', describe: "The lifetime, such as 90d (default: the cluster's)" },
    csr: { value: 'FILE', describe: "Certify this request's key, which stays with its holder" },
    'allow-system': { describe: 'Allow a system: or kubeadm: name or group' },
    'same-person': { describe: 'Allow a name whose earlier certificate still works' },
    ...changeFlags,
  },
  examples: [
    ['pki user add dodo --group dev --namespace dev --clusterrole view', 'May read one namespace'],
    ['pki user add kiwi --cluster-wide --verb get,list --resource pods', 'May list all pods'],
  ],
  async run(flags, [name], terminal) {
    const result = await addUser({
      ...changeOptions(flags, terminal),
      name: name!,
      groups: flags.group,
      namespaces: flags.namespace,
      clusterWide: flags['cluster-wide'],
      clusterRoles: flags.clusterrole,
      roles: flags.role,
      verbs: splitAtCommas(flags.verb),
      resources: splitAtCommas(flags.resource),
      resourceNames: flags['resource-name'],
      createNamespace: flags['create-namespace'],
      expiry: flags.expiry,
      csr: flags.csr,
      samePerson: flags['same-person'],
      allowSystem: flags['allow-system'],
    });
    if (flags.json) terminal.json(result);
    else showUserAdded(result, terminal);
  },
});
