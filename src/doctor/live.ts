import { inScope, type InventoryFile } from '../inventory/model.ts';
import { keyBeside } from '../inventory/pairing.ts';
import { advertisedUrls, configuredUrls, type Server } from '../cluster/server-urls.ts';
import { originOf, type ProbeOptions, probeTls } from '../remote/tls.ts';
import { groupBy, mapConcurrently } from '../support/collections.ts';
import { SECOND } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { memoized } from '../support/memoized.ts';
import type { Progress } from '../support/progress.ts';
import { certificatePem } from '../x509/certificate.ts';
import { privateKeyPem } from '../x509/keys.ts';
import {
  type Context,
  contextsOf,
  type End,
  isForWebhook,
  leafOf,
  type Site,
  sitesOf,
} from './clusters.ts';
import { httpsHost } from './hosts.ts';
import { folderOf, type Scene } from './scene.ts';

/** An address to probe, and the files that say which certificate it should serve. */
export interface Endpoint {
  url: string;
  /** The file that gives the address. */
  source: InventoryFile;
  /** The certificate of the one server that listens there. */
  own?: End;
  /** The kubeconfig that dials it. Behind its address may be any of `candidates`. */
  context?: Context;
  candidates: End[];
}

const PROBES_AT_ONCE = 200;

export const endpointsOf = memoized((context: Scene): Endpoint[] => {
  const examinedClusters = sitesOf(context);
  const servers = new Map(
    examinedClusters.flatMap(({ contexts, apiServers }) =>
      contexts.map((each) => [each, apiServers] as const),
    ),
  );
  // Of a kubeconfig with many clusters, only the current one is asked.
  const dialled = context.files
    .filter((file) => !isForWebhook(file))
    .flatMap(contextsOf)
    .filter((kubeContext) => kubeContext.isCurrent || servers.has(kubeContext))
    .filter(({ cluster }) => httpsHost(cluster?.server) && !cluster!['proxy-url'])
    .map((kubeContext) => ({
      url: originOf(kubeContext.cluster!.server!),
      source: kubeContext.file,
      context: kubeContext,
      candidates: servers.get(kubeContext) ?? [],
    }));
  const all: Endpoint[] = [
    ...examinedClusters.flatMap((examined) => listeners(context, examined)),
    ...dialled,
  ];
  return Array.from(groupBy(all, ({ url }) => url).values(), (same) => {
    const owners = same.flatMap(({ own }) => own ?? []);
    // Nodes that share an address, as loopback ones do, cannot be told apart.
    return owners.length > 1 ? { ...same[0]!, own: undefined, candidates: owners } : same[0]!;
  });
});

function listeners(context: Scene, examined: Site): Endpoint[] {
  const peers = [
    ...examined.ends('etcd', 'cert-file'),
    ...examined.ends('kube-apiserver', 'tls-cert-file'),
    ...examined.ends('kubelet', 'tls-cert-file', 'serving in cert-dir'),
  ].filter(({ holder }) => inScope(holder.file));
  const config = peers[0] && folderOf(context, peers[0].holder.file)?.config;
  const nodes = new Map(config?.nodes.map((node) => [node.name, node]));
  return peers.flatMap((own) => {
    const component = own.use!.component!;
    const node = nodes.get(own.node!.name);
    const urls = node
      ? configuredUrls(config!, node, component.name as Server)
      : advertisedUrls(component);
    const source = component.source ?? own.holder.file;
    return urls
      .filter(httpsHost)
      .map((url) => ({ url: originOf(url), source, own, candidates: [own] }));
  });
}

/** Fills `context.served`. Only a handshake is made: no request and no token is sent. */
export async function probeEndpoints(context: Scene, onProgress?: Progress): Promise<void> {
  const endpoints = endpointsOf(context);
  await mapConcurrently(endpoints, PROBES_AT_ONCE, async (endpoint) => {
    const options = {
      timeout: 3 * SECOND,
      servername: endpoint.context?.cluster!['tls-server-name'] ?? undefined,
      client: etcdClient(context, endpoint),
    };
    const served = await probeTls(endpoint.url, options).catch((error: unknown) => {
      if (error instanceof PkiError) return error;
      throw error;
    });
    context.served.set(endpoint.url, served);
    onProgress?.('Endpoints', context.served.size, endpoints.length);
  });
}

/** Before TLS 1.3, etcd ends the handshake with a client that shows no certificate. */
function etcdClient({ inventory }: Scene, { own }: Endpoint): ProbeOptions['client'] {
  if (own?.use!.component!.name !== 'etcd') return undefined;
  const key = keyBeside(inventory, leafOf(own));
  if (key.state !== 'present') return undefined;
  return { cert: certificatePem(leafOf(own).certificate), key: privateKeyPem(key.key) };
}
