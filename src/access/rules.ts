import type { AccessRequest, Rule } from './model.ts';

/** Creates a rule. The lists that are not given are empty. */
export function rule(lists: Partial<Rule>): Rule {
  return {
    verbs: [],
    apiGroups: [],
    resources: [],
    resourceNames: [],
    nonResourceURLs: [],
    ...lists,
  };
}

export const EVERYTHING: Rule[] = [
  rule({ verbs: ['*'], apiGroups: ['*'], resources: ['*'] }),
  rule({ verbs: ['*'], nonResourceURLs: ['*'] }),
];

const lists = (values: string[], value: string): boolean =>
  values.includes('*') || values.includes(value);

export function pathMatches(pattern: string, path: string): boolean {
  let end = pattern.length;
  while (pattern[end - 1] === '*') end--;
  return end === pattern.length ? pattern === path : path.startsWith(pattern.slice(0, end));
}

export function ruleAllows(candidate: Rule, request: AccessRequest): boolean {
  const { verbs, apiGroups, resources, resourceNames, nonResourceURLs } = candidate;
  if (!lists(verbs, request.verb)) return false;
  if ('path' in request) return nonResourceURLs.some((url) => pathMatches(url, request.path));
  const { group, resource, subresource, name } = request;
  // `*/scale` is a wildcard; `pods/*` and a resource name of `*` are not.
  const resourceMatches = subresource
    ? lists(resources, `${resource}/${subresource}`) || resources.includes(`*/${subresource}`)
    : lists(resources, resource);
  const nameMatches = resourceNames.length === 0 || resourceNames.includes(name);
  return lists(apiGroups, group) && resourceMatches && nameMatches;
}

/** A rule's resources as kubectl lists them, such as `deployments.apps/scale`. */
export function resourcesOf({ apiGroups = [], resources = [] }: Partial<Rule>): string[] {
  return apiGroups.flatMap((group) =>
    resources.map((resource) => resource.replace(/(?=\/)|$/, () => (group ? `.${group}` : ''))),
  );
}

/** Formats a rule on one line, as a manifest would have it. */
export function describeRule(described: Rule): string {
  return (Object.entries(described) as [string, string[]][])
    .filter(([, values]) => values.length > 0)
    .map(([key, values]) => `${key}: [${values.map((value) => value || '""').join(', ')}]`)
    .join(', ');
}
