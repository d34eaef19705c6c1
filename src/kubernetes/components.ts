/** In the order in which to start them. */
export const COMPONENTS = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubelet',
  'kube-proxy',
] as const;
export type ComponentName = (typeof COMPONENTS)[number];

export const NODE_ROLES = ['control-plane', 'etcd', 'worker'] as const;
export type NodeRole = (typeof NODE_ROLES)[number];

const BY_ROLE: Record<NodeRole, readonly ComponentName[]> = {
  etcd: ['etcd'],
  'control-plane': COMPONENTS.slice(1),
  worker: ['kubelet', 'kube-proxy'],
};

export function componentsOn({ roles }: { roles: readonly NodeRole[] }): ComponentName[] {
  return COMPONENTS.filter((component) => roles.some((role) => BY_ROLE[role].includes(component)));
}
