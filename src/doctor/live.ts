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

/** An address to ask, and what on disk says what it should serve. */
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

export const endpointsOf = memoized((scene: Scene): Endpoint[] => {
  const sites = sitesOf(scene);
  const servers = new Map(
    sites.flatMap(({ contexts, apiServers }) =>
      contexts.map((each) => [each, apiServers] as const),
    ),
  );
  // Of a kubeconfig with many clusters, only the current one is asked.
  const dialled = scene.files
    .filter((file) => !isForWebhook(file))
    .flatMap(contextsOf)
    .filter((context) => context.isCurrent || servers.has(context))
    .filter(({ cluster }) => httpsHost(cluster?.server) && !cluster!['proxy-url'])
    .map((context) => ({
      url: originOf(context.cluster!.server!),
      source: context.file,
      context,
      candidates: servers.get(context) ?? [],
    }));
  const all: Endpoint[] = [...sites.flatMap((site) => listeners(scene, site)), ...dialled];
  return Array.from(groupBy(all, ({ url }) => url).values(), (same) => {
    const owners = same.flatMap(({ own }) => own ?? []);
    // Nodes that share an address, as loopback ones do, cannot be told apart.
    return owners.length > 1 ? { ...same[0]!, own: undefined, candidates: owners } : same[0]!;
  });
});

function listeners(scene: Scene, site: Site): Endpoint[] {
  const ends = [
    ...site.ends('etcd', 'cert-file'),
    ...site.ends('kube-apiserver', 'tls-cert-file'),
    ...site.ends('kubelet', 'tls-cert-file', 'serving in cert-dir'),
  ].filter(({ holder }) => inScope(holder.file));
  const config = ends[0] && folderOf(scene, ends[0].holder.file)?.config;
  const nodes = new Map(config?.nodes.map((node) => [node.name, node]));
  return ends.flatMap((own) => {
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

/** Fills `scene.served`. Only a handshake is made: no request and no token is sent. */
export async function probeEndpoints(scene: Scene, onProgress?: Progress): Promise<void> {
  const endpoints = endpointsOf(scene);
  await mapConcurrently(endpoints, PROBES_AT_ONCE, async (endpoint) => {
    const options = {
      timeout: 3 * SECOND,
      servername: endpoint.context?.cluster!['tls-server-name'] ?? undefined,
      client: etcdClient(scene, endpoint),
    };
    const served = await probeTls(endpoint.url, options).catch((error: unknown) => {
      if (error instanceof PkiError) return error;
      throw error;
    });
    scene.served.set(endpoint.url, served);
    onProgress?.('Endpoints', scene.served.size, endpoints.length);
  });
}

/** Before TLS 1.3, etcd ends the handshake with a client that shows no certificate. */
function etcdClient({ inventory }: Scene, { own }: Endpoint): ProbeOptions['client'] {
  if (own?.use!.component!.name !== 'etcd') return undefined;
  const key = keyBeside(inventory, leafOf(own));
  if (key.state !== 'present') return undefined;
  return { cert: certificatePem(leafOf(own).certificate), key: privateKeyPem(key.key) };
}
