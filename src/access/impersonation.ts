import { accountNamedBy } from '../tokens/service-account.ts';
import type { Decision } from './authorize.ts';
import {
  type AccessRequest,
  ANONYMOUS,
  type Identity,
  SERVICE_ACCOUNTS,
  UNAUTHENTICATED,
} from './model.ts';
import { withAuthenticatedGroup } from './subjects.ts';
import { type Accepted, unknown, type Verdict } from './verdict.ts';

/** Who a request is from when it impersonates `asked`, as `kubectl --as` does. */
export function impersonated(asked: Identity): Identity {
  const account = accountNamedBy(asked.username);
  let { groups } = asked;
  if (account && groups.length === 0)
    groups = [SERVICE_ACCOUNTS, `${SERVICE_ACCOUNTS}:${account.namespace}`];
  if (asked.username === ANONYMOUS && !groups.includes(UNAUTHENTICATED))
    groups = [...groups, UNAUTHENTICATED];
  return withAuthenticatedGroup({ ...asked, groups });
}

/** The caller must be allowed to impersonate each part of the identity. */
export function impersonate(
  caller: Accepted,
  asked: Identity,
  decide: (identity: Identity, request: AccessRequest) => Decision,
): Verdict {
  const account = accountNamedBy(asked.username);
  const group = 'authentication.k8s.io';
  const parts = [
    account
      ? { resource: 'serviceaccounts', ...account }
      : { resource: 'users', name: asked.username },
    ...asked.groups.map((name) => ({ resource: 'groups', name })),
    ...(asked.uid ? [{ group, resource: 'uids', name: asked.uid }] : []),
    ...Object.entries(asked.extra ?? {}).flatMap(([key, values]) =>
      values.map((name) => ({
        group,
        resource: 'userextras',
        subresource: key,
        name,
      })),
    ),
  ];
  const { username } = caller.identity;
  let doubt: Verdict | undefined;
  for (const part of parts) {
    const request = { verb: 'impersonate', group: '', subresource: '', namespace: '', ...part };
    const { answer, grants } = decide(caller.identity, request);
    const action = `impersonate ${part.resource}/${part.name}`;
    if (answer === 'no') return { status: 'forbidden', reason: `${username} may not ${action}` };
    if (answer === 'unknown') {
      doubt ??= unknown(`whether ${username} may ${action}: ${grants[0]!.reason}`, grants[0]!.hint);
    }
  }
  return doubt ?? { ...caller, identity: impersonated(asked), impersonator: username };
}
