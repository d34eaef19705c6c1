import { unescape } from 'node:querystring';
import { parseApiPath } from '../kubernetes/api-paths.ts';
import {
  builtInResources,
  qualifiedResourceNames,
  isMistypedGroup,
  RESOURCE_VERBS,
  splitResource,
} from '../kubernetes/api-resources.ts';
import { unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { option } from '../support/wording.ts';
import type { AccessRequest, ResourceRequest } from './model.ts';
import type { AccessPolicy } from './policy.ts';
import { NAMELESS_VERBS } from './rules.ts';

/** Where a question applies, in the terms of `kubectl auth can-i`. */
export interface ScopeOptions {
  /** Default: the kubeconfig context's, else `default`; none for a cluster-wide resource. */
  namespace?: string;
  allNamespaces?: boolean;
}

/** An action, in the terms of `kubectl auth can-i`. */
export interface AccessRequestOptions extends ScopeOptions {
  verb: string;
  /** `RESOURCE[.GROUP][/NAME]`, or a path such as `/healthz` or `/api/v1/secrets`. */
  resource: string;
  subresource?: string;
}

const PATH_VERBS = ['get', 'post', 'put', 'patch', 'delete', 'head', 'options'];
const SUBRESOURCES = [
  'log',
  'exec',
  'attach',
  'portforward',
  'eviction',
  'status',
  'scale',
  'proxy',
];

export function resolveNamespace(options: ScopeOptions, fallback: string = 'default'): string {
  if (options.allNamespaces && options.namespace !== undefined) {
    throw new PkiError('USAGE', `give either ${option('namespace')} or ${option('allNamespaces')}`);
  }
  return options.allNamespaces ? '' : (options.namespace ?? fallback);
}

/**
 * Builds the request that the API server would authorize, and adds likely mistakes to `warnings`.
 */
export function parseAccessRequest(
  options: AccessRequestOptions,
  context: { policy: AccessPolicy; namespace?: string; warnings: string[] },
): AccessRequest {
  const { verb, subresource = '' } = options;
  const { policy, warnings } = context;
  if (options.resource.startsWith('/')) return parsePathRequest(options, warnings);
  checkVerb(verb, RESOURCE_VERBS, warnings);

  const [, typed, name = ''] = /^([^./][^/]*)(?:\/(.+))?$/s.exec(options.resource) ?? [];
  if (!typed || typed.includes(',')) {
    throw new PkiError('USAGE', `"${options.resource}" is not RESOURCE[.GROUP][/NAME] or a /path`);
  }
  const { group, resource, namespaced } = resolveResource(typed, policy, warnings);
  if (SUBRESOURCES.includes(name) && !subresource) {
    warnings.push(
      `"${name}" is taken as an object's name; did you mean ${option('subresource')} ${name}?`,
    );
  }

  const namespace = resolveNamespace(options, context.namespace);
  const request = withoutUnsentName(
    { verb, group, resource, subresource, name, namespace },
    warnings,
  );
  // A RoleBinding that binds a ClusterRole is checked in its own namespace.
  const isBoundInNamespace = verb === 'bind' && resource === 'clusterroles' && options.namespace;
  if (namespaced !== false || isBoundInNamespace) return request;

  // For the API server, a Namespace object is inside the namespace of the same name.
  const actual = resource === 'namespaces' && verb !== 'list' ? request.name : '';
  if (options.namespace !== undefined && namespace !== actual)
    warnings.push(`${resource} are not namespaced, so ${option('namespace')} has no effect`);
  return { ...request, namespace: actual };
}

/** The decoded path and the query of `resource`, if it is a path. */
export function splitRequestUrl(
  resource: string,
): { path: string; query: URLSearchParams } | undefined {
  const [, path, query] = /^(\/[^?]*)(.*)$/s.exec(resource) ?? [];
  return path ? { path: unescape(path), query: new URLSearchParams(query) } : undefined;
}

function parsePathRequest(options: AccessRequestOptions, warnings: string[]): AccessRequest {
  const { verb } = options;
  if (options.subresource) throw new PkiError('USAGE', `a path has no ${option('subresource')}`);
  const { path, query } = splitRequestUrl(options.resource)!;
  const request = parseApiPath(verb, path, query);
  checkVerb(verb, request ? unique([...PATH_VERBS, ...RESOURCE_VERBS]) : PATH_VERBS, warnings);
  if (!request) return { verb, path };
  if (resolveNamespace(options, request.namespace) !== request.namespace) {
    const given = option(options.allNamespaces ? 'allNamespaces' : 'namespace');
    warnings.push(`the path says which namespace is meant, so ${given} has no effect`);
  }
  return withoutUnsentName(request, warnings);
}

function checkVerb(verb: string, verbs: string[], warnings: string[]): void {
  if (verb !== '*' && !verbs.includes(verb))
    warnings.push(`"${verb}" is not one of Kubernetes' verbs; ${didYouMean(verb, verbs)}`);
}

/** The authorizer sees only the URL, and that names no object when it is a collection's. */
function withoutUnsentName(request: ResourceRequest, warnings: string[]): ResourceRequest {
  const { verb, name, subresource } = request;
  if (!name || subresource || !NAMELESS_VERBS.includes(verb)) return request;
  warnings.push(`a ${verb} request carries no name, so no rule with resourceNames allows it`);
  return { ...request, name: '' };
}

function resolveResource(
  typed: string,
  policy: AccessPolicy,
  warnings: string[],
): { group: string; resource: string; namespaced?: boolean } {
  const { name, group } = splitResource(typed);
  const isBare = group === undefined;
  const builtIn = builtInResources(name).find(
    (known) => known.group === (group ?? '') || (isBare && known.shortNames.includes(name)),
  );
  if (builtIn) return builtIn;
  if (isBare && name !== '*') checkBareName(name, policy, warnings);
  if (isMistypedGroup(name, group)) {
    warnings.push(`Kubernetes has no ${typed}; did you mean ${qualifiedResourceNames(name)[0]}?`);
  }
  return { group: group ?? '', resource: name };
}

/** A bare name means the core group, where `deployments` would get a misleading `no`. */
function checkBareName(resource: string, policy: AccessPolicy, warnings: string[]): void {
  const inPolicy = apiGroupsInPolicy(resource, policy);
  const isInCore = inPolicy.includes('') || inPolicy.includes('*');
  const otherGroups = inPolicy.filter((group) => group !== '' && group !== '*');
  const fullNames = unique([
    ...qualifiedResourceNames(resource),
    ...otherGroups.map((group) => `${resource}.${group}`),
  ]);
  const advice = `write ${fullNames.join(' or ')}`;
  if (fullNames.length > 0 && !isInCore) {
    throw new PkiError('AMBIGUOUS', `"${resource}" is not in the core API group: ${advice}`, {
      hint: `to ask about the core group all the same, write "${resource}."`,
    });
  }
  const next = fullNames.length > 0 ? advice : `check its spelling, or write ${resource}.GROUP`;
  warnings.push(
    `"${resource}" is taken in the core API group, which has no such resource: ${next}`,
  );
}

function apiGroupsInPolicy(resource: string, { roles, abac = [] }: AccessPolicy): string[] {
  const rules = [...roles.values()].flatMap((role) => role.rules);
  return unique([
    ...rules
      .filter(({ resources }) => resources.some((named) => named.split('/')[0] === resource))
      .flatMap(({ apiGroups }) => apiGroups),
    ...abac.filter((line) => line.resource === resource).map(({ apiGroup }) => apiGroup),
  ]);
}
