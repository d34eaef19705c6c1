import { type ComponentName, COMPONENTS } from './components.ts';
import { type CredentialRole, NODE_CREDENTIALS, type NodeCredentialRole } from './credentials.ts';
import { type AuthorityName, domainsServedBy, type TrustDomain } from './trust-domains.ts';
import { KUBERNETES_DIR } from './paths.ts';

// The one table of each component's flags that name files. What `pki flags` writes, what the
// inventory follows and what a change must restart all come from here.

export type FilePurpose =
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
  purpose: FilePurpose;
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

const basicFlag = (flag: string, purpose: FilePurpose, file?: string): FileFlag => ({
  flag,
  purpose,
  file,
});

const trustFlag = (flag: string, domain: TrustDomain, file: string): FileFlag => ({
  ...basicFlag(flag, 'trust', file),
  domain,
});

function kubeconfigFlag(flag: string, role: NodeCredentialRole): FileFlag {
  const { domain, file } = NODE_CREDENTIALS[role];
  return { ...basicFlag(flag, 'kubeconfig', file), domain, role };
}

function keyPairFlags(
  flag: string,
  keyFlag: string,
  purpose: FilePurpose,
  role: NodeCredentialRole,
): FileFlag[] {
  const { domain, file } = NODE_CREDENTIALS[role];
  return [
    { ...basicFlag(flag, purpose, `${file}.crt`), domain, role, keyFlag },
    basicFlag(keyFlag, 'key', `${file}.key`),
  ];
}

const servingFlags = (role: NodeCredentialRole): FileFlag[] =>
  keyPairFlags('tls-cert-file', 'tls-private-key-file', 'serving', role);

/** One of the controller manager's signers that may have a CA of its own. */
function signerFlags(name: string, domain?: TrustDomain): FileFlag[] {
  const [flag, keyFlag] = [`cluster-signing-${name}-cert-file`, `cluster-signing-${name}-key-file`];
  return [
    { flag, purpose: 'signer', domain, mayHoldOtherCAs: true, keyFlag },
    basicFlag(keyFlag, 'key'),
  ];
}

const markReloaded = (...flags: FileFlag[]): FileFlag[] =>
  flags.map((flag) => ({ ...flag, reloaded: true }));

const CLIENT_CA = trustFlag('client-ca-file', 'cluster-client', 'pki/ca.crt');
const PROXY_CA = trustFlag('requestheader-client-ca-file', 'front-proxy', 'pki/front-proxy-ca.crt');

/** Each value names a certificate and its key. They may be from any CA, such as a public one. */
const SNI_PAIR: FileFlag = {
  flag: 'tls-sni-cert-key',
  purpose: 'serving',
  role: 'server',
  reloaded: true,
};

const controllerFlags = (name: 'controller-manager' | 'scheduler'): FileFlag[] => [
  kubeconfigFlag('kubeconfig', name),
  { ...kubeconfigFlag('authentication-kubeconfig', name), file: undefined },
  { ...kubeconfigFlag('authorization-kubeconfig', name), file: undefined },
  ...servingFlags(`${name}-server`),
  SNI_PAIR,
  CLIENT_CA,
  PROXY_CA,
];

