import {
  builtInResources,
  qualifiedResourceNames,
  isMistypedGroup,
  RESOURCE_VERBS,
  splitResource,
} from '../../kubernetes/api-resources.ts';
import type { GrantConfig, RuleConfig } from '../../cluster/config/schema/access.ts';
import { parseLabel, parseRoleName } from '../../cluster/config/values.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { at, PkiError } from '../../support/errors.ts';
import { didYouMean } from '../../support/did-you-mean.ts';
import { option } from '../../support/wording.ts';

/** Every role given is bound in every namespace given, or else cluster-wide. */
export interface GrantOptions {
  /** Roles that the namespaces have. */
  roles?: string[];
  clusterRoles?: string[];
  /** With `resources`, make a role of the user's own. */
  verbs?: string[];
  /** Each as kubectl takes it: `RESOURCE[.GROUP][/SUBRESOURCE]`. */
  resources?: string[];
  resourceNames?: string[];
  namespaces?: string[];
  clusterWide?: boolean;
}

const VERBS = [...RESOURCE_VERBS, '*'];

const usageError = (message: string, hint?: string): PkiError =>
  new PkiError('USAGE', message, { hint });

/** The grants of cluster.yaml that kubectl's flags stand for. */
export function grantsFromOptions(options: GrantOptions): GrantConfig[] {
  const { roles = [], clusterRoles = [], namespaces = [], clusterWide } = options;
  for (const name of namespaces) at(option('namespaces'), () => parseLabel(name));
  const rules = rulesFromOptions(options);
  const granted: GrantConfig[] = [
    ...roles.map((name) => ({ role: at(option('roles'), () => parseRoleName(name)) })),
    ...clusterRoles.map((name) => ({
      clusterRole: at(option('clusterRoles'), () => parseRoleName(name)),
    })),
    ...(rules.length > 0 ? [{ rules }] : []),
  ];
  if (!clusterWide) {
    if (granted.length > 0 && namespaces.length === 0) {
      throw usageError(`a grant needs ${option('namespaces', 'NAME')} or ${option('clusterWide')}`);
    }
    return unique(namespaces).flatMap((namespace) =>
      granted.map((role) => ({ ...role, namespace })),
    );
  }
  if (namespaces.length > 0)
    throw usageError(`give ${option('namespaces')} or ${option('clusterWide')}, not both`);
  if (roles.length > 0) {
    throw usageError(
      'a Role holds in one namespace alone',
      `with ${option('clusterWide')}, use ${option('clusterRoles')}`,
    );
  }
  if (granted.length === 0) {
    throw usageError(
      `${option('clusterWide')} needs ${option('clusterRoles')}, or ${option('verbs')} and ${option('resources')}`,
    );
  }
  return granted.map((role) => ({ ...role, clusterWide }));
}

function rulesFromOptions(options: GrantOptions): RuleConfig[] {
  const { resources = [], resourceNames = [] } = options;
  const verbs = unique((options.verbs ?? []).map((verb) => verb.toLowerCase()));
  if (verbs.length + resources.length + resourceNames.length === 0) return [];
  if (verbs.length === 0 || resources.length === 0) {
    throw usageError(
      `a role of the user's own needs both ${option('verbs')} and ${option('resources')}`,
    );
  }
  const unknown = verbs.find((verb) => !VERBS.includes(verb));
  if (unknown !== undefined)
    throw usageError(`${option('verbs')}: unknown verb "${unknown}"`, didYouMean(unknown, VERBS));
  const resolved = resources.map((text) => resolveResource(text, options));
  if (resourceNames.length > 0 && resolved.some(({ resource }) => !resource.includes('/')))
    refuseNamelessVerbs(verbs);
  // Each API group gets its own rule. A single rule would pair every group with every resource.
  return Array.from(
    groupBy(resolved, ({ group }) => group),
    ([group, members]) => ({
      verbs,
      ...(group && { apiGroups: [group] }),
      resources: unique(members.map(({ resource }) => resource)),
      ...(resourceNames.length > 0 && { resourceNames }),
    }),
  );
}

/** A rule with names never allows a request that carries none. */
function refuseNamelessVerbs(verbs: string[]): void {
  // A patch or an update that makes the object, as server-side apply does, needs `create` by name.
  const createsByName = verbs.some((verb) => ['patch', 'update', '*'].includes(verb));
  const useless = verbs.find(
    (verb) => verb === 'deletecollection' || (verb === 'create' && !createsByName),
  );
  if (useless === undefined) return;
  throw usageError(
    `a ${useless} request carries no name, so with ${option('resourceNames')} that verb allows nothing`,
    `leave out one of the two${useless === 'create' ? ', or add the verb patch, for server-side apply' : ''}`,
  );
}

/** RBAC knows only plural names with their group; any other spelling would grant nothing. */
function resolveResource(
  text: string,
  { namespaces = [] }: GrantOptions,
): { group: string; resource: string } {
  const [, typed, subresource = ''] =
    /^((?:[a-z0-9-]+|\*)(?:\.(?:[a-z0-9.-]+|\*))?)(\/[a-z0-9-]+)?$/.exec(text.toLowerCase()) ?? [];
  if (typed === undefined) {
    throw usageError(
      `${option('resources')}: "${text}" is not a resource`,
      'write pods, pods/log or deployments.apps',
    );
  }
  const { name, group } = splitResource(typed);
  if (isMistypedGroup(name, group)) {
    throw usageError(
      `${option('resources')}: Kubernetes has no ${typed}`,
      `did you mean ${qualifiedResourceNames(name)[0]}?`,
    );
  }
  const known = builtInResources(name).find((one) => one.group === (group ?? one.group));
  if (!known && group === undefined && name !== '*') {
    throw usageError(
      `${option('resources')}: Kubernetes has no resource "${name}" built in`,
      'give a custom one as PLURAL.GROUP, such as certificates.cert-manager.io',
    );
  }
  // RBAC treats a Namespace object as part of that namespace, so a Role can cover it.
  if (known && !known.namespaced && known.resource !== 'namespaces' && namespaces.length > 0) {
    throw usageError(
      `${option('resources')}: ${known.resource} lie in no namespace`,
      `use ${option('clusterWide')}`,
    );
  }
  return { group: known?.group ?? group ?? '', resource: (known?.resource ?? name) + subresource };
}
