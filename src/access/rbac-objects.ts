import * as v from 'valibot';
import { invalidValueError, mapping, type LocatedValue, validate } from '../yaml/validate.ts';
import type { AccessRule, Subject } from './model.ts';

export const RBAC_GROUP = 'rbac.authorization.k8s.io';
export const RBAC_KINDS = ['Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding'] as const;

const optionalList = <S extends v.GenericSchema>(item: S) => v.nullish(v.array(item), () => []);
const stringList = optionalList(v.string());
const labels = v.nullish(v.record(v.string(), v.string()), () => ({}));
const name = v.pipe(v.string(), v.nonEmpty('is required'));

const selectorSchema = mapping({
  matchLabels: labels,
  matchExpressions: optionalList(
    mapping({
      key: v.string(),
      operator: v.picklist(['In', 'NotIn', 'Exists', 'DoesNotExist']),
      values: stringList,
    }),
  ),
});
export type LabelSelector = v.InferOutput<typeof selectorSchema>;

// Unknown keys are refused, as kubectl refuses them: a misspelt `resourceNames` would widen a rule.
const ruleSchema = v.pipe(
  mapping({
    verbs: v.pipe(v.array(v.string()), v.nonEmpty('needs at least one verb')),
    apiGroups: stringList,
    resources: stringList,
    resourceNames: stringList,
    nonResourceURLs: stringList,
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
  metadata: v.object({
    name,
    namespace: v.nullish(v.string(), ''),
    labels,
    annotations: v.nullish(v.record(v.string(), v.unknown())),
  }),
};

const roleSchema = mapping({
  ...header,
  rules: optionalList(ruleSchema),
  aggregationRule: v.nullish(mapping({ clusterRoleSelectors: v.array(selectorSchema) })),
});

const bindingSchema = mapping({
  ...header,
  roleRef: mapping({
    apiGroup: v.nullish(v.picklist([RBAC_GROUP, ''])),
    kind: v.picklist(['Role', 'ClusterRole']),
    name,
  }),
  subjects: optionalList(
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

interface StoredRbacObject extends RbacObject {
  /** Whether the API server would restore it at its start, were it a built-in object. */
  isAutoUpdated: boolean;
  /** The release of Kubernetes, if it comes from the built-in data and was not supplied. */
  builtInVersion?: string;
}

export interface RbacRole extends StoredRbacObject {
  labels: Record<string, string>;
  rules: AccessRule[];
  /** The ClusterRoles whose rules replace this one's. */
  selectors: LabelSelector[];
}

export interface RbacBinding extends StoredRbacObject {
  role: RbacObject;
  subjects: Subject[];
  place(): string;
}

/** The key is unique, because the name of an RBAC object cannot contain a slash. */
export const rbacObjectKey = (object: RbacObject): string => `${object.namespace}/${object.name}`;

/** Returns text such as `ClusterRole view` or `RoleBinding dev/dodo`. */
export function describeObject(kind: 'Role' | 'RoleBinding', object: RbacObject): string {
  return object.namespace ? `${kind} ${rbacObjectKey(object)}` : `Cluster${kind} ${object.name}`;
}

const effectiveNamespace = (kind: string, metadata: RbacObject): string =>
  kind.startsWith('Cluster') ? '' : metadata.namespace || 'default';

const allowsAutoUpdate = (annotations?: Record<string, unknown> | null): boolean =>
  annotations?.['rbac.authorization.kubernetes.io/autoupdate'] !== 'false';

export function readRole(kind: string, source: LocatedValue): RbacRole {
  const { metadata, rules, aggregationRule } = validate(roleSchema, source, 'INVALID_MANIFEST');
  const namespace = effectiveNamespace(kind, metadata);
  const pathRule = rules.findIndex(({ nonResourceURLs }) => nonResourceURLs.length > 0);
  if (namespace && (aggregationRule || pathRule >= 0)) {
    const path = aggregationRule ? ['aggregationRule'] : ['rules', pathRule, 'nonResourceURLs'];
    throw invalidValueError('INVALID_MANIFEST', source, path, 'only a ClusterRole can have this');
  }
  return {
    name: metadata.name,
    namespace,
    isAutoUpdated: allowsAutoUpdate(metadata.annotations),
    labels: metadata.labels,
    rules,
    selectors: aggregationRule?.clusterRoleSelectors ?? [],
  };
}

export function readBinding(kind: string, source: LocatedValue, place: () => string): RbacBinding {
  const { metadata, roleRef, subjects } = validate(bindingSchema, source, 'INVALID_MANIFEST');
  const namespace = effectiveNamespace(kind, metadata);
  if (!namespace && roleRef.kind === 'Role') {
    const cause = 'a ClusterRoleBinding can bind only a ClusterRole';
    throw invalidValueError('INVALID_MANIFEST', source, ['roleRef', 'kind'], cause);
  }
  return {
    name: metadata.name,
    namespace,
    isAutoUpdated: allowsAutoUpdate(metadata.annotations),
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
      throw invalidValueError('INVALID_MANIFEST', source, ['subjects', index], cause);
    }),
  };
}
