import { parseServiceAccountUser } from '../tokens/service-account.ts';
import type { Decision } from './authorize.ts';
import {
  type AccessRequest,
  ANONYMOUS,
  type UserInfo,
  SERVICE_ACCOUNTS,
  UNAUTHENTICATED,
} from './model.ts';
import { withAuthenticatedGroup } from './subjects.ts';
import { type Accepted, unknown, type Verdict } from './verdict.ts';

/** The identity that a request gets when it impersonates `target`, as `kubectl --as` does. */
export function impersonatedIdentity(target: UserInfo): UserInfo {
  const account = parseServiceAccountUser(target.username);
  let { groups } = target;
  if (account && groups.length === 0)
    groups = [SERVICE_ACCOUNTS, `${SERVICE_ACCOUNTS}:${account.namespace}`];
  if (target.username === ANONYMOUS && !groups.includes(UNAUTHENTICATED))
    groups = [...groups, UNAUTHENTICATED];
  return withAuthenticatedGroup({ ...target, groups });
}

/** The caller must be allowed to impersonate each part of the identity. */
export function impersonate(
  caller: Accepted,
  target: UserInfo,
  decide: (identity: UserInfo, request: AccessRequest) => Decision,
): Verdict {
  const account = parseServiceAccountUser(target.username);
  const group = 'authentication.k8s.io';
  const attributes = [
    account
      ? { resource: 'serviceaccounts', ...account }
      : { resource: 'users', name: target.username },
    ...target.groups.map((name) => ({ resource: 'groups', name })),
    ...(target.uid ? [{ group, resource: 'uids', name: target.uid }] : []),
    ...Object.entries(target.extra ?? {}).flatMap(([key, values]) =>
      values.map((name) => ({
        group,
        resource: 'userextras',
        subresource: key,
        name,
      })),
    ),
  ];
  const { username } = caller.identity;
  let undecided: Verdict | undefined;
  for (const attribute of attributes) {
    const request = {
      verb: 'impersonate',
      group: '',
      subresource: '',
      namespace: '',
      ...attribute,
    };
    const { answer, grants } = decide(caller.identity, request);
    const action = `impersonate ${attribute.resource}/${attribute.name}`;
    if (answer === 'no') return { status: 'forbidden', reason: `${username} may not ${action}` };
    if (answer === 'unknown') {
      undecided ??= unknown(
        `whether ${username} may ${action}: ${grants[0]!.reason}`,
        grants[0]!.hint,
      );
    }
  }
  return undecided ?? { ...caller, identity: impersonatedIdentity(target), impersonator: username };
}
