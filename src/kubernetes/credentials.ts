import type { NodeRole } from './components.ts';
import type { TrustDomain } from './trust-domains.ts';

export interface NodeCredential {
  /** The nodes that hold it. `worker` means every node that runs a kubelet. */
  heldBy: NodeRole;
  domain: TrustDomain;
  /** In a node's configuration folder: a kubeconfig, or the stem of a `.crt` and a `.key`. */
  file: string;
}

const credential = (heldBy: NodeRole, domain: TrustDomain, file: string): NodeCredential => ({
  heldBy,
  domain,
  file,
});

/** The certificates of a node, keyed by profile name, at kubeadm's paths. */
export const NODE_CREDENTIALS = {
  apiserver: credential('control-plane', 'cluster-server', 'pki/apiserver'),
  'apiserver-kubelet-client': credential(
    'control-plane',
    'cluster-client',
    'pki/apiserver-kubelet-client',
  ),
  'apiserver-etcd-client': credential('control-plane', 'etcd-client', 'pki/apiserver-etcd-client'),
  'front-proxy-client': credential('control-plane', 'front-proxy', 'pki/front-proxy-client'),
  'controller-manager': credential('control-plane', 'cluster-client', 'controller-manager.conf'),
  'controller-manager-server': credential(
    'control-plane',
    'cluster-server',
    'pki/controller-manager',
  ),
  scheduler: credential('control-plane', 'cluster-client', 'scheduler.conf'),
  'scheduler-server': credential('control-plane', 'cluster-server', 'pki/scheduler'),
  'etcd-server': credential('etcd', 'etcd-server', 'pki/etcd/server'),
  'etcd-peer': credential('etcd', 'etcd-peer', 'pki/etcd/peer'),
  'etcd-healthcheck-client': credential('etcd', 'etcd-client', 'pki/etcd/healthcheck-client'),
  'kubelet-server': credential('worker', 'cluster-server', 'pki/kubelet'),
  'kubelet-client': credential('worker', 'cluster-client', 'kubelet.conf'),
  'kube-proxy': credential('worker', 'cluster-client', 'kube-proxy.conf'),
};
export type NodeCredentialRole = keyof typeof NODE_CREDENTIALS;

/** What a leaf certificate is for. Each role is also the name of a profile. */
export type CredentialRole = NodeCredentialRole | 'admin' | 'super-admin' | 'server' | 'user';

/** The user names by which Kubernetes, kubeadm and other installers know each client. */
const WELL_KNOWN_USERS: [CredentialRole, ...string[]][] = [
  ['apiserver-etcd-client', 'kube-apiserver-etcd-client'],
  ['apiserver-kubelet-client', 'kube-apiserver-kubelet-client'],
  ['etcd-healthcheck-client', 'kube-etcd-healthcheck-client'],
  [
    'front-proxy-client',
    'front-proxy-client',
    'aggregator',
    'system:auth-proxy',
    'kube-apiserver-proxy-client',
  ],
  ['controller-manager', 'system:kube-controller-manager'],
  ['scheduler', 'system:kube-scheduler'],
  ['kube-proxy', 'system:kube-proxy'],
  ['admin', 'kubernetes-admin'],
];

/** The role that belongs to a well-known user name. */
export function roleByUserName(user: string): CredentialRole | undefined {
  return WELL_KNOWN_USERS.find(([, ...users]) => users.includes(user))?.[0];
}
