import type { AccessRequest, AccessRule } from './model.ts';

/** Creates a rule. The lists that are not given are empty. */
export function createRule(lists: Partial<AccessRule>): AccessRule {
  return {
    verbs: [],
    apiGroups: [],
    resources: [],
    resourceNames: [],
    nonResourceURLs: [],
    ...lists,
  };
}

export const ALLOW_ALL_RULES: AccessRule[] = [
  createRule({ verbs: ['*'], apiGroups: ['*'], resources: ['*'] }),
  createRule({ verbs: ['*'], nonResourceURLs: ['*'] }),
];

/** Requests with these verbs go to a collection, unless they are for a subresource. */
export const NAMELESS_VERBS: string[] = ['create', 'deletecollection'];

/** Whether a rule limits to some names a verb whose requests carry none. */
export function limitsNamelessVerb({ verbs, resources, resourceNames }: AccessRule): boolean {
  return (
    resourceNames.length > 0 &&
    verbs.some((verb) => NAMELESS_VERBS.includes(verb)) &&
    resources.some((resource) => !resource.includes('/'))
  );
}

const includesOrWildcard = (values: string[], value: string): boolean =>
  values.includes('*') || values.includes(value);

export function pathMatches(pattern: string, path: string): boolean {
  let end = pattern.length;
  while (pattern[end - 1] === '*') end--;
  return end === pattern.length ? pattern === path : path.startsWith(pattern.slice(0, end));
}

export function ruleAllows(candidate: AccessRule, request: AccessRequest): boolean {
  const { verbs, apiGroups, resources, resourceNames, nonResourceURLs } = candidate;
  if (!includesOrWildcard(verbs, request.verb)) return false;
  if ('path' in request) return nonResourceURLs.some((url) => pathMatches(url, request.path));
  const { group, resource, subresource, name } = request;
  // `*/scale` is a wildcard; `pods/*` and a resource name of `*` are not.
  const resourceMatches = subresource
    ? includesOrWildcard(resources, `${resource}/${subresource}`) ||
      resources.includes(`*/${subresource}`)
    : includesOrWildcard(resources, resource);
  const nameMatches = resourceNames.length === 0 || resourceNames.includes(name);
  return includesOrWildcard(apiGroups, group) && resourceMatches && nameMatches;
}

/** A rule's resources as kubectl lists them, such as `deployments.apps/scale`. */
export function qualifiedResources({
  apiGroups = [],
  resources = [],
}: Partial<AccessRule>): string[] {
  return apiGroups.flatMap((group) =>
    resources.map((resource) => resource.replace(/(?=\/)|$/, () => (group ? `.${group}` : ''))),
  );
}

/** Formats a rule on one line, as a manifest would have it. */
export function describeRule(described: AccessRule): string {
  return (Object.entries(described) as [string, string[]][])
    .filter(([, values]) => values.length > 0)
    .map(([key, values]) => `${key}: [${values.map((value) => value || '""').join(', ')}]`)
    .join(', ');
}
