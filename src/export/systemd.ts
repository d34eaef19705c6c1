import { isIP } from 'node:net';
import { posix } from 'node:path';
import ipaddr from 'ipaddr.js';
import type { Cluster } from '../cluster/cluster.ts';
import { type ComponentName, componentsOn } from '../kubernetes/components.ts';
import { nodesWithRole } from '../cluster/config/config.ts';
import { componentFlags, type WantedFlags, formatFlags } from '../cluster/wanted/flags.ts';
import type { NodeConfig } from '../cluster/config/schema.ts';
import { httpsUrl } from '../cluster/config/values.ts';
import { ETCD_PEER_PORT, ETCD_PORT } from '../kubernetes/ports.ts';
import { fillTemplate } from '../yaml/template.ts';
import { renderYaml } from '../yaml/write.ts';
import { type SystemdFile, unitFile } from './unit-file.ts';
import { PLAIN_SYSTEMD } from '../distributions/systemd.ts';
import { apiServerPort } from '../cluster/server-urls.ts';

/** Where things are on the node. */
export interface NodeFolders {
  installDir: string;
  binDir: string;
}

export const KUBELET_CONFIG = 'kubelet-config.yaml';

interface Service {
  description: string;
  after?: string;
  /** The program tells systemd when it is ready. */
  notifies?: boolean;
  /** The flags that it needs to run, besides the security flags. */
  flags(cluster: Cluster, node: NodeConfig): WantedFlags;
}

const loopbackFlags = (): WantedFlags => ({ 'bind-address': '127.0.0.1' });

const SERVICES: Record<ComponentName, Service> = {
  etcd: { description: 'etcd', notifies: true, flags: etcdMemberFlags },
  'kube-apiserver': {
    description: 'Kubernetes API server',
    after: 'etcd.service',
    notifies: true,
    flags: (cluster, node) => ({
      'advertise-address': routableAddress(node),
      'secure-port': `${apiServerPort(cluster.config, node)}`,
      // kube-proxy and network plugins run privileged.
      'allow-privileged': 'true',
      // Without this, one open watch delays a restart by a minute.
      'shutdown-watch-termination-grace-period': '5s',
    }),
  },
  'kube-controller-manager': {
    description: 'Kubernetes controller manager',
    after: 'kube-apiserver.service',
    flags: loopbackFlags,
  },
  'kube-scheduler': {
    description: 'Kubernetes scheduler',
    after: 'kube-apiserver.service',
    flags: loopbackFlags,
  },
  kubelet: {
    description: 'Kubernetes kubelet',
    after: 'containerd.service crio.service',
    // The API server calls the kubelet at this address, which its certificate must name.
    flags: (_, node) => ({ config: { file: KUBELET_CONFIG }, 'node-ip': routableAddress(node) }),
  },
  'kube-proxy': { description: 'Kubernetes network proxy', flags: () => ({}) },
};

/** A unit for each component of `node`, and the kubelet's config file. */
export function nodeUnits(cluster: Cluster, node: NodeConfig, folders: NodeFolders): SystemdFile[] {
  return componentsOn(node).flatMap((component) => {
    const { description, after, notifies, flags: ownFlags } = SERVICES[component];
    const all = { ...ownFlags(cluster, node), ...componentFlags(cluster, node, component) };
    const flags = formatFlags(all, folders.installDir);
    const kubelet = component === 'kubelet' ? splitKubeletFlags(cluster, flags) : undefined;
    const [sections] = fillTemplate('systemd/component.yaml', {
      description,
      after: ['network-online.target', after].filter(Boolean).join(' '),
      type: notifies ? 'notify' : 'exec',
      environmentFile: `-/etc/default/${component}`,
      command: [
        posix.join(folders.binDir, component),
        ...(kubelet?.flags ?? flags),
        { variable: 'EXTRA_ARGS' },
      ],
    });
    return [unitFile(`${component}.service`, sections), ...(kubelet ? [kubelet.config] : [])];
  });
}

