import { option } from '../support/wording.ts';
import { abacGrants } from './abac.ts';
import { neededBuiltInVersion, supplyRbacHint } from './built-in.ts';
import {
  type AccessRequest,
  AUTHENTICATED,
  type Grant,
  type UserInfo,
  MASTERS,
  type Question,
  UNAUTHENTICATED,
} from './model.ts';
import { nodeGrants } from './node-authorizer.ts';
import { hasRbac, type AccessPolicy } from './policy.ts';
import { rbacGrants } from './rbac.ts';
import { ALLOW_ALL_RULES } from './rules.ts';
import { indexGrants } from './subjects.ts';

export const AUTHORIZATION_MODES = [
  'Node',
  'RBAC',
  'ABAC',
  'Webhook',
  'AlwaysAllow',
  'AlwaysDeny',
] as const;
export type AuthorizationMode = (typeof AUTHORIZATION_MODES)[number];

export interface Decision {
  answer: 'yes' | 'no' | 'unknown';
  /** For `yes`, the deciding grant. For `unknown`, every grant that might allow the request. */
  grants: Grant[];
}

export function toQuestion(request: AccessRequest): Question {
  return { namespace: 'path' in request ? '' : request.namespace, request };
}

const grantToGroups = (names: string[], grant: Omit<Grant, 'subject'>): Grant[] =>
  names.map((name) => ({ ...grant, subject: { kind: 'Group', name } }));

// Every user is in one of these two groups.
const EVERYONE = [AUTHENTICATED, UNAUTHENTICATED];

function grantEverything(groups: string[], reason: string, { request }: Question): Grant[] {
  if (request) return grantToGroups(groups, { answer: 'yes', reason });
  return ALLOW_ALL_RULES.flatMap((rule) => grantToGroups(groups, { answer: 'yes', reason, rule }));
}

const AUTHORIZERS: Record<
  AuthorizationMode,
  (policy: AccessPolicy, question: Question) => Grant[]
> = {
  Node: (policy, question) => nodeGrants(policy.pods, question),
  RBAC: (policy, question) => [
    ...rbacGrants(policy, question),
    ...grantToGroups(hasRbac(policy) ? [] : EVERYONE, {
      answer: 'unknown',
      reason: "no role or binding was supplied, so the cluster's own are not known",
      hint: supplyRbacHint(),
    }),
  ],
  ABAC: (policy, question) =>
    policy.abac
      ? abacGrants(policy.abac, question)
      : grantToGroups(EVERYONE, {
          answer: 'unknown',
          reason: 'the ABAC policy file was not supplied',
          hint: `give ${option('policy')} the file named by the API server's --authorization-policy-file`,
        }),
  Webhook: () =>
    grantToGroups(EVERYONE, {
      answer: 'unknown',
      reason: 'the authorization webhook decides',
      hint: `ask the cluster (kubectl auth can-i), or leave Webhook out of ${option('authorizationMode')}`,
    }),
  AlwaysAllow: (_, question) => grantEverything(EVERYONE, 'the mode AlwaysAllow', question),
  // Despite its name, this mode gives no opinion, so a later mode can still allow the request.
  AlwaysDeny: () => [],
};

/** Every grant for the question, in the order in which the API server would check them. */
export function grantsFor(
  policy: AccessPolicy,
  modes: AuthorizationMode[],
  question: Question,
): Grant[] {
  const masters = grantEverything([MASTERS], 'the API server itself, before any policy', question);
  const chain = modes.flatMap((mode, position) => {
    const grants = AUTHORIZERS[mode](policy, question);
    if (!modes.slice(0, position).includes('Webhook')) return grants;
    return grants.map((grant): Grant => {
      if (grant.answer === 'unknown') return grant;
      return { ...grant, answer: 'unknown', reason: `${grant.reason}, unless the webhook denies` };
    });
  });
  return [...masters, ...chain];
}

/** The release of Kubernetes whose built-in roles and bindings `grantsFor` uses, if it uses any. */
export function consultedBuiltInVersion(
  policy: AccessPolicy,
  modes: AuthorizationMode[],
  { namespace }: Question,
): string | undefined {
  return modes.includes('RBAC') ? neededBuiltInVersion(policy, namespace) : undefined;
}

/** Returns a function that decides one request for any number of identities. */
export function createDecider(grants: Grant[]): (identity: UserInfo) => Decision {
  const findGrants = indexGrants(grants);
  return (identity) => {
    const matching = findGrants(identity);
    const allowing = matching.find(({ answer }) => answer === 'yes');
    if (allowing) return { answer: 'yes', grants: [allowing] };
    return { answer: matching.length > 0 ? 'unknown' : 'no', grants: matching };
  };
}

export function authorize(
  policy: AccessPolicy,
  modes: AuthorizationMode[],
  identity: UserInfo,
  request: AccessRequest,
): Decision {
  return createDecider(grantsFor(policy, modes, toQuestion(request)))(identity);
}
