import fc from 'fast-check';
import * as q from './questions.ts';

const { oneOf, someOf, sample } = q;
const apiVersion = 'rbac.authorization.k8s.io/v1';
const numbered = (prefix, count) => Array.from({ length: count }, (_, i) => `${prefix}-${i}`);
const CLUSTER_ROLES = numbered('plain', 30);
const AGGREGATES = numbered('aggregate', 10);
const ROLES = numbered('local', 6);

const resourceRule = fc.record({
  verbs: someOf(q.VERBS),
  apiGroups: someOf(q.API_GROUPS, 1, 2),
  resources: someOf([...q.RESOURCES, 'pods/log', 'pods/*', '*/scale', '*/*', 'deployments/status']),
  resourceNames: fc.oneof(fc.constant([]), someOf([...q.NAMES, ''], 0, 2)),
});
const pathRule = fc.record({
  verbs: someOf(['get', 'post', '*'], 1, 2),
  nonResourceURLs: someOf(q.PATH_PATTERNS, 1, 2),
});
const rules = (...kinds) => fc.array(fc.oneof(...kinds), { maxLength: 3 });

const tier = oneOf(['a', 'b', 'c', 'd', 'e', 'f']);
const labels = fc.record(
  { tier, 'rbac.authorization.k8s.io/aggregate-to-view': oneOf(['true', 'false', 'no']) },
  { requiredKeys: [] },
);
const expression = fc.oneof(
  fc.record({ key: oneOf(['tier']), operator: oneOf(['In', 'NotIn']), values: fc.tuple(tier) }),
  fc.record({ key: oneOf(['tier', 'absent']), operator: oneOf(['Exists', 'DoesNotExist']) }),
);
const selector = fc.record({
  matchLabels: fc.record({ lot: oneOf(numbered('lot', 12)) }),
  matchExpressions: fc.array(expression, { maxLength: 1 }),
});

const subject = (namespaces) =>
  fc.oneof(
    fc.record({ kind: oneOf(['User']), name: oneOf(q.USERS) }),
    fc.record({ kind: oneOf(['Group']), name: oneOf(q.GROUPS) }),
    fc.record({
      kind: oneOf(['ServiceAccount']),
      name: oneOf(['robot', 'default']),
      namespace: oneOf(namespaces),
    }),
  );
const roleRef = (kind, names) => fc.record({ kind: oneOf([kind]), name: oneOf(names) });
const clusterRoleRef = roleRef('ClusterRole', [...CLUSTER_ROLES, ...AGGREGATES, 'view', 'gone']);

/** Roles and bindings of every kind. Aggregation cascades, with no cycle: its result would vary. */
export function randomRbac(seed) {
  const objects = (kind, names, parts, metadata = () => ({})) =>
    sample(fc.record(parts), names.length, seed++).map(({ labels: own, ...body }, i) => ({
      apiVersion,
      kind,
      metadata: { name: names[i], ...metadata(i, own) },
      ...body,
    }));
  const aggregationRule = fc.record({
    clusterRoleSelectors: fc.array(selector, { minLength: 1, maxLength: 2 }),
  });
  const subjects = (namespaces) => fc.array(subject(namespaces), { maxLength: 2 });
  const cascade = { clusterRoleSelectors: [{ matchLabels: { level: 'middle' } }] };
  return [
    ...objects(
      'ClusterRole',
      CLUSTER_ROLES,
      { labels, rules: rules(resourceRule, resourceRule, pathRule) },
      (i, own) => ({ labels: { ...own, lot: `lot-${i % 10}` } }),
    ),
    ...objects(
      'ClusterRole',
      AGGREGATES.slice(1),
      { aggregationRule, rules: rules(resourceRule) },
      (i) => ({ labels: { level: i < 3 ? 'middle' : 'other' } }),
    ),
    {
      apiVersion,
      kind: 'ClusterRole',
      metadata: { name: AGGREGATES[0] },
      aggregationRule: cascade,
    },
    ...objects('ClusterRoleBinding', numbered('wide', 30), {
      roleRef: clusterRoleRef,
      subjects: subjects(q.NAMESPACES),
    }),
    ...q.NAMESPACES.flatMap((namespace) => [
      ...objects('Role', ROLES, { rules: rules(resourceRule) }, () => ({ namespace })),
      ...objects(
        'RoleBinding',
        numbered('narrow', 25),
        {
          roleRef: fc.oneof(
            clusterRoleRef,
            roleRef('ClusterRole', [...AGGREGATES, 'admin', 'edit', 'cluster-admin']),
            roleRef('Role', [...ROLES, 'plain-1']),
          ),
          subjects: subjects([...q.NAMESPACES, undefined, undefined]),
        },
        () => ({ namespace }),
      ),
    ]),
  ];
}

/** Questions over the random names, and ones aimed at and near the rules in `items`. */
export function rbacQuestions(items, count, seed) {
  const identity = fc.record({
    username: oneOf([...q.USERS, 'system:serviceaccount:prod:robot', 'nobody']),
    groups: someOf([...q.GROUPS, 'system:authenticated', 'system:unauthenticated'], 0, 2),
  });
  const request = fc.oneof({ arbitrary: q.resourceRequests(), weight: 5 }, q.pathRequests());

  const named = (kind, name) => items.find((o) => o.kind === kind && o.metadata.name === name);
  const aimed = items.flatMap(({ roleRef: role, subjects = [], metadata }) =>
    subjects.flatMap(({ kind, name, namespace = metadata.namespace }) =>
      (named(role.kind, role.name)?.rules ?? []).map((rule) =>
        fc.record({
          identity: fc.constant({
            username:
              { User: name, Group: 'member' }[kind] ?? `system:serviceaccount:${namespace}:${name}`,
            groups: kind === 'Group' ? [name] : [],
          }),
          request: requestsNear(rule),
        }),
      ),
    ),
  );
  return [
    ...sample(fc.record({ identity, request }), count / 2, seed),
    ...sample(fc.oneof(...aimed), count / 2, seed),
  ];
}

function requestsNear({ verbs, apiGroups, resources, resourceNames = [], nonResourceURLs }) {
  if (nonResourceURLs) return q.pathRequests([...nonResourceURLs, ...q.PATHS]);
  const near = {
    verb: oneOf([...verbs, 'delete']),
    group: oneOf(apiGroups),
    resource: oneOf(resources),
    name: oneOf([...resourceNames, '', 'one']),
  };
  return q.resourceRequests(near).map((request) => {
    const [resource, subresource = ''] = request.resource.split('/');
    return { ...request, resource, subresource };
  });
}
