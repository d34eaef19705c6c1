import { option } from '../support/wording.ts';
import { selectorMatches } from './aggregation.ts';
import {
  AUTHENTICATED,
  GET_RBAC_COMMAND,
  type Grant,
  type Question,
  type AccessRule,
  SERVICE_ACCOUNTS,
  type Subject,
  UNAUTHENTICATED,
} from './model.ts';
import type { AccessPolicy } from './policy.ts';
import type { LabelSelector } from './rbac-objects.ts';
import { ALLOW_ALL_RULES, createRule, ruleAllows } from './rules.ts';

// Kubernetes' built-in roles differ by release and can be edited, so there is no copy of them here.
// Knowing their subjects and the most that they can allow is enough to tell `no` from `unknown`.

export const supplyRbacHint = (): string =>
  `give ${option('policy')} the output of: ${GET_RBAC_COMMAND}`;

const READ_PATHS = createRule({ verbs: ['get'], nonResourceURLs: ['*'] });
const OWN_REVIEWS = createRule({
  verbs: ['create'],
  apiGroups: ['authorization.k8s.io', 'authentication.k8s.io'],
  resources: ['selfsubjectaccessreviews', 'selfsubjectrulesreviews', 'selfsubjectreviews'],
});
const TRUST_BUNDLES = createRule({
  verbs: ['get', 'list', 'watch'],
  apiGroups: ['certificates.k8s.io'],
  resources: ['clustertrustbundles'],
});
const NODE_METRICS = createRule({ verbs: ['get'], apiGroups: [''], resources: ['nodes/metrics'] });

const COMPONENT_SUBJECTS: Subject[] = [
  { kind: 'User', name: 'system:kube-controller-manager' },
  { kind: 'User', name: 'system:kube-scheduler' },
  { kind: 'User', name: 'system:kube-proxy' },
  { kind: 'ServiceAccount', name: '*', namespace: 'kube-system' },
];
const MAX_BUILT_IN_PERMISSIONS: [Subject, AccessRule[]][] = [
  ...COMPONENT_SUBJECTS.map((subject): [Subject, AccessRule[]] => [subject, ALLOW_ALL_RULES]),
  [{ kind: 'Group', name: AUTHENTICATED }, [READ_PATHS, OWN_REVIEWS]],
  [{ kind: 'Group', name: UNAUTHENTICATED }, [READ_PATHS]],
  [{ kind: 'Group', name: SERVICE_ACCOUNTS }, [READ_PATHS, TRUST_BUNDLES]],
  [{ kind: 'Group', name: 'system:monitoring' }, [READ_PATHS, NODE_METRICS]],
  [{ kind: 'Group', name: 'kubeadm:cluster-admins' }, ALLOW_ALL_RULES],
];

/** Whether the policy holds a whole cluster's ClusterRoles or, given a namespace, its Roles. */
export function hasBuiltInRoles({ roles }: AccessPolicy, namespace: string): boolean {
  const markerRoles = namespace
    ? ['kube-system/extension-apiserver-authentication-reader']
    : ['/cluster-admin', '/system:discovery'];
  return markerRoles.every((key) => roles.has(key));
}

/** Whether an aggregation's selector could pick one of the built-in ClusterRoles. */
export function maySelectBuiltIn(selector: LabelSelector): boolean {
  const common = { 'kubernetes.io/bootstrapping': 'rbac-defaults' };
  const aggregated = ['admin', 'edit', 'view'].map((name) => ({
    ...common,
    [`rbac.authorization.k8s.io/aggregate-to-${name}`]: 'true',
  }));
  return [common, ...aggregated].some((labels) => selectorMatches(selector, labels));
}

/**
 * An `unknown` grant for each subject that a built-in binding missing from the policy might allow.
 */
export function builtInGrants(
  { bindings }: AccessPolicy,
  { namespace, request }: Question,
): Grant[] {
  const subjects: Subject[] = [];
  if (!bindings.has('/cluster-admin') || !bindings.has('/system:discovery')) {
    for (const [subject, maxRules] of MAX_BUILT_IN_PERMISSIONS) {
      if (!request || maxRules.some((each) => ruleAllows(each, request))) subjects.push(subject);
    }
  } else if (['kube-system', 'kube-public'].includes(namespace)) {
    if (!bindings.has('kube-public/system:controller:bootstrap-signer'))
      subjects.push(...COMPONENT_SUBJECTS);
  }
  const reason = "Kubernetes' built-in roles and bindings were not supplied";
  return subjects.map((subject) => ({
    subject,
    answer: 'unknown',
    reason,
    hint: supplyRbacHint(),
  }));
}
