import { CLUSTER_KEY_ALGORITHMS } from '../../cluster/config/schema.ts';
import { endpointHost, firstAddress, parseEndpoint } from '../../cluster/config/values.ts';
import type { Inventory, InventoryFile, RunningComponent } from '../../inventory/model.ts';
import { flagValue } from '../../kubernetes/flags.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { isLoopback } from '../../x509/san.ts';
import { findEncryptionConfig } from './files.ts';
import { chooseAdoptedTokens } from './tokens.ts';
import {
  sanAddresses,
  couldBeServiceAddress,
  type FoundLeaves,
  type FoundNode,
  sanValues,
} from './nodes.ts';
import { hasStaticPods, runnerSettings } from '../../rollout/runners.ts';

type Settings = Record<string, unknown>;

const DEFAULT_SERVICE_RANGE = '10.96.0.0/12';

/** The API servers whose actual flags are in the files. */
export function findApiServers({ nodes }: Inventory): RunningComponent[] {
  return nodes
    .flatMap(({ components }) => components)
    .filter(({ name, runBy }) => name === 'kube-apiserver' && runBy !== 'assumed');
}

const servingNames = (node: FoundNode | undefined, profile: string = 'apiserver'): string[] =>
  sanValues(node?.leaves.get(profile)?.certificate);

const undefinedIfEmpty = (names: string[]): string[] | undefined =>
  names.length > 0 ? names : undefined;

/**
 * Infers cluster.yaml from a tree's files. `knownSettings` come from the user or from kubeadm's
 * configuration.
 */
export function inferSettings(
  inventory: Inventory,
  found: FoundLeaves,
  knownSettings: Settings,
): Settings {
  const [server] = findApiServers(inventory);
  const controlPlanes = found.nodes.filter(({ leaves }) => leaves.has('apiserver'));
  const usesPods = controlPlanes.some(({ inventoryNode }) =>
    hasStaticPods(inventoryNode?.components ?? []),
  );
  const entry = findClusterEntry(inventory, found);
  const endpoint = tryParseEndpoint(
    (knownSettings.endpoint as string | undefined) ?? entry?.server,
  );
  const ranges =
    (server && flagValue(server.flags, 'service-cluster-ip-range')?.split(',')) ??
    (knownSettings.serviceCIDR as string[] | undefined) ??
    guessRanges(controlPlanes[0], endpoint);
  const dnsDomain = inferDnsDomain(servingNames(controlPlanes[0]));

  const derived = [
    ...(ranges ?? [DEFAULT_SERVICE_RANGE]).map(firstAddress),
    ...(endpoint ? [endpointHost(endpoint)] : []),
    ...['', '.default', '.default.svc', `.default.svc.${dnsDomain}`].map(
      (suffix) => `kubernetes${suffix}`,
    ),
  ];
  const extraSANs = extraServingNames(controlPlanes[0]).filter(
    (name) =>
      !derived.includes(name) && controlPlanes.every((node) => servingNames(node).includes(name)),
  );
  const { bootstrapTokens } = chooseAdoptedTokens(inventory, server);
  const algorithm = controlPlanes[0]?.leaves.get('apiserver')!.certificate.keyAlgorithm;
  return {
    // kubeadm gives every cluster this one name, under which kubeconfigs collide.
    name: entry?.name === 'kubernetes' ? undefined : entry?.name,
    endpoint,
    nodes: found.nodes.map((node) => {
      const common = controlPlanes.includes(node) ? [...derived, ...extraSANs] : [];
      return {
        name: node.name,
        addresses: undefinedIfEmpty(node.addresses),
        roles: node.roles,
        join: joinsByToken(node, bootstrapTokens) ? 'token' : undefined,
        extraSANs: undefinedIfEmpty(
          extraServingNames(node).filter((name) => !common.includes(name)),
        ),
        ...(node.inventoryNode?.components.length
          ? runnerSettings(node.inventoryNode.components, usesPods)
          : {}),
      };
    }),
    extraSANs: undefinedIfEmpty(extraSANs),
    serviceCIDR: ranges,
    dnsDomain,
    keyAlgorithm: CLUSTER_KEY_ALGORITHMS.find((name) => name === algorithm),
    serviceAccount: inferServiceAccount(server) ?? knownSettings.serviceAccount,
    nodeCAKeys: controlPlanes.some(({ leaves }) => leaves.has('front-proxy-client'))
      ? 'all'
      : undefined,
    encryption: findEncryptionConfig(inventory, server)?.setting,
  };
}

const tryParseEndpoint = (text?: string | null): string | undefined =>
  unlessDamaged(() => parseEndpoint(text ?? ''));

/**
 * The cluster entry of the administrator's kubeconfig. If its server is a loopback address, a
 * worker's server is used instead.
 */
function findClusterEntry(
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
    const url = tryParseEndpoint(cluster.server);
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
  const starts = sanAddresses(controlPlane?.leaves.get('apiserver')).filter(
    (address) =>
      couldBeServiceAddress(address) &&
      !controlPlane!.addresses.includes(address) &&
      !(endpoint && endpointHost(endpoint) === address),
  );
  const usual = firstAddress(DEFAULT_SERVICE_RANGE);
  const v4 = starts.includes(usual) ? usual : starts.find((address) => address.includes('.'));
  const v6 = starts.find((address) => address.endsWith('::1'));
  return undefinedIfEmpty([
    ...(v4 ? [v4 === usual ? DEFAULT_SERVICE_RANGE : v4.replace(/1$/, '0/24')] : []),
    ...(v6 ? [v6.replace(/1$/, '/112')] : []),
  ]);
}

function inferDnsDomain(names: string[]): string | undefined {
  // The guides list every prefix of the name, `kubernetes.default.svc.cluster` among them.
  const domains = names.flatMap(
    (name) => /^kubernetes\.default\.svc\.(?!cluster$)(.+)/.exec(name)?.[1] ?? [],
  );
  return domains.sort((a, b) => b.length - a.length)[0];
}

/** The names on a node's main serving certificate, beyond its name and addresses. */
function extraServingNames(node: FoundNode | undefined): string[] {
  const profile = ['apiserver', 'kubelet-server', 'etcd-server'].find((one) =>
    node?.leaves.has(one),
  );
  if (!node || !profile) return [];
  return servingNames(node, profile).filter(
    (name) =>
      name !== node.name &&
      !node.addresses.includes(name) &&
      !(profile === 'etcd-server' && isLoopback(name)),
  );
}

/** A node that joins with another token must not switch on, or create, the one in token.csv. */
const joinsByToken = ({ leaves, inventoryNode }: FoundNode, tokens: string[]): boolean =>
  !leaves.has('kubelet-client') &&
  !!inventoryNode?.components.some(({ uses }) =>
    uses.some(
      ({ flag, file }) =>
        flag === 'bootstrap-kubeconfig' &&
        file?.kubeconfig?.data.users.some(({ user }) => tokens.includes(user?.token ?? '')),
    ),
  );

function inferServiceAccount(server: RunningComponent | undefined): Settings | undefined {
  const issuers = server?.flags.get('service-account-issuer');
  if (!issuers) return undefined;
  const audiences = server!.flags.get('api-audiences')?.flatMap((list) => list.split(','));
  return { issuer: issuers.length === 1 ? issuers[0] : issuers, audiences };
}
