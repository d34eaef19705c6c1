import { isDiscoverable, jwksUriOf } from '../../tokens/discovery.ts';
import { admissionFlags } from './admission.ts';
import { authenticationFlags } from './authentication.ts';
import { authorizationFlags } from './authorization.ts';
import { type Cluster, nodePlaceholders, subjectOf } from '../cluster.ts';
import type { Component } from '../../kubernetes/components.ts';
import { nodesWith, signsOnNodes } from '../config/config.ts';
import { encryptionFlags } from './encryption.ts';
import { type ComponentFlags, file, type FlagValue } from './flag-values.ts';
import { authorityFiles } from '../layout.ts';
import type { NodeConfig } from '../config/schema.ts';
import { ETCD_PORT, httpsUrl } from '../config/values.ts';

export { type ComponentFlags, type FlagValue, formatFlags } from './flag-values.ts';

const pki = (path: string): FlagValue => file(`pki/${path}`);

/** The flags that tie a component to its credentials, and close what Kubernetes leaves open. */
export function componentFlags(
  cluster: Cluster,
  node: NodeConfig,
  component: Component,
): ComponentFlags {
  return BUILDERS[component](cluster, node);
}

const serving = (stem: string): ComponentFlags => ({
  'tls-cert-file': pki(`${stem}.crt`),
  'tls-private-key-file': pki(`${stem}.key`),
  'client-ca-file': pki('ca.crt'),
});

const frontProxy = (cluster: Cluster, node: NodeConfig): ComponentFlags => ({
  'requestheader-client-ca-file': pki('front-proxy-ca.crt'),
  'requestheader-allowed-names': [
    subjectOf(cluster, 'front-proxy-client', nodePlaceholders(node)).user,
    ...cluster.config.authentication.proxies,
  ].join(','),
  'requestheader-username-headers': 'X-Remote-User',
  'requestheader-group-headers': 'X-Remote-Group',
  'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
});

/** What the controller manager and the scheduler share: the API server judges their callers. */
const controller = (cluster: Cluster, node: NodeConfig, stem: string): ComponentFlags => ({
  kubeconfig: file(`${stem}.conf`),
  'authentication-kubeconfig': file(`${stem}.conf`),
  'authorization-kubeconfig': file(`${stem}.conf`),
  ...serving(stem),
  ...frontProxy(cluster, node),
});

/** Beside a member, that member alone: then restarting another one fails no request. */
function etcdServers({ config }: Cluster, node: NodeConfig): string | undefined {
  if (node.roles.includes('etcd')) return httpsUrl('127.0.0.1', ETCD_PORT);
  const members = nodesWith(config, 'etcd');
  return members.map(({ addresses }) => httpsUrl(addresses[0]!, ETCD_PORT)).join(',') || undefined;
}

/** Under the issuer; the default is one API server's own address, which differs among them. */
const jwksUri = (issuer: string): string | undefined =>
  isDiscoverable(issuer) ? jwksUriOf(issuer) : undefined;

const BUILDERS: Record<Component, (cluster: Cluster, node: NodeConfig) => ComponentFlags> = {
  etcd({ draft }) {
    const crl = draft.read(authorityFiles('etcd').crl) && pki('etcd/ca.crl');
    return {
      'cert-file': pki('etcd/server.crt'),
      'key-file': pki('etcd/server.key'),
      'trusted-ca-file': pki('etcd/ca.crt'),
      'client-cert-auth': 'true',
      'client-crl-file': crl,
      'peer-cert-file': pki('etcd/peer.crt'),
      'peer-key-file': pki('etcd/peer.key'),
      'peer-trusted-ca-file': pki('etcd/ca.crt'),
      'peer-client-cert-auth': 'true',
      'peer-crl-file': crl,
    };
  },

  'kube-apiserver': (cluster, node) => ({
    ...serving('apiserver'),
    ...authenticationFlags(cluster),
    ...authorizationFlags(cluster),
    ...admissionFlags(cluster),
    ...encryptionFlags(cluster),
    'etcd-servers': etcdServers(cluster, node),
    'etcd-cafile': pki('etcd/ca.crt'),
    'etcd-certfile': pki('apiserver-etcd-client.crt'),
    'etcd-keyfile': pki('apiserver-etcd-client.key'),
    'kubelet-certificate-authority': pki('ca.crt'),
    'kubelet-client-certificate': pki('apiserver-kubelet-client.crt'),
    'kubelet-client-key': pki('apiserver-kubelet-client.key'),
    // The default tries the host name first, which a kubelet's certificate has but DNS may not.
    'kubelet-preferred-address-types': 'InternalIP,ExternalIP,Hostname',
    'proxy-client-cert-file': pki('front-proxy-client.crt'),
    'proxy-client-key-file': pki('front-proxy-client.key'),
    ...frontProxy(cluster, node),
    'api-audiences': cluster.config.serviceAccount.audiences?.join(','),
    'service-account-issuer': cluster.config.serviceAccount.issuers,
    'service-account-jwks-uri': jwksUri(cluster.config.serviceAccount.issuer),
    'service-account-key-file': pki('sa.pub'),
    'service-account-signing-key-file': pki('sa.key'),
    'service-cluster-ip-range': cluster.config.serviceCIDR.join(','),
  }),

  'kube-controller-manager'(cluster, node) {
    const { config, draft } = cluster;
    const signs = signsOnNodes(config);
    return {
      ...controller(cluster, node, 'controller-manager'),
      'root-ca-file': pki(draft.read(authorityFiles('cluster').chain) ? 'ca-chain.crt' : 'ca.crt'),
      'cluster-signing-cert-file': signs ? pki('ca-signer.crt') : undefined,
      'cluster-signing-key-file': signs ? pki('ca.key') : undefined,
      'service-account-private-key-file': pki('sa.key'),
      'use-service-account-credentials': 'true',
      controllers: '*,bootstrapsigner,tokencleaner',
    };
  },

  'kube-scheduler': (cluster, node) => controller(cluster, node, 'scheduler'),

  kubelet: (_, { name, join }) => ({
    'hostname-override': name,
    kubeconfig: file('kubelet.conf'),
    'bootstrap-kubeconfig': join === 'token' ? file('bootstrap-kubelet.conf') : undefined,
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
    kubeconfig: file('kube-proxy.conf'),
  }),
};
