import { type Cluster, openCluster } from '../../cluster/cluster.ts';
import { userFile } from '../../cluster/layout.ts';
import { readPlace } from '../../lifecycle/apply/places.ts';
import { summarizeCertificate } from '../../x509/certificate.ts';
import { accessOf, type HeldRole, heldRoles, liveCertificates } from '../../access/user-access.ts';

export interface UserSummary {
  /** As `pki user` knows it. For the built-in users, not the name that Kubernetes sees. */
  name: string;
  /** As the certificate has them. */
  user: string;
  groups: string[];
  /** When the certificate ends, in ISO 8601; absent if `apply` has yet to make it. */
  notAfter?: string;
  /** Relative to the cluster folder. */
  kubeconfig?: string;
  /** The user keeps the key, so the kubeconfig has none. */
  keepsKey: boolean;
  roles: HeldRole[];
}

export interface UserList {
  users: (UserSummary & { state: 'valid' | 'expired' | 'not-issued' | 'removed' })[];
}

/** Who holds what until when, with the removed users whose certificates still work. */
export function listUsers(options: { dir?: string; now?: Date } = {}): UserList {
  const { now = new Date() } = options;
  const cluster = openCluster(options.dir);
  const rolesOf = heldRoles(cluster);
  const names = ['admin', 'super-admin', ...cluster.config.users.map(({ name }) => name).sort()];
  const users: UserList['users'] = names.map((name) => {
    const user = describeUser(cluster, name, rolesOf);
    if (!user.notAfter) return { ...user, state: 'not-issued' };
    return { ...user, state: new Date(user.notAfter) > now ? 'valid' : 'expired' };
  });
  const current = new Set(users.map(({ user }) => user));
  for (const [user, certificates] of liveCertificates(cluster, now)) {
    if (current.has(user)) continue;
    const { groups, until: notAfter } = accessOf(certificates)!;
    const roles = rolesOf(user, groups);
    users.push({ name: user, user, groups, notAfter, keepsKey: false, roles, state: 'removed' });
  }
  return { users };
}

export function describeUser(
  cluster: Cluster,
  name: string,
  rolesOf: ReturnType<typeof heldRoles>,
): UserSummary {
  const path = userFile(name);
  const { parsed, key } = readPlace(cluster, { kind: 'kubeconfig', path, userName: name });
  if (!parsed) return { name, user: name, groups: [], keepsKey: false, roles: rolesOf(name, []) };
  const { user = name, groups, notAfter } = summarizeCertificate(parsed);
  const roles = rolesOf(user, groups);
  return { name, user, groups, notAfter, kubeconfig: path, keepsKey: !key, roles };
}
