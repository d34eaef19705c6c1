import { CLUSTER_KEY_ALGORITHMS } from '../cluster/schema.ts';
import { endpointHost, firstAddress, parseEndpoint } from '../cluster/values.ts';
import { type Component, flagOf, type Inventory } from '../inventory/model.ts';
import { unique } from '../support/collections.ts';
import { unlessDamaged } from './apply-places.ts';
import type { FoundLeaves, FoundNode } from './adopt-nodes.ts';

const DEFAULT_SERVICE_RANGE = '10.96.0.0/12';
/** What the API server of an adopted cluster may rely on, and `pki flags` will not print. */
const UNCARRIED_FLAGS =
  /^(encryption-provider-config|oidc-issuer-url|authorization-(config|policy-file|webhook-config-file)|authentication-(config|token-webhook-config-file)|admission-control-config-file|api-audiences)$/;

/** cluster.yaml for a tree, as far as its files tell, and what they do not. */
export function inferSettings(
  inventory: Inventory,
  { nodes, shared }: FoundLeaves,
  stated: Record<string, unknown>,
): { settings: Record<string, unknown>; notes: string[] } {
  const servers = inventory.nodes
    .flatMap(({ components }) => components)
    .filter(({ name, runBy }) => name === 'kube-apiserver' && runBy !== 'assumed');
  const server: Component | undefined = servers[0];
  const planes = nodes.filter(({ leaves }) => leaves.has('apiserver'));
  const sansOf = ({ leaves }: FoundNode): string[] =>
    leaves
      .get('apiserver')
      ?.certificate.sans.filter(({ type }) => type !== 'other')
      .map(({ value }) => value) ?? [];
  const sans = planes[0] ? sansOf(planes[0]) : [];

  const admin = shared.get('admin') ?? shared.get('super-admin');
  const kubeconfigs = [...(admin?.copies.map(({ file }) => file) ?? []), ...inventory.files];
  const entry = kubeconfigs.find(({ kubeconfig }) => kubeconfig?.data.clusters.length === 1)
    ?.kubeconfig!.data.clusters[0];
  const endpoint = unlessDamaged(() =>
    parseEndpoint((stated.endpoint ?? entry?.cluster.server ?? '') as string),
  );
  const ranges =
    (server && flagOf(server, 'service-cluster-ip-range')?.split(',')) ??
    (stated.serviceCIDR as string[] | undefined);
  const dnsDomain = sans
    .map((name) => /^kubernetes\.default\.svc\.(.+)/.exec(name)?.[1])
    .filter(Boolean)
    .sort((a, b) => b!.length - a!.length)[0];
  const issuers = server?.flags.get('service-account-issuer');

  const derived = new Set([
    ...(ranges ?? [DEFAULT_SERVICE_RANGE]).map(firstAddress),
    ...(endpoint ? [endpointHost(endpoint)] : []),
    ...['', '.default', '.default.svc', `.default.svc.${dnsDomain}`].map(
      (suffix) => `kubernetes${suffix}`,
    ),
  ]);
  const extrasOf = (node: FoundNode): string[] =>
    sansOf(node).filter(
      (name) => !derived.has(name) && name !== node.name && !node.addresses.includes(name),
    );
  const extraSANs = planes[0]
    ? extrasOf(planes[0]).filter((name) => planes.every((node) => sansOf(node).includes(name)))
    : [];
  const algorithm = planes[0]?.leaves.get('apiserver')!.certificate.keyAlgorithm;

  const settings = {
    // kubeadm gives every cluster this one name, under which kubeconfigs collide.
    name: entry?.name === 'kubernetes' ? undefined : entry?.name,
    endpoint,
    nodes: nodes.map((node) => ({
      name: node.name,
      addresses: node.addresses,
      roles: node.roles,
      extraSANs: orNothing(extrasOf(node).filter((name) => !extraSANs.includes(name))),
    })),
    extraSANs: orNothing(extraSANs),
    serviceCIDR: ranges,
    dnsDomain,
    keyAlgorithm: CLUSTER_KEY_ALGORITHMS.find((name) => name === algorithm),
    serviceAccount: issuers
      ? { issuer: issuers.length === 1 ? issuers[0] : issuers }
      : stated.serviceAccount,
    nodeCAKeys: planes.some(({ leaves }) => leaves.has('front-proxy-client')) ? 'all' : undefined,
  };
  const isCarried = (flag: string): boolean =>
    flag === 'encryption-provider-config' &&
    inventory.uses.some((use) => use.flag === flag && use.file);
  const uncarried = unique(servers.flatMap(({ flags }) => [...flags.keys()])).filter(
    (flag) => UNCARRIED_FLAGS.test(flag) && !isCarried(flag),
  );
  const notes = [
    !server &&
      "the API server's flags are not among the files: check serviceCIDR and serviceAccount.issuer in cluster.yaml against them",
    uncarried.length > 0 &&
      `keep these on the API server beside the output of pki flags: ${uncarried.map((flag) => `--${flag}`).join(' ')}`,
  ];
  return { settings, notes: notes.filter((note) => note !== false) };
}

const orNothing = (names: string[]): string[] | undefined => (names.length > 0 ? names : undefined);
