import {
  authorize,
  consultedBuiltInVersion,
  type Decision,
  grantsFor,
  toQuestion,
} from '../access/authorize.ts';
import type { AccessRequest, Grant } from '../access/model.ts';
import {
  resolveNamespace,
  parseAccessRequest,
  type AccessRequestOptions,
  type ScopeOptions,
  splitRequestUrl,
} from '../access/request.ts';
import { describeRule, limitsNamelessVerb } from '../access/rules.ts';
import { indexGrants } from '../access/subjects.ts';
import { type AskerOptions, type Asker, prepareQuestion } from '../access/asker.ts';

export interface CanIOptions extends AskerOptions, AccessRequestOptions {}
export interface CanIResult extends Asker, Decision {
  request: AccessRequest;
  /** The release of Kubernetes whose built-in roles and bindings the answer rests on, if it does. */
  builtInVersion?: string;
}

export interface ListPermissionsOptions extends AskerOptions, ScopeOptions {}
export interface Permissions extends Asker {
  /** It is `''` for permissions that apply in every namespace. */
  namespace: string;
  /** What is allowed. Each grant includes its rule. */
  grants: Grant[];
  /** Grants that may allow more, but depend on something that was not supplied. */
  gaps: Grant[];
  /** The release of Kubernetes whose built-in roles and bindings the answer rests on, if it does. */
  builtInVersion?: string;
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
  const asker = await identify(splitRequestUrl(options.resource)?.path);
  if (!asker.identity) {
    const answer = asker.refusal?.status === 'unknown' ? 'unknown' : 'no';
    return { answer, grants: [], request, ...asker };
  }
  const decision = authorize(policy, modes, asker.identity, request);
  const builtInVersion =
    decision.answer === 'yes'
      ? decision.grants[0]!.builtInVersion
      : consultedBuiltInVersion(policy, modes, toQuestion(request));
  return { ...decision, request, builtInVersion, ...asker };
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
  const gaps = all.filter(({ answer }) => answer === 'unknown');
  for (const { rule } of grants) {
    if (!rule || !limitsNamelessVerb(rule)) continue;
    asker.warnings.push(
      `create and deletecollection requests carry no name, so this rule does not allow them: ${describeRule(rule)}`,
    );
  }
  const builtInVersion = asker.identity && consultedBuiltInVersion(policy, modes, { namespace });
  return { namespace, grants, gaps, builtInVersion, ...asker };
}
