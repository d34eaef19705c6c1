import { CLUSTER_KEY_ALGORITHMS } from '../../cluster/config/schema.ts';
import { endpointHost, firstAddress, parseEndpoint } from '../../cluster/config/values.ts';
import type { Inventory, InventoryFile, RunningComponent } from '../../inventory/model.ts';
import { flagValue } from '../../kubernetes/flags.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { isLoopback } from '../../x509/san.ts';
import { encryptionOf, tokenFileOf } from './files.ts';
import {
  addressesIn,
  couldStartRange,
  type FoundLeaves,
  type FoundNode,
  namesIn,
} from './nodes.ts';
import { hasStaticPods, runnerSettings } from '../../rollout/runners.ts';

type Settings = Record<string, unknown>;

const DEFAULT_SERVICE_RANGE = '10.96.0.0/12';

/** The API servers whose actual flags are in the files. */
export function apiServersOf({ nodes }: Inventory): RunningComponent[] {
  return nodes
    .flatMap(({ components }) => components)
    .filter(({ name, runBy }) => name === 'kube-apiserver' && runBy !== 'assumed');
}

const servedBy = (node: FoundNode | undefined, profile: string = 'apiserver'): string[] =>
  namesIn(node?.leaves.get(profile)?.certificate);

const orNothing = (names: string[]): string[] | undefined => (names.length > 0 ? names : undefined);

/**
 * Infers cluster.yaml from a tree's files. `knownSettings` come from the user or from kubeadm's
 * configuration.
 */
export function inferSettings(
  inventory: Inventory,
  found: FoundLeaves,
  knownSettings: Settings,
): Settings {
  const [server] = apiServersOf(inventory);
  const controlPlanes = found.nodes.filter(({ leaves }) => leaves.has('apiserver'));
  const usesPods = controlPlanes.some(({ place }) => hasStaticPods(place?.components ?? []));
  const entry = clusterEntry(inventory, found);
  const endpoint = urlOf((knownSettings.endpoint as string | undefined) ?? entry?.server);
  const ranges =
    (server && flagValue(server.flags, 'service-cluster-ip-range')?.split(',')) ??
    (knownSettings.serviceCIDR as string[] | undefined) ??
    guessRanges(controlPlanes[0], endpoint);
  const dnsDomain = dnsDomainIn(servedBy(controlPlanes[0]));

  const derived = [
    ...(ranges ?? [DEFAULT_SERVICE_RANGE]).map(firstAddress),
    ...(endpoint ? [endpointHost(endpoint)] : []),
    ...['', '.default', '.default.svc', `.default.svc.${dnsDomain}`].map(
      (suffix) => `kubernetes${suffix}`,
    ),
  ];
  const extraSANs = extrasOf(controlPlanes[0]).filter(
    (name) =>
      !derived.includes(name) && controlPlanes.every((node) => servedBy(node).includes(name)),
  );
  const hasTokens = tokenFileOf(inventory, server) !== undefined;
  const algorithm = controlPlanes[0]?.leaves.get('apiserver')!.certificate.keyAlgorithm;
  return {
    // kubeadm gives every cluster this one name, under which kubeconfigs collide.
    name: entry?.name === 'kubernetes' ? undefined : entry?.name,
    endpoint,
    nodes: found.nodes.map((node) => {
      const common = controlPlanes.includes(node) ? [...derived, ...extraSANs] : [];
      return {
        name: node.name,
        addresses: orNothing(node.addresses),
        roles: node.roles,
        join: hasTokens && bootstraps(node) ? 'token' : undefined,
        extraSANs: orNothing(extrasOf(node).filter((name) => !common.includes(name))),
        ...(node.place?.components.length ? runnerSettings(node.place.components, usesPods) : {}),
      };
    }),
    extraSANs: orNothing(extraSANs),
    serviceCIDR: ranges,
    dnsDomain,
    keyAlgorithm: CLUSTER_KEY_ALGORITHMS.find((name) => name === algorithm),
    serviceAccount: serviceAccountOf(server) ?? knownSettings.serviceAccount,
    nodeCAKeys: controlPlanes.some(({ leaves }) => leaves.has('front-proxy-client'))
      ? 'all'
      : undefined,
    encryption: encryptionOf(inventory, server)?.setting,
  };
}

