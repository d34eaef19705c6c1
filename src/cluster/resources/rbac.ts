import { groupBy } from '../../support/collections.ts';
import { fillTemplate } from '../../yaml/template.ts';
import type { ClusterConfig } from '../config/config.ts';
import { type WantedBinding, wantedBindings } from './grants.ts';
import { fileStem } from '../layout.ts';
import type { RuleConfig } from '../config/schema/access.ts';
import type { ResourceFile } from '../wanted/wanted-file.ts';

export const rbacSubject = (kind: 'User' | 'Group', name: string): object => ({
  apiGroup: 'rbac.authorization.k8s.io',
  kind,
  name,
});

export const ROLES_FILE = 'roles.yaml';
export const BINDINGS_FILE = 'bindings.yaml';
export const userBindingsFile = (name: string): string => `user-${fileStem(name)}.yaml`;

/** One file for the roles, one for each user with a grant, and one for all other bindings. */
export function rbacResources(config: ClusterConfig): ResourceFile[] {
  const users = new Set(config.users.map(({ name }) => name));
  const byFile = groupBy(wantedBindings(config), ({ subject }) =>
    subject.kind === 'User' && users.has(subject.name)
      ? userBindingsFile(subject.name)
      : BINDINGS_FILE,
  );
  return [
    [
      ROLES_FILE,
      config.roles.flatMap(({ name, namespace, rules }) => roleObjects(name, namespace, rules)),
    ],
    ...Array.from(byFile, ([name, bindings]): ResourceFile => [
      name,
      bindings.flatMap(bindingObjects),
    ]),
  ];
}

function roleObjects(name: string, namespace: string | undefined, rules: RuleConfig[]): unknown[] {
  const kind = namespace ? 'Role' : 'ClusterRole';
  return fillTemplate('resources/role.yaml', { kind, name, namespace, rules });
}

function bindingObjects({
  name,
  namespace,
  subject,
  role: boundRole,
  rules,
}: WantedBinding): unknown[] {
  const binding = fillTemplate('resources/binding.yaml', {
    kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
    name,
    namespace,
    roleKind: boundRole.kind,
    roleName: boundRole.name,
    subject: subject.kind === 'ServiceAccount' ? subject : rbacSubject(subject.kind, subject.name),
  });
  return [...(rules ? roleObjects(name, namespace, rules) : []), ...binding];
}
