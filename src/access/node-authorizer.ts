import { option } from '../support/wording.ts';
import type { Grant, Question, ResourceRequest } from './model.ts';
import type { ScheduledPod } from './pods.ts';

/**
 * Which nodes may access an object:
 * - `any`: every node.
 * - `own`: the node that the object is named after.
 * - `used`: nodes with a pod that uses the object.
 * - `bound`: the node that owns the object. We do not read the object, so that node is unknown.
 */
type Scope = 'any' | 'own' | 'used' | 'bound';

const READ = 'get list watch';
const MANAGE = 'get update patch delete';

/** The Node authorizer of Kubernetes 1.34, by `resource[.group][/subresource]`. */
const NODE_PERMISSIONS: Record<string, Partial<Record<Scope, string>>> = {
  configmaps: { used: READ },
  endpoints: { any: 'get' },
  events: { any: 'create update patch' },
  nodes: { any: 'create update patch', own: READ },
  'nodes/status': { any: 'update patch' },
  persistentvolumeclaims: { used: 'get' },
  'persistentvolumeclaims/status': { used: 'update patch' },
  persistentvolumes: { bound: 'get' },
  pods: { any: 'create delete', used: READ },
  'pods/eviction': { any: 'create' },
  'pods/status': { any: 'update patch' },
  secrets: { used: READ },
  serviceaccounts: { used: 'get' },
  'serviceaccounts/token': { used: 'create' },
  services: { any: READ },
  'certificatesigningrequests.certificates.k8s.io': { any: `create ${READ}` },
  'csidrivers.storage.k8s.io': { any: READ },
  'csinodes.storage.k8s.io': { any: 'create', own: MANAGE },
  'leases.coordination.k8s.io': { any: 'create', own: MANAGE },
  'localsubjectaccessreviews.authorization.k8s.io': { any: 'create' },
  'resourceclaims.resource.k8s.io': { used: 'get' },
  'resourceslices.resource.k8s.io': { any: 'create', bound: MANAGE },
  'runtimeclasses.node.k8s.io': { any: READ },
  'subjectaccessreviews.authorization.k8s.io': { any: 'create' },
  'tokenreviews.authentication.k8s.io': { any: 'create' },
  'volumeattachments.storage.k8s.io': { bound: 'get' },
};

const ASK_CLUSTER = 'ask the cluster: kubectl auth can-i';

function grant(node: string, answer: Grant['answer'], reason: string, hint?: string): Grant {
  return { subject: { kind: 'Node', name: node }, answer, reason, hint };
}

function findScope({
  verb,
  group,
  resource,
  subresource,
  namespace,
}: ResourceRequest): Scope | undefined {
  const isLease = resource === 'leases';
  if (isLease && namespace !== 'kube-node-lease') return undefined;
  const key = `${resource}${group && `.${group}`}${subresource && !isLease ? `/${subresource}` : ''}`;
  const scopes = Object.entries(Object.hasOwn(NODE_PERMISSIONS, key) ? NODE_PERMISSIONS[key]! : {});
  return scopes.find(([, verbs]) => verbs.split(' ').includes(verb))?.[0] as Scope | undefined;
}

/** What the Node authorizer allows kubelets. `pods` is empty when none were supplied. */
export function nodeGrants(pods: ScheduledPod[], { request }: Question): Grant[] {
  if (!request) return [grant('*', 'unknown', "the Node authorizer's rules cannot be listed")];
  if ('path' in request) return [];
  const scope = findScope(request);
  if (scope === 'any') {
    return [
      grant('*', 'yes', 'the Node authorizer (NodeRestriction admission may narrow a write)'),
    ];
  }
  if (!scope || !request.name) return [];
  if (scope === 'own') return [grant(request.name, 'yes', "the Node authorizer, for a node's own")];
  if (scope === 'used') return request.namespace ? grantsThroughPods(pods, request) : [];
  const reason = 'the Node authorizer allows this if the object belongs to the node';
  return [grant('*', 'unknown', reason, ASK_CLUSTER)];
}

function grantsThroughPods(
  pods: ScheduledPod[],
  { resource, name, namespace }: ResourceRequest,
): Grant[] {
  if (pods.length === 0) {
    const reason = "the Node authorizer allows this if one of the node's pods uses the object";
    return [
      grant(
        '*',
        'unknown',
        reason,
        `give ${option('policy')} the output of: kubectl get pods -A -o json`,
      ),
    ];
  }
  return pods.flatMap((pod) => {
    const podName = `pod ${pod.namespace}/${pod.name}`;
    if (pod.namespace === namespace && pod.uses.includes(`${resource}/${name}`)) {
      return grant(pod.node, 'yes', `the Node authorizer, through ${podName}`);
    }
    const hasVolume = pod.uses.some((used) => used.startsWith('persistentvolumeclaims/'));
    if (resource !== 'secrets' || !hasVolume) return [];
    const reason = `the Node authorizer allows this if a persistent volume of ${podName} uses it`;
    return grant(pod.node, 'unknown', reason, ASK_CLUSTER);
  });
}
