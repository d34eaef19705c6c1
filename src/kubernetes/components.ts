import type { NodeConfig, Role } from '../cluster/config/schema.ts';

/** In the order in which to start them. */
export const COMPONENTS = [
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubelet',
  'kube-proxy',
] as const;
export type Component = (typeof COMPONENTS)[number];

const BY_ROLE: Record<Role, readonly Component[]> = {
  etcd: ['etcd'],
  'control-plane': COMPONENTS.slice(1),
  worker: ['kubelet', 'kube-proxy'],
};

export function componentsOn({ roles }: NodeConfig): Component[] {
  return COMPONENTS.filter((component) => roles.some((role) => BY_ROLE[role].includes(component)));
}
