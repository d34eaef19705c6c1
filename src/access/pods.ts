import { isRecord } from '../support/collections.ts';

/** A scheduled pod, as the Node authorizer sees it. */
export interface ScheduledPod {
  node: string;
  namespace: string;
  name: string;
  /** `resource/name` of the pod, and of each object of its namespace that it refers to. */
  uses: string[];
}

const CONTAINERS = ['containers', 'initContainers', 'ephemeralContainers'];
const inContainers = (...paths: string[]): string[] =>
  CONTAINERS.flatMap((list) => paths.map((path) => `spec.${list}.${path}`));

/** The pod fields that give the pod's node access to an object. `*` matches any key. */
const REFERENCES: Record<string, string[]> = {
  secrets: [
    'spec.imagePullSecrets.name',
    'spec.volumes.*.secretName',
    'spec.volumes.*.secretRef.name',
    'spec.volumes.csi.nodePublishSecretRef.name',
    'spec.volumes.projected.sources.secret.name',
    ...inContainers('envFrom.secretRef.name', 'env.valueFrom.secretKeyRef.name'),
  ],
  configmaps: [
    'spec.volumes.configMap.name',
    'spec.volumes.projected.sources.configMap.name',
    ...inContainers('envFrom.configMapRef.name', 'env.valueFrom.configMapKeyRef.name'),
  ],
  serviceaccounts: ['spec.serviceAccountName'],
  persistentvolumeclaims: ['spec.volumes.persistentVolumeClaim.claimName'],
  resourceclaims: [
    'spec.resourceClaims.resourceClaimName',
    'status.resourceClaimStatuses.resourceClaimName',
    'status.extendedResourceClaimStatus.resourceClaimName',
  ],
};

function valuesAt(root: unknown, path: string): unknown[] {
  const step = (values: unknown[], key: string): unknown[] =>
    values
      .filter(isRecord)
      .flatMap((value) => (key === '*' ? Object.values(value) : (value[key] ?? [])));
  return path.split('.').reduce(step, [root]);
}

/** Returns `undefined` for a pod that is not scheduled on a node. */
export function readPod(pod: unknown): ScheduledPod | undefined {
  const textsAt = (path: string, root: unknown = pod): string[] =>
    valuesAt(root, path).filter((value) => typeof value === 'string');
  const [node] = textsAt('spec.nodeName');
  const [name] = textsAt('metadata.name');
  const [namespace = 'default'] = textsAt('metadata.namespace');
  if (!node || !name) return undefined;
  const referenced = Object.entries(REFERENCES).flatMap(([resource, paths]) =>
    paths.flatMap((path) => textsAt(path)).map((used) => `${resource}/${used}`),
  );
  const ephemeralClaims = valuesAt(pod, 'spec.volumes')
    .filter((volume) => isRecord(volume) && volume.ephemeral)
    .map((volume) => `persistentvolumeclaims/${name}-${textsAt('name', volume)[0]}`);
  return { node, namespace, name, uses: [`pods/${name}`, ...referenced, ...ephemeralClaims] };
}
