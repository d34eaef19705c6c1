import { isSavedFromCluster, type Rbac } from './built-in.ts';
import { ANONYMOUS, type AccessRule, type Question, type Subject } from './model.ts';
import { ALLOW_ALL_RULES, createRule, ruleAllows } from './rules.ts';

const allow = (verbs: string, resources: string, resourceNames: string[] = []): AccessRule =>
  createRule({
    verbs: verbs.split(' '),
    apiGroups: ['*'],
    resources: resources.split(' '),
    resourceNames,
  });
const group = (name: string): Subject => ({ kind: 'Group', name });
const addOn = (name: string): Subject => ({
  kind: 'ServiceAccount',
  name,
  namespace: 'kube-system',
});

const NODES = group('system:nodes');
const JOINING = group('system:bootstrappers:kubeadm:default-node-token');
const REQUESTS = 'certificatesigningrequests';
const READ = 'get list watch';

/** The bindings that kubeadm adds, by key: their subjects, and the most that they allow. */
const KUBEADM_BINDINGS: Record<string, [Subject[], ...AccessRule[]]> = {
  '/kubeadm:cluster-admins': [[group('kubeadm:cluster-admins')], ...ALLOW_ALL_RULES],
  '/kubeadm:get-nodes': [[JOINING], allow('get', 'nodes')],
  '/kubeadm:kubelet-bootstrap': [[JOINING], allow(`create ${READ}`, REQUESTS)],
  '/kubeadm:node-autoapprove-bootstrap': [[JOINING], allow('create', `${REQUESTS}/nodeclient`)],
  '/kubeadm:node-autoapprove-certificate-rotation': [
    [NODES],
    allow('create', `${REQUESTS}/selfnodeclient`),
  ],
  '/kubeadm:node-proxier': [
    [addOn('kube-proxy')],
    allow(READ, 'endpoints endpointslices nodes servicecidrs services'),
    allow('create patch update', 'events'),
  ],
  '/system:coredns': [
    [addOn('coredns')],
    allow(READ, 'endpoints endpointslices namespaces pods services'),
  ],
  'kube-public/kubeadm:bootstrap-signer-clusterinfo': [
    [{ kind: 'User', name: ANONYMOUS }],
    allow('get', 'configmaps', ['cluster-info']),
  ],
  'kube-system/kube-proxy': [[JOINING], allow('get', 'configmaps', ['kube-proxy'])],
  'kube-system/kubeadm:kubeadm-certs': [[JOINING], allow('get', 'secrets', ['kubeadm-certs'])],
  'kube-system/kubeadm:kubelet-config': [
    [NODES, JOINING],
    allow('get', 'configmaps', ['kubelet-config']),
  ],
  'kube-system/kubeadm:nodes-kubeadm-config': [
    [NODES, JOINING],
    allow('get', 'configmaps', ['kubeadm-config']),
  ],
};

/**
 * The subjects that a binding of kubeadm's might allow, among those bindings that were not supplied.
 * They are not built in, so only the cluster knows whether it has them.
 */
export function subjectsKubeadmMayAllow(policy: Rbac, { namespace, request }: Question): Subject[] {
  return Object.entries(KUBEADM_BINDINGS).flatMap(([key, [subjects, ...rules]]) => {
    const scope = key.split('/')[0]!;
    if (scope && scope !== namespace) return [];
    if (policy.bindings.has(key) || isSavedFromCluster(policy, 'bindings', scope)) return [];
    return !request || rules.some((rule) => ruleAllows(rule, request)) ? subjects : [];
  });
}
