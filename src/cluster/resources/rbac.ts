import { groupBy } from '../../support/collections.ts';
import { fillTemplate } from '../../yaml/template.ts';
import type { ClusterConfig } from '../config/config.ts';
import { type Binding, bindingsOf } from './grants.ts';
import { fileStem } from '../layout.ts';
import type { RuleConfig } from '../config/schema/access.ts';
import type { Manifest } from '../wanted/wanted-file.ts';

export const subject = (kind: 'User' | 'Group', name: string): object => ({
  apiGroup: 'rbac.authorization.k8s.io',
  kind,
  name,
});

/** One file for the roles, one for each user with a grant, and one for all other bindings. */
export function rbacResources(config: ClusterConfig): Manifest[] {
  const users = new Set(config.users.map(({ name }) => name));
  const byFile = groupBy(bindingsOf(config), ({ holder }) =>
    holder.kind === 'User' && users.has(holder.name)
      ? `user-${fileStem(holder.name)}.yaml`
      : 'bindings.yaml',
  );
  return [
    [
      'roles.yaml',
      config.roles.flatMap(({ name, namespace, rules }) => role(name, namespace, rules)),
    ],
    ...Array.from(byFile, ([name, bindings]): Manifest => [name, bindings.flatMap(objectsOf)]),
  ];
}

function role(name: string, namespace: string | undefined, rules: RuleConfig[]): unknown[] {
  const kind = namespace ? 'Role' : 'ClusterRole';
  return fillTemplate('resources/role.yaml', { kind, name, namespace, rules });
}

function objectsOf({ name, namespace, holder, role: boundRole, rules }: Binding): unknown[] {
  const binding = fillTemplate('resources/binding.yaml', {
    kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
    name,
    namespace,
    roleKind: boundRole.kind,
    roleName: boundRole.name,
    subject: holder.kind === 'ServiceAccount' ? holder : subject(holder.kind, holder.name),
  });
  return [...(rules ? role(name, namespace, rules) : []), ...binding];
}
