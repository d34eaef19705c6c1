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
import type { AccessRequest } from './model.ts';
import type { AccessPolicy } from './policy.ts';

/** Where a question applies, in the terms of `kubectl auth can-i`. */
export interface ScopeOptions {
  /** Default: the kubeconfig context's, else `default`; none for a cluster-wide resource. */
  namespace?: string;
  allNamespaces?: boolean;
}

/** An action, in the terms of `kubectl auth can-i`. */
export interface AccessRequestOptions extends ScopeOptions {
  verb: string;
  /** `RESOURCE[.GROUP][/NAME]`, or a path such as `/healthz`. */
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
  const isPath = options.resource.startsWith('/');
  const verbs = isPath ? PATH_VERBS : RESOURCE_VERBS;
  if (verb !== '*' && !verbs.includes(verb)) {
    warnings.push(`"${verb}" is not one of Kubernetes' verbs; ${didYouMean(verb, verbs)}`);
  }
  if (isPath) {
    if (subresource) throw new PkiError('USAGE', `a path has no ${option('subresource')}`);
    return { verb, path: options.resource };
  }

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

  let namespace = resolveNamespace(options, context.namespace);
  if (namespaced === false) {
    // For the API server, a Namespace object is inside the namespace of the same name.
    const actual = resource === 'namespaces' && verb !== 'create' ? name : '';
    if (options.namespace === undefined) namespace = actual;
    else if (namespace !== actual && verb !== 'bind') {
      warnings.push(
        `${resource} are not namespaced: leave out ${option('namespace')} to ask as a client would`,
      );
    }
  }
  return { verb, group, resource, subresource, name, namespace };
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
