import { isDiscoverable, jwksUriOf } from '../../tokens/discovery.ts';
import { admissionFlags } from './admission.ts';
import { authenticationFlags } from './authentication.ts';
import { authorizationFlags } from './authorization.ts';
import { type Cluster, nodePlaceholders, subjectOf } from '../cluster.ts';
import type { ComponentName } from '../../kubernetes/components.ts';
import { fileFlag, usualFile } from '../../kubernetes/file-flags.ts';
import { nodesWith, signsOnNodes } from '../config/config.ts';
import { encryptionFlags } from './encryption.ts';
import { type WantedFlags, file } from './flag-values.ts';
import { authorityFiles } from '../layout.ts';
import type { NodeConfig } from '../config/schema.ts';
import { httpsUrl } from '../config/values.ts';
import { ETCD_PORT } from '../../kubernetes/ports.ts';

export { type WantedFlags, type FlagValue, formatFlags } from './flag-values.ts';

/** Sets each of these flags to its usual file. */
function files(component: ComponentName, ...flags: string[]): WantedFlags {
  return Object.fromEntries(flags.map((flag) => [flag, file(usualFile(component, flag))]));
}

const preferredFile = (component: ComponentName, flag: string): WantedFlags => ({
  [flag]: file(fileFlag(component, flag)!.preferredFile!),
});

/** The flags that tie a component to its credentials, and close what Kubernetes leaves open. */
export function componentFlags(
  cluster: Cluster,
  node: NodeConfig,
  component: ComponentName,
): WantedFlags {
  return BUILDERS[component](cluster, node);
}

const serving = (component: ComponentName): WantedFlags =>
  files(component, 'tls-cert-file', 'tls-private-key-file', 'client-ca-file');

const frontProxy = (cluster: Cluster, node: NodeConfig, component: ComponentName): WantedFlags => ({
  ...files(component, 'requestheader-client-ca-file'),
  'requestheader-allowed-names': [
    subjectOf(cluster, 'front-proxy-client', nodePlaceholders(node)).user,
    ...cluster.config.authentication.proxies,
  ].join(','),
  'requestheader-username-headers': 'X-Remote-User',
  'requestheader-group-headers': 'X-Remote-Group',
  'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
});

/**
 * The flags that the controller manager and the scheduler share. Both ask the API server to
 * authenticate and authorize their callers.
 */
function controller(cluster: Cluster, node: NodeConfig, component: ComponentName): WantedFlags {
  const kubeconfig = file(usualFile(component, 'kubeconfig'));
  return {
    kubeconfig,
    'authentication-kubeconfig': kubeconfig,
    'authorization-kubeconfig': kubeconfig,
    ...serving(component),
    ...frontProxy(cluster, node, component),
  };
}

/**
 * A node that runs etcd uses only its own member, so restarting another member fails no request.
 */
function etcdServers({ config }: Cluster, node: NodeConfig): string | undefined {
  if (node.roles.includes('etcd')) return httpsUrl('127.0.0.1', ETCD_PORT);
  const members = nodesWith(config, 'etcd');
  return members.map(({ addresses }) => httpsUrl(addresses[0]!, ETCD_PORT)).join(',') || undefined;
}

/**
 * A URL under the issuer. Kubernetes' default is each API server's own address, which differs among
 * them.
 */
const jwksUri = (issuer: string): string | undefined =>
  isDiscoverable(issuer) ? jwksUriOf(issuer) : undefined;

const BUILDERS: Record<ComponentName, (cluster: Cluster, node: NodeConfig) => WantedFlags> = {
  etcd({ draft }) {
    const hasCrl = draft.read(authorityFiles('etcd').crl) !== undefined;
    return {
      ...files('etcd', 'cert-file', 'key-file', 'trusted-ca-file'),
      'client-cert-auth': 'true',
      ...(hasCrl && files('etcd', 'client-crl-file')),
      ...files('etcd', 'peer-cert-file', 'peer-key-file', 'peer-trusted-ca-file'),
      'peer-client-cert-auth': 'true',
      ...(hasCrl && files('etcd', 'peer-crl-file')),
    };
  },

  'kube-apiserver': (cluster, node) => ({
    ...serving('kube-apiserver'),
    ...authenticationFlags(cluster),
    ...authorizationFlags(cluster),
    ...admissionFlags(cluster),
    ...encryptionFlags(cluster),
    'etcd-servers': etcdServers(cluster, node),
    ...files(
      'kube-apiserver',
      'etcd-cafile',
      'etcd-certfile',
      'etcd-keyfile',
      'kubelet-certificate-authority',
      'kubelet-client-certificate',
      'kubelet-client-key',
    ),
    // The default tries the host name first, which a kubelet's certificate has but DNS may not.
    'kubelet-preferred-address-types': 'InternalIP,ExternalIP,Hostname',
    ...files('kube-apiserver', 'proxy-client-cert-file', 'proxy-client-key-file'),
    ...frontProxy(cluster, node, 'kube-apiserver'),
    'api-audiences': cluster.config.serviceAccount.audiences?.join(','),
    'service-account-issuer': cluster.config.serviceAccount.issuers,
    'service-account-jwks-uri': jwksUri(cluster.config.serviceAccount.issuer),
    ...files('kube-apiserver', 'service-account-key-file', 'service-account-signing-key-file'),
    'service-cluster-ip-range': cluster.config.serviceCIDR.join(','),
  }),

  'kube-controller-manager'(cluster, node) {
    const { config, draft } = cluster;
    const name = 'kube-controller-manager';
    const hasChain = draft.read(authorityFiles('cluster').chain) !== undefined;
    return {
      ...controller(cluster, node, name),
      ...(hasChain ? preferredFile(name, 'root-ca-file') : files(name, 'root-ca-file')),
      ...(signsOnNodes(config) && {
        ...preferredFile(name, 'cluster-signing-cert-file'),
        ...files(name, 'cluster-signing-key-file'),
      }),
      ...files(name, 'service-account-private-key-file'),
      'use-service-account-credentials': 'true',
      controllers: '*,bootstrapsigner,tokencleaner',
    };
  },

  'kube-scheduler': (cluster, node) => controller(cluster, node, 'kube-scheduler'),

  kubelet: (_, { name, join }) => ({
    'hostname-override': name,
    ...files('kubelet', 'kubeconfig'),
    ...(join === 'token' && files('kubelet', 'bootstrap-kubeconfig')),
    // A kubelet that rotates its certificate no longer reads the one in kubelet.conf.
    'rotate-certificates': String(join === 'token'),
    ...serving('kubelet'),
    'anonymous-auth': 'false',
    'authentication-token-webhook': 'true',
    'authorization-mode': 'Webhook',
    'read-only-port': '0',
  }),

  'kube-proxy': (_, { name }) => ({
    'hostname-override': name,
    ...files('kube-proxy', 'kubeconfig'),
  }),
};
