import type { ComponentName } from './components.ts';
import { fileFlag } from './file-flags.ts';
import type { TrustDomain } from './trust-domains.ts';

export type FlagName = [component: ComponentName, flag: string];

/** One direction of a TLS connection between components. */
export interface Connection {
  usage: 'server auth' | 'client auth';
  /** Who verifies, for messages. */
  verifier: string;
  /** The flag that names the CAs that it trusts. */
  trusts: FlagName;
  /** The flag that names the other side's certificate. Absent if a kubeconfig holds it. */
  presented?: FlagName;
}

export const CONNECTIONS = {
  apiServer: {
    usage: 'server auth',
    verifier: "the API server's clients",
    trusts: ['kube-controller-manager', 'root-ca-file'],
    presented: ['kube-apiserver', 'tls-cert-file'],
  },
  apiClients: {
    usage: 'client auth',
    verifier: 'the API server',
    trusts: ['kube-apiserver', 'client-ca-file'],
  },
  kubeletClients: {
    usage: 'client auth',
    verifier: 'the kubelets',
    trusts: ['kubelet', 'client-ca-file'],
    presented: ['kube-apiserver', 'kubelet-client-certificate'],
  },
  kubelets: {
    usage: 'server auth',
    verifier: 'the API server',
    trusts: ['kube-apiserver', 'kubelet-certificate-authority'],
    presented: ['kubelet', 'tls-cert-file'],
  },
  frontProxy: {
    usage: 'client auth',
    verifier: 'aggregated API servers',
    trusts: ['kube-apiserver', 'requestheader-client-ca-file'],
    presented: ['kube-apiserver', 'proxy-client-cert-file'],
  },
  etcd: {
    usage: 'server auth',
    verifier: 'the API server',
    trusts: ['kube-apiserver', 'etcd-cafile'],
    presented: ['etcd', 'cert-file'],
  },
  etcdClients: {
    usage: 'client auth',
    verifier: 'etcd',
    trusts: ['etcd', 'trusted-ca-file'],
    presented: ['kube-apiserver', 'etcd-certfile'],
  },
  etcdPeers: {
    usage: 'client auth',
    verifier: "etcd's peers",
    trusts: ['etcd', 'peer-trusted-ca-file'],
    presented: ['etcd', 'peer-cert-file'],
  },
} satisfies Record<string, Connection>;

export function connectionDomain({ trusts }: Connection): TrustDomain {
  return fileFlag(...trusts)!.domain!;
}