/** The service and the timer that run `command` daily. */
export function renewalUnits(command: string[]): SystemdFile[] {
  const [service, timer] = fillTemplate('systemd/renew.yaml', { command });
  return [unitFile('pki-renew.service', service), unitFile('pki-renew.timer', timer)];
}

/** Kubernetes refuses to advertise a host name or a loopback address. */
function routableAddress({ addresses }: NodeConfig): string | undefined {
  return addresses.find((address) => isIP(address) && ipaddr.parse(address).range() !== 'loopback');
}

function etcdMemberFlags({ config, name }: Cluster, node: NodeConfig): WantedFlags {
  const address = node.addresses[0]!;
  const peerUrl = ({ addresses }: NodeConfig): string => httpsUrl(addresses[0]!, ETCD_PEER_PORT);
  // etcd cannot listen on a host name. The API server on the same node calls it on loopback.
  const listenAddress = isIP(address) ? address : '0.0.0.0';
  const clientHosts = ['0.0.0.0', '127.0.0.1'].includes(listenAddress)
    ? [listenAddress]
    : ['127.0.0.1', listenAddress];
  const members = nodesWithRole(config, 'etcd').map(
    (member) => `${member.name}=${peerUrl(member)}`,
  );
  return {
    name: node.name,
    'data-dir': PLAIN_SYSTEMD.etcdDataDir,
    'listen-client-urls': clientHosts.map((host) => httpsUrl(host, ETCD_PORT)).join(','),
    'advertise-client-urls': httpsUrl(address, ETCD_PORT),
    'listen-peer-urls': httpsUrl(listenAddress, ETCD_PEER_PORT),
    'initial-advertise-peer-urls': peerUrl(node),
    'initial-cluster': members.join(','),
    'initial-cluster-token': name,
  };
}

const parseBoolean = (text: string): boolean => text === 'true';

/** The flags that Kubernetes has deprecated in favour of a field of the config file. */
const KUBELET_FIELDS: Record<string, [field: string, parse: (text: string) => unknown]> = {
  'tls-cert-file': ['tlsCertFile', String],
  'tls-private-key-file': ['tlsPrivateKeyFile', String],
  'rotate-certificates': ['rotateCertificates', parseBoolean],
  'client-ca-file': ['authentication.x509.clientCAFile', String],
  'anonymous-auth': ['authentication.anonymous.enabled', parseBoolean],
  'authentication-token-webhook': ['authentication.webhook.enabled', parseBoolean],
  'authorization-mode': ['authorization.mode', String],
  'read-only-port': ['readOnlyPort', Number],
};

function splitKubeletFlags(
  { config }: Cluster,
  all: string[],
): { flags: string[]; config: SystemdFile } {
  const [settings] = fillTemplate(`systemd/${KUBELET_CONFIG}`, {
    dnsDomain: config.dnsDomain,
    dnsAddresses: [dnsAddress(config.serviceCIDR[0]!)],
  }) as [Record<string, unknown>];
  const flags: string[] = [];
  for (const flag of all) {
    const [, name, value] = /^--([^=]+)=(.*)$/s.exec(flag)!;
    const [field, parse] = KUBELET_FIELDS[name!] ?? [];
    if (field) setField(settings, field.split('.'), parse!(value!));
    else flags.push(flag);
  }
  return { flags, config: { name: KUBELET_CONFIG, content: renderYaml(settings) } };
}

function setField(parent: Record<string, unknown>, [key, ...rest]: string[], value: unknown): void {
  if (rest.length === 0) parent[key!] = value;
  else setField((parent[key!] ??= {}) as Record<string, unknown>, rest, value);
}

/** The tenth address of the range, where kubeadm and CoreDNS's manifests put the DNS service. */
function dnsAddress(cidr: string): string {
  const family = cidr.includes(':') ? ipaddr.IPv6 : ipaddr.IPv4;
  const bytes = family.networkAddressFromCIDR(cidr).toByteArray();
  return ipaddr.fromByteArray(bytes.with(-1, bytes.at(-1)! | 10)).toString();
}