const urlOf = (text?: string | null): string | undefined =>
  unlessDamaged(() => parseEndpoint(text ?? ''));

/**
 * The cluster entry of the administrator's kubeconfig. If its server is a loopback address, a
 * worker's server is used instead.
 */
function clusterEntry(
  inventory: Inventory,
  { nodes, shared }: FoundLeaves,
): { name: string; server?: string | null } | undefined {
  const workers = nodes.filter(({ leaves }) => !leaves.has('apiserver'));
  const clientFiles = [
    shared.get('admin') ?? shared.get('super-admin'),
    ...workers.map(({ leaves }) => leaves.get('kubelet-client')),
    shared.get('kube-proxy'),
  ].flatMap((leaf) => leaf?.copies.map(({ file }) => file) ?? []);
  const entriesIn = (files: InventoryFile[]) =>
    files.flatMap(({ kubeconfig }) =>
      kubeconfig?.data.clusters.length === 1 ? kubeconfig.data.clusters : [],
    );
  const remote = entriesIn(clientFiles).find(({ cluster }) => {
    const url = urlOf(cluster.server);
    return url && !isLoopback(endpointHost(url));
  });
  const [first] = entriesIn([...clientFiles, ...inventory.files]);
  return first && { name: first.name, server: (remote ?? first).cluster.server };
}

/** A certificate shows where the range starts, but not its size. */
function guessRanges(
  controlPlane: FoundNode | undefined,
  endpoint: string = '',
): string[] | undefined {
  const starts = addressesIn(controlPlane?.leaves.get('apiserver')).filter(
    (address) =>
      couldStartRange(address) &&
      !controlPlane!.addresses.includes(address) &&
      !(endpoint && endpointHost(endpoint) === address),
  );
  const usual = firstAddress(DEFAULT_SERVICE_RANGE);
  const v4 = starts.includes(usual) ? usual : starts.find((address) => address.includes('.'));
  const v6 = starts.find((address) => address.endsWith('::1'));
  return orNothing([
    ...(v4 ? [v4 === usual ? DEFAULT_SERVICE_RANGE : v4.replace(/1$/, '0/24')] : []),
    ...(v6 ? [v6.replace(/1$/, '/112')] : []),
  ]);
}

function dnsDomainIn(names: string[]): string | undefined {
  // The guides list every prefix of the name, `kubernetes.default.svc.cluster` among them.
  const domains = names.flatMap(
    (name) => /^kubernetes\.default\.svc\.(?!cluster$)(.+)/.exec(name)?.[1] ?? [],
  );
  return domains.sort((a, b) => b.length - a.length)[0];
}

/** The names on a node's main serving certificate, beyond its name and addresses. */
function extrasOf(node: FoundNode | undefined): string[] {
  const profile = ['apiserver', 'kubelet-server', 'etcd-server'].find((one) =>
    node?.leaves.has(one),
  );
  if (!node || !profile) return [];
  return servedBy(node, profile).filter(
    (name) =>
      name !== node.name &&
      !node.addresses.includes(name) &&
      !(profile === 'etcd-server' && isLoopback(name)),
  );
}

const bootstraps = ({ leaves, place }: FoundNode): boolean =>
  !leaves.has('kubelet-client') &&
  !!place?.components.some(({ uses }) =>
    uses.some(({ flag, file }) => flag === 'bootstrap-kubeconfig' && file),
  );

function serviceAccountOf(server: RunningComponent | undefined): Settings | undefined {
  const issuers = server?.flags.get('service-account-issuer');
  if (!issuers) return undefined;
  const audiences = server!.flags.get('api-audiences')?.flatMap((list) => list.split(','));
  return { issuer: issuers.length === 1 ? issuers[0] : issuers, audiences };
}
