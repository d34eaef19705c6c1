import { authorize, type Decision, grantsFor } from '../access/authorize.ts';
import type { AccessRequest, Grant } from '../access/model.ts';
import {
  resolveNamespace,
  parseAccessRequest,
  type AccessRequestOptions,
  type ScopeOptions,
} from '../access/request.ts';
import { indexGrants } from '../access/subjects.ts';
import { type AskerOptions, type Asker, prepareQuestion } from '../access/asker.ts';

export interface CanIOptions extends AskerOptions, AccessRequestOptions {}
export interface CanIResult extends Asker, Decision {
  request: AccessRequest;
}

export interface ListPermissionsOptions extends AskerOptions, ScopeOptions {}
export interface Permissions extends Asker {
  /** It is `''` for permissions that apply in every namespace. */
  namespace: string;
  /** What is allowed. Each grant includes its rule. */
  grants: Grant[];
  /** Grants that may allow more, but depend on something that was not supplied. */
  gaps: Grant[];
}

/**
 * Whether the API server would authorize a request, from files alone: `yes`, `no`, or `unknown`
 * where that depends on something which was not supplied.
 *
 * @example
 * const { answer } = await canI({ verb: 'get', resource: 'pods', as: 'dodo', policy: ['rbac.json'] });
 */
export async function canI(options: CanIOptions): Promise<CanIResult> {
  const { setting, namespace, identify } = await prepareQuestion(options);
  const { policy, modes } = setting.authorization;
  const request = parseAccessRequest(options, { policy, namespace, warnings: policy.warnings });
  const asker = await identify('path' in request ? request.path : undefined);
  const decision: Decision = asker.identity
    ? authorize(policy, modes, asker.identity, request)
    : { answer: asker.refusal?.status === 'unknown' ? 'unknown' : 'no', grants: [] };
  return { ...decision, request, ...asker };
}

/** Everything that someone may do in a namespace, as `kubectl auth can-i --list` gives it. */
export async function listPermissions(options: ListPermissionsOptions = {}): Promise<Permissions> {
  const { setting, identify, ...context } = await prepareQuestion(options);
  const { policy, modes } = setting.authorization;
  const namespace = resolveNamespace(options, context.namespace);
  const asker = await identify();
  const all = asker.identity
    ? indexGrants(grantsFor(policy, modes, { namespace }))(asker.identity)
    : [];
  const grants = all.filter(({ answer }) => answer === 'yes');
  return { namespace, grants, gaps: all.filter(({ answer }) => answer === 'unknown'), ...asker };
}
