import { type ComponentName, COMPONENTS } from './components.ts';
import { type CredentialRole, NODE_CREDENTIALS, type NodeCredentialRole } from './credentials.ts';
import { type AuthorityName, domainsServedBy, type TrustDomain } from './trust-domains.ts';
import { KUBERNETES_DIR } from './paths.ts';

// The one table of each component's flags that name files. What `pki flags` writes, what the
// inventory follows and what a change must restart all come from here.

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
export interface FileFlag {
  flag: string;
  purpose: Purpose;
  /** Its file in a node's configuration folder, as kubeadm and our bundles name it. */
  file?: string;
  /** The file that takes the place of `file` on the nodes that have it. */
  preferredFile?: string;
  /**
   * The domain whose CA signs the certificate or is in the file. For a kubeconfig, the client's
   * domain.
   */
  domain?: TrustDomain;
  /** The file often holds CAs that are not the cluster's own, such as an outside root. */
  mayHoldOtherCAs?: boolean;
  role?: CredentialRole;
  /** The flag that names the certificate's key. */
  keyFlag?: string;
  /** The running component reads the file again when it changes. */
  reloaded?: boolean;
  /** Many clusters leave the flag unset although the file is there. */
  oftenUnset?: boolean;
}

const plain = (flag: string, purpose: Purpose, file?: string): FileFlag => ({
  flag,
  purpose,
  file,
});

const trust = (flag: string, domain: TrustDomain, file: string): FileFlag => ({
  ...plain(flag, 'trust', file),
  domain,
});

function kubeconfig(flag: string, role: NodeCredentialRole): FileFlag {
  const { domain, file } = NODE_CREDENTIALS[role];
  return { ...plain(flag, 'kubeconfig', file), domain, role };
}

function pair(
  flag: string,
  keyFlag: string,
  purpose: Purpose,
  role: NodeCredentialRole,
): FileFlag[] {
  const { domain, file } = NODE_CREDENTIALS[role];
  return [
    { ...plain(flag, purpose, `${file}.crt`), domain, role, keyFlag },
    plain(keyFlag, 'key', `${file}.key`),
  ];
}

const serving = (role: NodeCredentialRole): FileFlag[] =>
  pair('tls-cert-file', 'tls-private-key-file', 'serving', role);

/** One of the controller manager's signers that may have a CA of its own. */
function signer(name: string, domain?: TrustDomain): FileFlag[] {
  const [flag, keyFlag] = [`cluster-signing-${name}-cert-file`, `cluster-signing-${name}-key-file`];
  return [
    { flag, purpose: 'signer', domain, mayHoldOtherCAs: true, keyFlag },
    plain(keyFlag, 'key'),
  ];
}

const reloaded = (...flags: FileFlag[]): FileFlag[] =>
  flags.map((flag) => ({ ...flag, reloaded: true }));

const CLIENT_CA = trust('client-ca-file', 'cluster-client', 'pki/ca.crt');
const PROXY_CA = trust('requestheader-client-ca-file', 'front-proxy', 'pki/front-proxy-ca.crt');

const controller = (name: 'controller-manager' | 'scheduler'): FileFlag[] => [
  kubeconfig('kubeconfig', name),
  { ...kubeconfig('authentication-kubeconfig', name), file: undefined },
  { ...kubeconfig('authorization-kubeconfig', name), file: undefined },
  ...serving(`${name}-server`),
  CLIENT_CA,
  PROXY_CA,
];

