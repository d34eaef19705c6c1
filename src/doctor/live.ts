import { inScope, type InventoryFile } from '../inventory/model.ts';
import { keyBeside } from '../inventory/pairing.ts';
import { advertisedUrls, configuredUrls, type ServerComponent } from '../cluster/server-urls.ts';
import { httpsOrigin, type ProbeOptions, probeTls } from '../remote/tls.ts';
import { groupBy, mapConcurrently } from '../support/collections.ts';
import { SECOND } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { memoized } from '../support/memoized.ts';
import type { Progress } from '../support/progress.ts';
import { certificatePem } from '../x509/certificate.ts';
import { privateKeyPem } from '../x509/keys.ts';
import {
  type ExaminedKubeContext,
  listKubeContexts,
  type TlsPeer,
  isForWebhook,
  firstCertificate,
  type ExaminedCluster,
  findClusters,
} from './clusters.ts';
import { httpsHost, verifiedHost } from './hosts.ts';
import { findClusterFolder, type DoctorContext } from './context.ts';

/** An address to probe, and the files that say which certificate it should serve. */
export interface Endpoint {
  url: string;
  /** The file that gives the address. */
  source: InventoryFile;
  /** The certificate of the one server that listens there. */
  server?: TlsPeer;
  /** The kubeconfig that dials it. Behind its address may be any of `candidates`. */
  context?: ExaminedKubeContext;
  candidates: TlsPeer[];
}

const PROBES_AT_ONCE = 200;

export const findEndpoints = memoized((context: DoctorContext): Endpoint[] => {
  const examinedClusters = findClusters(context);
  const servers = new Map(
    examinedClusters.flatMap(({ contexts, apiServersFor }) =>
      contexts.map((each) => [each, apiServersFor(verifiedHost(each.cluster))] as const),
    ),
  );
  // Of a kubeconfig with many clusters, only the current one is asked.
  const dialled = context.files
    .filter((file) => !isForWebhook(file))
    .flatMap(listKubeContexts)
    .filter((kubeContext) => kubeContext.isCurrent || servers.has(kubeContext))
    .filter(({ cluster }) => httpsHost(cluster?.server) && !cluster!['proxy-url'])
    .map((kubeContext) => ({
      url: httpsOrigin(kubeContext.cluster!.server!),
      source: kubeContext.file,
      context: kubeContext,
      candidates: servers.get(kubeContext) ?? [],
    }));
  const all: Endpoint[] = [
    ...examinedClusters.flatMap((examined) => serverEndpoints(context, examined)),
    ...dialled,
  ];
  return Array.from(groupBy(all, ({ url }) => url).values(), (same) => {
    const owners = same.flatMap(({ server }) => server ?? []);
    // Nodes that share an address, as loopback ones do, cannot be told apart.
    return owners.length > 1 ? { ...same[0]!, server: undefined, candidates: owners } : same[0]!;
  });
});

function serverEndpoints(context: DoctorContext, examined: ExaminedCluster): Endpoint[] {
  const peers = [
    ...examined.peers('etcd', 'cert-file'),
    ...examined.peers('kube-apiserver', 'tls-cert-file'),
    ...examined.peers('kubelet', 'tls-cert-file', 'serving in cert-dir'),
  ].filter(({ container }) => inScope(container.file));
  const config = peers[0] && findClusterFolder(context, peers[0].container.file)?.config;
  const nodes = new Map(config?.nodes.map((node) => [node.name, node]));
  return peers.flatMap((own) => {
    const component = own.use!.component!;
    const node = nodes.get(own.node!.name);
    const urls = node
      ? configuredUrls(config!, node, component.name as ServerComponent)
      : advertisedUrls(component);
    const source = component.source ?? own.container.file;
    return urls
      .filter(httpsHost)
      .map((url) => ({ url: httpsOrigin(url), source, server: own, candidates: [own] }));
  });
}

/** Fills `context.served`. Only a handshake is made: no request and no token is sent. */
export async function probeEndpoints(context: DoctorContext, onProgress?: Progress): Promise<void> {
  const endpoints = findEndpoints(context);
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
function etcdClient({ inventory }: DoctorContext, { server }: Endpoint): ProbeOptions['client'] {
  if (server?.use!.component!.name !== 'etcd') return undefined;
  const key = keyBeside(inventory, firstCertificate(server));
  if (key.state !== 'present') return undefined;
  return {
    cert: certificatePem(firstCertificate(server).certificate),
    key: privateKeyPem(key.key),
  };
}
