import { loadBuiltInRbac } from './built-in.ts';
import { AUTHENTICATED } from './model.ts';
import { workingCertificates } from '../lifecycle/users/working-certificates.ts';
import { readDraftCertificates } from '../cluster/authorities.ts';
import { type Cluster, profileUserAndGroups } from '../cluster/cluster.ts';
import { wantedBindings } from '../cluster/resources/grants.ts';
import { authorityFiles } from '../cluster/layout.ts';
import type { RuleConfig } from '../cluster/config/schema/access.ts';
import type { IssuedCertificate } from '../store/record.ts';
import { groupBy, unique } from '../support/collections.ts';

/** A role that cluster.yaml, or one of Kubernetes' built-in bindings, gives to someone. */
export interface HeldRole {
  kind: 'Role' | 'ClusterRole';
  name: string;
  /** Absent if the role applies cluster-wide. */
  namespace?: string;
  /** The rules, if the role was made for this holder alone. */
  rules?: RuleConfig[];
  /** The group through which it is held; absent if it is bound to the user's name. */
  group?: string;
}

/** The combined access of all unexpired certificates that were issued to one name. */
export interface LiveAccess {
  groups: string[];
  /** When the last of them expires, in ISO 8601. */
  until: string;
}

/**
 * Returns a function that finds the roles of a user and its groups, by the folder's bindings and
 * the built-in ones.
 */
export function createRoleLookup(cluster: Cluster): (user: string, groups: string[]) => HeldRole[] {
  const index = groupBy(
    wantedBindings(cluster.config),
    ({ subject }) => `${subject.kind} ${subject.name}`,
  );
  const [adminGroup] = profileUserAndGroups(cluster, 'admin').groups;
  const boundTo = (holder: string, group?: string): HeldRole[] =>
    (index.get(holder) ?? []).map(({ role, namespace, rules }) => ({
      ...role,
      namespace,
      rules,
      group,
    }));
  const throughGroup = (group: string): HeldRole[] => [
    ...(group === adminGroup
      ? [{ kind: 'ClusterRole' as const, name: 'cluster-admin', group }]
      : []),
    ...builtInRoles('Group', group),
    ...boundTo(`Group ${group}`, group),
  ];
  return (user, groups) => [
    ...builtInRoles('User', user),
    ...boundTo(`User ${user}`),
    ...unique([...groups, AUTHENTICATED]).flatMap(throughGroup),
  ];
}

/** The roles of a subject's built-in bindings, apart from those that every user has. */
function builtInRoles(kind: 'User' | 'Group', name: string): HeldRole[] {
  // Kubernetes binds only its own names, so the data is not read for others.
  if (!name.startsWith('system:') || name === AUTHENTICATED) return [];
  return [...loadBuiltInRbac().bindings.values()]
    .filter(({ subjects }) => subjects.some((each) => each.kind === kind && each.name === name))
    .map(({ role, namespace }) => ({
      kind: role.namespace ? 'Role' : 'ClusterRole',
      name: role.name,
      namespace: namespace || undefined,
      group: kind === 'Group' ? name : undefined,
    }));
}

/** The certificates of people that still work, by user name. Replaced ones work too. */
export function workingUserCertificates(
  { draft }: Cluster,
  now: Date,
): Map<string, IssuedCertificate[]> {
  const trusted = readDraftCertificates(draft, authorityFiles('cluster').certificate);
  const live = workingCertificates(draft.record(), trusted, now).filter(({ path }) =>
    path?.startsWith('users/'),
  );
  return groupBy(live, ({ user }) => user ?? '');
}

export function summarizeAccess(
  certificates: Pick<IssuedCertificate, 'groups' | 'notAfter'>[],
): LiveAccess | undefined {
  const until = certificates
    .map(({ notAfter }) => notAfter)
    .sort()
    .at(-1);
  if (until === undefined) return undefined;
  return { groups: unique(certificates.flatMap(({ groups }) => groups)), until };
}
