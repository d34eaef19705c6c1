import { openCluster } from '../../cluster/cluster.ts';
import {
  summarizeAccess,
  createRoleLookup,
  workingUserCertificates,
} from '../../access/user-access.ts';
import { type UserSummary, describeUser } from '../../access/describe-user.ts';

export interface UserList {
  users: (UserSummary & { state: 'valid' | 'expired' | 'not-issued' | 'removed' })[];
}

/** Who holds what until when, with the removed users whose certificates still work. */
export function listUsers(options: { dir?: string; now?: Date } = {}): UserList {
  const { now = new Date() } = options;
  const cluster = openCluster(options.dir);
  const findRoles = createRoleLookup(cluster);
  const names = ['admin', 'super-admin', ...cluster.config.users.map(({ name }) => name).sort()];
  const users: UserList['users'] = names.map((name) => {
    const user = describeUser(cluster, name, findRoles);
    if (!user.notAfter) return { ...user, state: 'not-issued' };
    return { ...user, state: new Date(user.notAfter) > now ? 'valid' : 'expired' };
  });
  const current = new Set(users.map(({ user }) => user));
  for (const [user, certificates] of workingUserCertificates(cluster, now)) {
    if (current.has(user)) continue;
    const { groups, until: notAfter } = summarizeAccess(certificates)!;
    const roles = findRoles(user, groups);
    users.push({ name: user, user, groups, notAfter, keepsKey: false, roles, state: 'removed' });
  }
  return { users };
}
