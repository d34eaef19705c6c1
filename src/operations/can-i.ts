import { authorize, type Decision, grantsFor } from '../access/authorize.ts';
import { type CredentialOptions, loadCredential } from '../access/credential.ts';
import { impersonated } from '../access/impersonation.ts';
import type { AccessRequest, Grant, Identity } from '../access/model.ts';
import {
  namespaceOf,
  parseRequest,
  type RequestOptions,
  type ScopeOptions,
} from '../access/request.ts';
import { Setting, type SettingOptions } from '../access/setting.ts';
import { indexGrants } from '../access/subjects.ts';
import type { NotAccepted } from '../access/verdict.ts';
import { PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';

/** Whom a question is about: a credential, or a user by name. */
export interface AskerOptions extends CredentialOptions, SettingOptions {
  /** A user, with the groups that `kubectl --as` would add. With a credential, it impersonates them. */
  as?: string;
  asGroups?: string[];
}

interface Asker {
  /** Absent if the request does not get as far as authorization; `refusal` then says why. */
  identity?: Identity;
  refusal?: NotAccepted;
  /** The folder whose API server was asked about, if one was found. */
  cluster?: string;
  warnings: string[];
}

export interface CanIOptions extends AskerOptions, RequestOptions {}
export interface CanIResult extends Asker, Decision {
  request: AccessRequest;
}

export interface ListPermissionsOptions extends AskerOptions, ScopeOptions {}
export interface Permissions extends Asker {
  /** `''` for what holds in every namespace. */
  namespace: string;
  /** Each with its rule. */
  grants: Grant[];
  /** What may allow more, and is not at hand. */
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
  const { setting, namespace, identify } = await prepare(options);
  const { policy, modes } = setting.authorization;
  const request = parseRequest(options, { policy, namespace, warnings: policy.warnings });
  const asker = await identify('path' in request ? request.path : undefined);
  const decision: Decision = asker.identity
    ? authorize(policy, modes, asker.identity, request)
    : { answer: asker.refusal?.status === 'unknown' ? 'unknown' : 'no', grants: [] };
  return { ...decision, request, ...asker };
}

/** Everything that someone may do in a namespace, as `kubectl auth can-i --list` gives it. */
export async function listPermissions(options: ListPermissionsOptions = {}): Promise<Permissions> {
  const { setting, identify, ...context } = await prepare(options);
  const { policy, modes } = setting.authorization;
  const namespace = namespaceOf(options, context.namespace);
  const asker = await identify();
  const all = asker.identity
    ? indexGrants(grantsFor(policy, modes, { namespace }))(asker.identity)
    : [];
  const grants = all.filter(({ answer }) => answer === 'yes');
  return { namespace, grants, gaps: all.filter(({ answer }) => answer === 'unknown'), ...asker };
}

async function prepare(
  options: AskerOptions,
): Promise<{ setting: Setting; namespace?: string; identify: (path?: string) => Promise<Asker> }> {
  const { as: username, asGroups: groups = [] } = options;
  if (username === undefined && groups.length > 0) {
    throw new PkiError('USAGE', `${option('asGroups')} needs ${option('as')}, as in kubectl`, {
      hint: `any name will do: ${option('as')} someone`,
    });
  }
  const asked = username === undefined ? undefined : { username, groups };
  const byNameAlone = asked && !(options.credential ?? options.context) && !options.anonymous;
  const credential = byNameAlone ? {} : loadCredential(options);
  const setting = await Setting.load(options, credential.file);

  const identify = async (path?: string): Promise<Asker> => {
    const { warnings } = setting.authorization.policy;
    const cluster = setting.found?.dir;
    if (byNameAlone) return { identity: impersonated(asked), cluster, warnings };
    const impersonates = asked ?? credential.impersonates;
    const verdict = await setting.identify({ ...credential, impersonates }, path);
    if (verdict.status !== 'accepted') return { refusal: verdict, cluster, warnings };
    const assumed = verdict.assumptions.map((assumption) => `assuming that ${assumption}`);
    return { identity: verdict.identity, cluster, warnings: [...warnings, ...assumed] };
  };
  return { setting, namespace: credential.namespace, identify };
}
