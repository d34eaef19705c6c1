import { isDiscoverable, defaultJwksUri } from '../../tokens/discovery.ts';
import { admissionFlags } from './admission.ts';
import { authenticationFlags } from './authentication.ts';
import { authorizationFlags } from './authorization.ts';
import { type Cluster, nodePlaceholders, profileUserAndGroups } from '../cluster.ts';
import type { ComponentName } from '../../kubernetes/components.ts';
import { fileFlag, usualFile } from '../../kubernetes/file-flags.ts';
import { nodesWithRole, controllerManagerHasCAKey } from '../config/config.ts';
import { encryptionFlags } from './encryption.ts';
import { type WantedFlags, bundleFile } from './flag-values.ts';
import { authorityFiles } from '../layout.ts';
import type { NodeConfig } from '../config/schema.ts';
import { httpsUrl } from '../config/values.ts';
import { ETCD_PORT } from '../../kubernetes/ports.ts';

export { type WantedFlags, type FlagValue, formatFlags } from './flag-values.ts';

/** Sets each of these flags to its usual file. */
function fileFlags(component: ComponentName, ...flags: string[]): WantedFlags {
  return Object.fromEntries(flags.map((flag) => [flag, bundleFile(usualFile(component, flag))]));
}

const preferredFile = (component: ComponentName, flag: string): WantedFlags => ({
  [flag]: bundleFile(fileFlag(component, flag)!.preferredFile!),
});

/** The flags that tie a component to its credentials, and close what Kubernetes leaves open. */
export function componentFlags(
  cluster: Cluster,
  node: NodeConfig,
  component: ComponentName,
): WantedFlags {
  return FLAG_BUILDERS[component](cluster, node);
}

const servingFlags = (component: ComponentName): WantedFlags =>
  fileFlags(component, 'tls-cert-file', 'tls-private-key-file', 'client-ca-file');

const frontProxyFlags = (
  cluster: Cluster,
  node: NodeConfig,
  component: ComponentName,
): WantedFlags => ({
  ...fileFlags(component, 'requestheader-client-ca-file'),
  'requestheader-allowed-names': [
    profileUserAndGroups(cluster, 'front-proxy-client', nodePlaceholders(node)).user,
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
function controllerFlags(
  cluster: Cluster,
  node: NodeConfig,
  component: ComponentName,
): WantedFlags {
  const kubeconfig = bundleFile(usualFile(component, 'kubeconfig'));
  return {
    kubeconfig,
    'authentication-kubeconfig': kubeconfig,
    'authorization-kubeconfig': kubeconfig,
    ...servingFlags(component),
    ...frontProxyFlags(cluster, node, component),
  };
}

/**
 * A node that runs etcd uses only its own member, so restarting another member fails no request.
 */
function etcdServers({ config }: Cluster, node: NodeConfig): string | undefined {
  if (node.roles.includes('etcd')) return httpsUrl('127.0.0.1', ETCD_PORT);
  const members = nodesWithRole(config, 'etcd');
  return members.map(({ addresses }) => httpsUrl(addresses[0]!, ETCD_PORT)).join(',') || undefined;
}

/**
 * A URL under the issuer. Kubernetes' default is each API server's own address, which differs among
 * them.
 */
const discoverableJwksUri = (issuer: string): string | undefined =>
  isDiscoverable(issuer) ? defaultJwksUri(issuer) : undefined;

const FLAG_BUILDERS: Record<ComponentName, (cluster: Cluster, node: NodeConfig) => WantedFlags> = {
  etcd({ draft }) {
    const hasCrl = draft.read(authorityFiles('etcd').crl) !== undefined;
    return {
      ...fileFlags('etcd', 'cert-file', 'key-file', 'trusted-ca-file'),
      'client-cert-auth': 'true',
      ...(hasCrl && fileFlags('etcd', 'client-crl-file')),
      ...fileFlags('etcd', 'peer-cert-file', 'peer-key-file', 'peer-trusted-ca-file'),
      'peer-client-cert-auth': 'true',
      ...(hasCrl && fileFlags('etcd', 'peer-crl-file')),
    };
  },

  'kube-apiserver': (cluster, node) => ({
    ...servingFlags('kube-apiserver'),
    ...authenticationFlags(cluster),
    ...authorizationFlags(cluster),
    ...admissionFlags(cluster),
    ...encryptionFlags(cluster),
    'etcd-servers': etcdServers(cluster, node),
    ...fileFlags(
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
    ...fileFlags('kube-apiserver', 'proxy-client-cert-file', 'proxy-client-key-file'),
    ...frontProxyFlags(cluster, node, 'kube-apiserver'),
    'api-audiences': cluster.config.serviceAccount.audiences?.join(','),
    'service-account-issuer': cluster.config.serviceAccount.issuers,
    'service-account-jwks-uri': discoverableJwksUri(cluster.config.serviceAccount.issuer),
    ...fileFlags('kube-apiserver', 'service-account-key-file', 'service-account-signing-key-file'),
    'service-cluster-ip-range': cluster.config.serviceCIDR.join(','),
  }),

  'kube-controller-manager'(cluster, node) {
    const { config, draft } = cluster;
    const name = 'kube-controller-manager';
    const hasChain = draft.read(authorityFiles('cluster').chain) !== undefined;
    return {
      ...controllerFlags(cluster, node, name),
      ...(hasChain ? preferredFile(name, 'root-ca-file') : fileFlags(name, 'root-ca-file')),
      ...(controllerManagerHasCAKey(config) && {
        ...preferredFile(name, 'cluster-signing-cert-file'),
        ...fileFlags(name, 'cluster-signing-key-file'),
      }),
      ...fileFlags(name, 'service-account-private-key-file'),
      'use-service-account-credentials': 'true',
      controllers: '*,bootstrapsigner,tokencleaner',
    };
  },

  'kube-scheduler': (cluster, node) => controllerFlags(cluster, node, 'kube-scheduler'),

  kubelet: (_, { name, join }) => ({
    'hostname-override': name,
    ...fileFlags('kubelet', 'kubeconfig'),
    ...(join === 'token' && fileFlags('kubelet', 'bootstrap-kubeconfig')),
    // A kubelet that rotates its certificate no longer reads the one in kubelet.conf.
    'rotate-certificates': String(join === 'token'),
    ...servingFlags('kubelet'),
    'anonymous-auth': 'false',
    'authentication-token-webhook': 'true',
    'authorization-mode': 'Webhook',
    'read-only-port': '0',
  }),

  'kube-proxy': (_, { name }) => ({
    'hostname-override': name,
    ...fileFlags('kube-proxy', 'kubeconfig'),
  }),
};
