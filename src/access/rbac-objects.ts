import * as v from 'valibot';
import { invalid, mapping, type Source, validate } from '../yaml/validate.ts';
import type { Rule, Subject } from './model.ts';

export const RBAC_GROUP = 'rbac.authorization.k8s.io';
export const RBAC_KINDS = ['Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding'] as const;

const listOf = <S extends v.GenericSchema>(item: S) => v.nullish(v.array(item), () => []);
const texts = listOf(v.string());
const labels = v.nullish(v.record(v.string(), v.string()), () => ({}));
const name = v.pipe(v.string(), v.nonEmpty('is required'));

const selectorSchema = mapping({
  matchLabels: labels,
  matchExpressions: listOf(
    mapping({
      key: v.string(),
      operator: v.picklist(['In', 'NotIn', 'Exists', 'DoesNotExist']),
      values: texts,
    }),
  ),
});
export type Selector = v.InferOutput<typeof selectorSchema>;

// Unknown keys are refused, as kubectl refuses them: a misspelt `resourceNames` would widen a rule.
const ruleSchema = v.pipe(
  mapping({
    verbs: v.pipe(v.array(v.string()), v.nonEmpty('needs at least one verb')),
    apiGroups: texts,
    resources: texts,
    resourceNames: texts,
    nonResourceURLs: texts,
  }),
  v.check(
    ({ apiGroups, resources, resourceNames, nonResourceURLs }) =>
      nonResourceURLs.length > 0
        ? apiGroups.length + resources.length + resourceNames.length === 0
        : apiGroups.length > 0 && resources.length > 0,
    'needs either apiGroups and resources, or nonResourceURLs\nthe core group is apiGroups: [""]',
  ),
);

const header = {
  apiVersion: v.optional(v.picklist([`${RBAC_GROUP}/v1`])),
  kind: v.optional(v.picklist(RBAC_KINDS)),
  metadata: v.object({ name, namespace: v.nullish(v.string(), ''), labels }),
};

const roleSchema = mapping({
  ...header,
  rules: listOf(ruleSchema),
  aggregationRule: v.nullish(mapping({ clusterRoleSelectors: v.array(selectorSchema) })),
});

const bindingSchema = mapping({
  ...header,
  roleRef: mapping({
    apiGroup: v.nullish(v.picklist([RBAC_GROUP, ''])),
    kind: v.picklist(['Role', 'ClusterRole']),
    name,
  }),
  subjects: listOf(
    mapping({
      apiGroup: v.nullish(v.picklist([RBAC_GROUP, ''])),
      kind: v.picklist(['User', 'Group', 'ServiceAccount']),
      name,
      namespace: v.nullish(v.string()),
    }),
  ),
});

interface RbacObject {
  name: string;
  /** `''` for the cluster-wide kinds. */
  namespace: string;
}

export interface Role extends RbacObject {
  labels: Record<string, string>;
  rules: Rule[];
  /** The ClusterRoles whose rules replace this one's. */
  selectors: Selector[];
}

export interface Binding extends RbacObject {
  role: RbacObject;
  subjects: Subject[];
  place(): string;
}

/** The key is unique, because the name of an RBAC object cannot contain a slash. */
export const keyOf = (object: RbacObject): string => `${object.namespace}/${object.name}`;

/** Returns text such as `ClusterRole view` or `RoleBinding dev/dodo`. */
export function describeObject(kind: 'Role' | 'RoleBinding', object: RbacObject): string {
  return object.namespace ? `${kind} ${keyOf(object)}` : `Cluster${kind} ${object.name}`;
}

const namespaceOf = (kind: string, metadata: RbacObject): string =>
  kind.startsWith('Cluster') ? '' : metadata.namespace || 'default';

export function readRole(kind: string, source: Source): Role {
  const { metadata, rules, aggregationRule } = validate(roleSchema, source, 'INVALID_MANIFEST');
  const namespace = namespaceOf(kind, metadata);
  const pathRule = rules.findIndex(({ nonResourceURLs }) => nonResourceURLs.length > 0);
  if (namespace && (aggregationRule || pathRule >= 0)) {
    const path = aggregationRule ? ['aggregationRule'] : ['rules', pathRule, 'nonResourceURLs'];
    throw invalid('INVALID_MANIFEST', source, path, 'only a ClusterRole can have this');
  }
  return { ...metadata, namespace, rules, selectors: aggregationRule?.clusterRoleSelectors ?? [] };
}

export function readBinding(kind: string, source: Source, place: () => string): Binding {
  const { metadata, roleRef, subjects } = validate(bindingSchema, source, 'INVALID_MANIFEST');
  const namespace = namespaceOf(kind, metadata);
  if (!namespace && roleRef.kind === 'Role') {
    const cause = 'a ClusterRoleBinding can bind only a ClusterRole';
    throw invalid('INVALID_MANIFEST', source, ['roleRef', 'kind'], cause);
  }
  return {
    name: metadata.name,
    namespace,
    place,
    role: { name: roleRef.name, namespace: roleRef.kind === 'Role' ? namespace : '' },
    subjects: subjects.map((subject, index): Subject => {
      if (subject.kind !== 'ServiceAccount') return { kind: subject.kind, name: subject.name };
      const accountNamespace = subject.namespace || namespace;
      if (accountNamespace && subject.name !== '*') {
        return { kind: subject.kind, name: subject.name, namespace: accountNamespace };
      }
      const cause =
        'a service account needs its own name and, in a ClusterRoleBinding, a namespace';
      throw invalid('INVALID_MANIFEST', source, ['subjects', index], cause);
    }),
  };
}