export const FILE_FLAGS: Record<ComponentName, FileFlag[]> = {
  etcd: [
    ...markReloaded(
      ...keyPairFlags('cert-file', 'key-file', 'serving', 'etcd-server'),
      ...keyPairFlags('peer-cert-file', 'peer-key-file', 'peer', 'etcd-peer'),
    ),
    trustFlag('trusted-ca-file', 'etcd-client', 'pki/etcd/ca.crt'),
    trustFlag('peer-trusted-ca-file', 'etcd-peer', 'pki/etcd/ca.crt'),
    ...markReloaded(
      basicFlag('client-crl-file', 'config', 'pki/etcd/ca.crl'),
      basicFlag('peer-crl-file', 'config', 'pki/etcd/ca.crl'),
    ),
  ],
  'kube-apiserver': [
    ...markReloaded(...servingFlags('apiserver')),
    SNI_PAIR,
    ...keyPairFlags('etcd-certfile', 'etcd-keyfile', 'client', 'apiserver-etcd-client'),
    ...keyPairFlags(
      'kubelet-client-certificate',
      'kubelet-client-key',
      'client',
      'apiserver-kubelet-client',
    ),
    ...keyPairFlags(
      'proxy-client-cert-file',
      'proxy-client-key-file',
      'client',
      'front-proxy-client',
    ),
    ...markReloaded(CLIENT_CA, PROXY_CA),
    trustFlag('etcd-cafile', 'etcd-server', 'pki/etcd/ca.crt'),
    {
      ...trustFlag('kubelet-certificate-authority', 'cluster-server', 'pki/ca.crt'),
      mayHoldOtherCAs: true,
      oftenUnset: true,
    },
    basicFlag('oidc-ca-file', 'trust'),
    basicFlag('service-account-signing-key-file', 'token-signing', 'pki/sa.key'),
    basicFlag('service-account-key-file', 'token-verifying', 'pki/sa.pub'),
    basicFlag('token-auth-file', 'token-file', 'token.csv'),
    basicFlag('basic-auth-file', 'password-file'),
    basicFlag('authentication-config', 'config', 'authentication.yaml'),
    basicFlag('authorization-config', 'config'),
    basicFlag('authorization-policy-file', 'config', 'abac.jsonl'),
    basicFlag('admission-control-config-file', 'config'),
    basicFlag('encryption-provider-config', 'config', 'encryption.yaml'),
    basicFlag('authentication-token-webhook-config-file', 'kubeconfig'),
    basicFlag('authorization-webhook-config-file', 'kubeconfig'),
  ],
  'kube-controller-manager': [
    ...controllerFlags('controller-manager'),
    ...markReloaded(
      {
        ...basicFlag('cluster-signing-cert-file', 'signer', 'pki/ca.crt'),
        preferredFile: 'pki/ca-signer.crt',
        domain: 'cluster-client',
        keyFlag: 'cluster-signing-key-file',
      },
      basicFlag('cluster-signing-key-file', 'key', 'pki/ca.key'),
    ),
    ...signerFlags('kube-apiserver-client', 'cluster-client'),
    ...signerFlags('kubelet-client', 'cluster-client'),
    ...signerFlags('kubelet-serving', 'cluster-server'),
    ...signerFlags('legacy-unknown'),
    {
      ...trustFlag('root-ca-file', 'cluster-server', 'pki/ca.crt'),
      preferredFile: 'pki/ca-chain.crt',
      mayHoldOtherCAs: true,
    },
    basicFlag('service-account-private-key-file', 'token-signing', 'pki/sa.key'),
  ],
  'kube-scheduler': controllerFlags('scheduler'),
  kubelet: [
    kubeconfigFlag('kubeconfig', 'kubelet-client'),
    {
      ...basicFlag('bootstrap-kubeconfig', 'kubeconfig', 'bootstrap-kubelet.conf'),
      domain: 'cluster-client',
    },
    ...servingFlags('kubelet-server'),
    CLIENT_CA,
  ],
  'kube-proxy': [kubeconfigFlag('kubeconfig', 'kube-proxy')],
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
export function componentsUsingAuthorities(...authorities: AuthorityName[]): ComponentName[] {
  const domains = domainsServedBy(...authorities);
  const usesDomain = ({ domain, purpose }: FileFlag): boolean =>
    domain !== undefined &&
    // A kubeconfig also holds the CA of the API server.
    (domains.includes(domain) || (purpose === 'kubeconfig' && domains.includes('cluster-server')));
  return COMPONENTS.filter((component) => FILE_FLAGS[component].some(usesDomain));
}
