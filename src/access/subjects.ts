import { groupBy } from '../support/collections.ts';
import { parseServiceAccountUser, serviceAccountUser } from '../tokens/service-account.ts';
import {
  ANONYMOUS,
  AUTHENTICATED,
  type Grant,
  type UserInfo,
  type Subject,
  UNAUTHENTICATED,
} from './model.ts';

const NODE_USER = /^system:node:(.+)$/s;

/** Adds the group that the API server gives to everyone whom it has identified. */
export function withAuthenticatedGroup(identity: UserInfo): UserInfo {
  const { username, groups } = identity;
  const hasAuthenticationGroup = groups.includes(AUTHENTICATED) || groups.includes(UNAUTHENTICATED);
  if (username === ANONYMOUS || hasAuthenticationGroup) return identity;
  return { ...identity, groups: [...groups, AUTHENTICATED] };
}

/** Returns text such as `User dodo` or `ServiceAccount ci/deployer`. */
export function describeSubject({ kind, name, namespace, inGroup }: Subject): string {
  const fullName = namespace ? `${namespace}/${name}` : name;
  return `${kind} ${fullName}${inGroup ? ` in group ${inGroup}` : ''}`;
}

/** Returns a function that finds the grants that apply to an identity, in their original order. */
export function indexGrants(grants: Grant[]): (identity: UserInfo) => Grant[] {
  const index = groupBy(grants.keys(), (position) => subjectIndexKey(grants[position]!.subject));
  return (identity) =>
    [...new Set(identityIndexKeys(identity))]
      .flatMap((key) => index.get(key) ?? [])
      .sort((a, b) => a - b)
      .map((position) => grants[position]!)
      .filter(({ subject }) => !subject.inGroup || identity.groups.includes(subject.inGroup));
}

function subjectIndexKey({ kind, name, namespace }: Subject): string {
  if (kind !== 'ServiceAccount') return `${kind} ${name}`;
  return name === '*' ? `Namespace ${namespace}` : `User ${serviceAccountUser(namespace!, name)}`;
}

function identityIndexKeys({ username, groups }: UserInfo): string[] {
  const keys = [`User ${username}`, ...groups.map((group) => `Group ${group}`)];
  const node = NODE_USER.exec(username)?.[1];
  if (node && groups.includes('system:nodes')) keys.push('Node *', `Node ${node}`);
  const account = parseServiceAccountUser(username);
  if (account) keys.push(`Namespace ${account.namespace}`);
  return keys;
}
