import type { RunningComponent } from '../inventory/model.ts';
import { flagValue } from '../kubernetes/flags.ts';
import { API_PORT, ETCD_PORT, KUBELET_PORT } from '../kubernetes/ports.ts';
import type { ClusterConfig } from './config/config.ts';
import type { NodeConfig } from './config/schema.ts';
import { endpointHost, httpsUrl } from './config/values.ts';

export type ServerComponent = 'etcd' | 'kube-apiserver' | 'kubelet';

const PORTS: Record<ServerComponent, number> = {
  etcd: ETCD_PORT,
  'kube-apiserver': API_PORT,
  kubelet: KUBELET_PORT,
};

/** Whether the endpoint is this node itself, and no load balancer. */
const isEndpoint = ({ endpoint }: ClusterConfig, { name, addresses }: NodeConfig): boolean =>
  [name, ...addresses].includes(endpointHost(endpoint));

export function apiServerPort(config: ClusterConfig, node: NodeConfig): number {
  return isEndpoint(config, node) ? Number(new URL(config.endpoint).port || 443) : API_PORT;
}

/** Where cluster.yaml says that a node's server is reached. None for a node with no address. */
export function configuredUrls(
  config: ClusterConfig,
  node: NodeConfig,
  server: ServerComponent,
): string[] {
  if (server === 'kube-apiserver' && isEndpoint(config, node)) return [config.endpoint];
  return node.addresses.slice(0, 1).map((address) => httpsUrl(address, PORTS[server]));
}

/** Where a server's own flags say that it is reached. */
export function advertisedUrls(component: RunningComponent): string[] {
  const server = component.name as ServerComponent;
  const host =
    flagValue(component.flags, 'advertise-address') ??
    flagValue(component.flags, 'node-ip')?.split(',')[0];
  const port =
    flagValue(component.flags, server === 'kubelet' ? 'port' : 'secure-port') ?? PORTS[server];
  if (host) return [httpsUrl(host, port)];
  const urls = flagValue(component.flags, 'advertise-client-urls')?.split(',') ?? [];
  return urls.filter((url) => url.startsWith('https:'));
}
