import type { ComponentName } from './components.ts';
import type { CredentialRole as Role } from './credentials.ts';

export { COMPONENTS } from './components.ts';
export type { ComponentName, Role };
export type Authority = 'cluster' | 'etcd' | 'front-proxy';

export type Purpose =
  | 'serving'
  | 'client'
  /** Both serving and client. */
  | 'peer'
  | 'signer'
  | 'key'
  | 'trust'
  | 'kubeconfig'
  | 'token-signing'
  | 'token-verifying'
  | 'token-file'
  | 'password-file'
  | 'token'
  | 'config';

/** A flag that names a file. */
export interface Setting {
  flag: string;
  purpose: Purpose;
  /** Its file under /etc/kubernetes, as kubeadm and our bundles name it; the first that exists. */
  usual?: string[];
  authority?: Authority;
  role?: Role;
  keyFlag?: string;
}

const file = (flag: string, purpose: Purpose, ...usual: string[]): Setting => ({
  flag,
  purpose,
  usual,
});

const trust = (flag: string, authority: Authority | undefined, ...usual: string[]): Setting => ({
  ...file(flag, 'trust', ...usual),
  authority,
});

const kubeconfig = (flag: string, role: Role | undefined, ...usual: string[]): Setting => ({
  ...file(flag, 'kubeconfig', ...usual),
  authority: 'cluster',
  role,
});

function pair(
  [flag, keyFlag]: [string, string],
  purpose: Purpose,
  authority: Authority,
  role: Role,
  stem: string,
): Setting[] {
  return [
    { ...file(flag, purpose, `pki/${stem}.crt`), authority, role, keyFlag },
    file(keyFlag, 'key', `pki/${stem}.key`),
  ];
}

const serving = (role: Role, stem: string): Setting[] =>
  pair(['tls-cert-file', 'tls-private-key-file'], 'serving', 'cluster', role, stem);

const CLIENT_CA = trust('client-ca-file', 'cluster', 'pki/ca.crt');
const PROXY_CA = trust('requestheader-client-ca-file', 'front-proxy', 'pki/front-proxy-ca.crt');

const controller = (name: 'controller-manager' | 'scheduler'): Setting[] => [
  kubeconfig('kubeconfig', name, `${name}.conf`),
  kubeconfig('authentication-kubeconfig', name),
  kubeconfig('authorization-kubeconfig', name),
  ...serving(`${name}-server`, name),
  CLIENT_CA,
  PROXY_CA,
];

const SIGNERS = [
  '',
  'kube-apiserver-client-',
  'kubelet-client-',
  'kubelet-serving-',
  'legacy-unknown-',
];

/** The flags of each component that name credentials. */
export const SETTINGS: Record<ComponentName, Setting[]> = {
  etcd: [
    ...pair(['cert-file', 'key-file'], 'serving', 'etcd', 'etcd-server', 'etcd/server'),
    ...pair(['peer-cert-file', 'peer-key-file'], 'peer', 'etcd', 'etcd-peer', 'etcd/peer'),
    trust('trusted-ca-file', 'etcd', 'pki/etcd/ca.crt'),
    trust('peer-trusted-ca-file', 'etcd', 'pki/etcd/ca.crt'),
    file('client-crl-file', 'config'),
    file('peer-crl-file', 'config'),
  ],
  'kube-apiserver': [
    ...serving('apiserver', 'apiserver'),
    ...pair(
      ['etcd-certfile', 'etcd-keyfile'],
      'client',
      'etcd',
      'apiserver-etcd-client',
      'apiserver-etcd-client',
    ),
    ...pair(
      ['kubelet-client-certificate', 'kubelet-client-key'],
      'client',
      'cluster',
      'apiserver-kubelet-client',
      'apiserver-kubelet-client',
    ),
    ...pair(
      ['proxy-client-cert-file', 'proxy-client-key-file'],
      'client',
      'front-proxy',
      'front-proxy-client',
      'front-proxy-client',
    ),
    CLIENT_CA,
    PROXY_CA,
    trust('etcd-cafile', 'etcd', 'pki/etcd/ca.crt'),
    trust('kubelet-certificate-authority', undefined),
    trust('oidc-ca-file', undefined),
    file('service-account-signing-key-file', 'token-signing', 'pki/sa.key'),
    file('service-account-key-file', 'token-verifying', 'pki/sa.pub'),
    file('token-auth-file', 'token-file', 'token.csv'),
    file('basic-auth-file', 'password-file'),
    file('authentication-config', 'config', 'authentication.yaml'),
    file('authorization-config', 'config'),
    file('authorization-policy-file', 'config', 'abac.jsonl'),
    file('admission-control-config-file', 'config'),
    file('encryption-provider-config', 'config', 'encryption.yaml'),
    file('authentication-token-webhook-config-file', 'kubeconfig'),
    file('authorization-webhook-config-file', 'kubeconfig'),
  ],
  'kube-controller-manager': [
    ...controller('controller-manager'),
    ...SIGNERS.flatMap((signer): Setting[] => {
      const [flag, keyFlag] = [
        `cluster-signing-${signer}cert-file`,
        `cluster-signing-${signer}key-file`,
      ];
      if (signer) return [{ flag, purpose: 'signer', keyFlag }, file(keyFlag, 'key')];
      return [
        {
          ...file(flag, 'signer', 'pki/ca-signer.crt', 'pki/ca.crt'),
          authority: 'cluster',
          keyFlag,
        },
        file(keyFlag, 'key', 'pki/ca.key'),
      ];
    }),
    trust('root-ca-file', undefined, 'pki/ca-chain.crt', 'pki/ca.crt'),
    file('service-account-private-key-file', 'token-signing', 'pki/sa.key'),
  ],
  'kube-scheduler': controller('scheduler'),
  kubelet: [
    kubeconfig('kubeconfig', 'kubelet-client', 'kubelet.conf'),
    kubeconfig('bootstrap-kubeconfig', undefined, 'bootstrap-kubelet.conf'),
    ...serving('kubelet-server', 'kubelet'),
    CLIENT_CA,
  ],
  'kube-proxy': [kubeconfig('kubeconfig', 'kube-proxy', 'kube-proxy.conf')],
};

/** The files that show a component to be on a node, where no manifest or unit does. */
export const TELLTALES: Record<ComponentName, string[]> = {
  etcd: ['pki/etcd/server.crt', 'pki/etcd/peer.crt'],
  'kube-apiserver': ['pki/apiserver.crt'],
  'kube-controller-manager': ['controller-manager.conf'],
  'kube-scheduler': ['scheduler.conf'],
  kubelet: ['kubelet.conf', 'bootstrap-kubelet.conf', 'pki/kubelet.crt'],
  'kube-proxy': ['kube-proxy.conf'],
};