export const FILE_FLAGS: Record<ComponentName, FileFlag[]> = {
  etcd: [
    ...reloaded(
      ...pair('cert-file', 'key-file', 'serving', 'etcd-server'),
      ...pair('peer-cert-file', 'peer-key-file', 'peer', 'etcd-peer'),
    ),
    trust('trusted-ca-file', 'etcd-client', 'pki/etcd/ca.crt'),
    trust('peer-trusted-ca-file', 'etcd-peer', 'pki/etcd/ca.crt'),
    ...reloaded(
      plain('client-crl-file', 'config', 'pki/etcd/ca.crl'),
      plain('peer-crl-file', 'config', 'pki/etcd/ca.crl'),
    ),
  ],
  'kube-apiserver': [
    ...reloaded(...serving('apiserver')),
    ...pair('etcd-certfile', 'etcd-keyfile', 'client', 'apiserver-etcd-client'),
    ...pair(
      'kubelet-client-certificate',
      'kubelet-client-key',
      'client',
      'apiserver-kubelet-client',
    ),
    ...pair('proxy-client-cert-file', 'proxy-client-key-file', 'client', 'front-proxy-client'),
    ...reloaded(CLIENT_CA, PROXY_CA),
    trust('etcd-cafile', 'etcd-server', 'pki/etcd/ca.crt'),
    {
      ...trust('kubelet-certificate-authority', 'cluster-server', 'pki/ca.crt'),
      mayHoldOtherCAs: true,
      oftenUnset: true,
    },
    plain('oidc-ca-file', 'trust'),
    plain('service-account-signing-key-file', 'token-signing', 'pki/sa.key'),
    plain('service-account-key-file', 'token-verifying', 'pki/sa.pub'),
    plain('token-auth-file', 'token-file', 'token.csv'),
    plain('basic-auth-file', 'password-file'),
    plain('authentication-config', 'config', 'authentication.yaml'),
    plain('authorization-config', 'config'),
    plain('authorization-policy-file', 'config', 'abac.jsonl'),
    plain('admission-control-config-file', 'config'),
    plain('encryption-provider-config', 'config', 'encryption.yaml'),
    plain('authentication-token-webhook-config-file', 'kubeconfig'),
    plain('authorization-webhook-config-file', 'kubeconfig'),
  ],
  'kube-controller-manager': [
    ...controller('controller-manager'),
    ...reloaded(
      {
        ...plain('cluster-signing-cert-file', 'signer', 'pki/ca.crt'),
        preferredFile: 'pki/ca-signer.crt',
        domain: 'cluster-client',
        keyFlag: 'cluster-signing-key-file',
      },
      plain('cluster-signing-key-file', 'key', 'pki/ca.key'),
    ),
    ...signer('kube-apiserver-client', 'cluster-client'),
    ...signer('kubelet-client', 'cluster-client'),
    ...signer('kubelet-serving', 'cluster-server'),
    ...signer('legacy-unknown'),
    {
      ...trust('root-ca-file', 'cluster-server', 'pki/ca.crt'),
      preferredFile: 'pki/ca-chain.crt',
      mayHoldOtherCAs: true,
    },
    plain('service-account-private-key-file', 'token-signing', 'pki/sa.key'),
  ],
  'kube-scheduler': controller('scheduler'),
  kubelet: [
    kubeconfig('kubeconfig', 'kubelet-client'),
    {
      ...plain('bootstrap-kubeconfig', 'kubeconfig', 'bootstrap-kubelet.conf'),
      domain: 'cluster-client',
    },
    ...serving('kubelet-server'),
    CLIENT_CA,
  ],
  'kube-proxy': [kubeconfig('kubeconfig', 'kube-proxy')],
};

/** The table's row for a flag, which is named without its dashes. */
export function fileFlag(component: ComponentName, flag: string): FileFlag | undefined {
  return FILE_FLAGS[component].find((row) => row.flag === flag);
}

/** The file that a flag names in a node's configuration folder. The table must have one. */
export function usualFile(component: ComponentName, flag: string): string {
  const file = fileFlag(component, flag)?.file;
  if (file === undefined) throw new Error(`${component} has no usual file for --${flag}`);
  return file;
}

/** The same file, as an absolute path on a node. */
export function usualPath(component: ComponentName, flag: string): string {
  return `${KUBERNETES_DIR}/${usualFile(component, flag)}`;
}

/** Whether a running component reloads the flag's file. Other files are read only at startup. */
export function reloadsFile(component: ComponentName, flag: string): boolean {
  return fileFlag(component, flag)?.reloaded ?? false;
}

/** The components that trust one of these CAs, or present a certificate from one. */
export function componentsReachedBy(...authorities: AuthorityName[]): ComponentName[] {
  const domains = domainsServedBy(...authorities);
  const usesDomain = ({ domain, purpose }: FileFlag): boolean =>
    domain !== undefined &&
    // A kubeconfig also holds the CA of the API server.
    (domains.includes(domain) || (purpose === 'kubeconfig' && domains.includes('cluster-server')));
  return COMPONENTS.filter((component) => FILE_FLAGS[component].some(usesDomain));
}
