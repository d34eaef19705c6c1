import { createHash } from 'node:crypto';
import { parseServiceAccountUser } from '../../tokens/service-account.ts';
import type { ClusterConfig } from '../config/config.ts';
import type { UserConfig } from '../config/schema.ts';
import type { GrantConfig, RuleConfig } from '../config/schema/access.ts';

export interface RbacSubject {
  kind: 'User' | 'Group' | 'ServiceAccount';
  name: string;
  namespace?: string;
}

/** Gives one role to one subject, in a namespace or else cluster-wide. */
export interface WantedBinding {
  name: string;
  namespace: string | undefined;
  subject: RbacSubject;
  role: { kind: 'Role' | 'ClusterRole'; name: string };
  /** The rules of a role made for this subject alone. That role has the binding's name. */
  rules: RuleConfig[] | undefined;
}

/** Every binding that cluster.yaml asks for, once each. */
export function wantedBindings({ users, bindings }: ClusterConfig): WantedBinding[] {
  const found = new Map<string, WantedBinding>();
  const add = (holder: RbacSubject, grant: GrantConfig): void => {
    const binding = createBinding(holder, grant);
    const id = `${binding.namespace ?? ''}/${binding.name}`;
    const known = found.get(id);
    if (known) known.rules?.push(...binding.rules!);
    else found.set(id, binding);
  };
  for (const user of users) {
    for (const grant of [...user.grants, ...user.impersonate.flatMap(impersonationGrants)]) {
      add({ kind: 'User', name: user.name }, grant);
    }
  }
  for (const grant of bindings) {
    for (const name of grant.users) add({ kind: 'User', name }, grant);
    for (const name of grant.groups) add({ kind: 'Group', name }, grant);
    for (const account of grant.serviceAccounts) add({ kind: 'ServiceAccount', ...account }, grant);
  }
  return [...found.values()];
}

const readableNamePart = (name: string): string =>
  name
    .toLowerCase()
    .replace(/[^a-z0-9.]+/g, '-')
    .slice(0, 40);

/**
 * Kubernetes cannot change a binding's role, so the role is part of the binding's name. The rules
 * are not, so that `kubectl apply` can narrow them in place. The digest separates similar names.
 */
function createBinding(
  subject: RbacSubject,
  { role, clusterRole, rules, namespace }: GrantConfig,
): WantedBinding {
  const kind = clusterRole || !namespace ? 'ClusterRole' : 'Role';
  const roleName = role ?? clusterRole;
  const identity = JSON.stringify([subject.kind, subject.namespace, subject.name, kind, roleName]);
  const digest = createHash('sha256').update(identity).digest('hex').slice(0, 16);
  const name = `pki:${readableNamePart(subject.name)}:${readableNamePart(roleName ?? 'rules')}:${digest}`;
  return {
    name,
    namespace,
    subject,
    role: { kind, name: roleName ?? name },
    rules: rules && [...rules],
  };
}

function impersonationGrants({ user, groups }: UserConfig['impersonate'][number]): GrantConfig[] {
  const allow = (resource: string, resourceNames: string[], namespace?: string): GrantConfig => ({
    namespace,
    rules: [{ apiGroups: [''], verbs: ['impersonate'], resources: [resource], resourceNames }],
  });
  const account = parseServiceAccountUser(user);
  return [
    account ? allow('serviceaccounts', [account.name], account.namespace) : allow('users', [user]),
    // A rule with no names would cover every group.
    ...(groups.length > 0 ? [allow('groups', groups)] : []),
  ];
}
