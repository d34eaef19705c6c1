import type { Role } from '../cluster/schema.ts';
import { isSelfSigned } from '../inventory/chains.ts';
import {
  type ClusterNode,
  flagOf,
  type FoundCertificate,
  type Inventory,
} from '../inventory/model.ts';
import { hostnameOf, isSuperseded, rolesOf } from '../inventory/roles.ts';
import { getOrAdd, unique } from '../support/collections.ts';
import { userOf } from '../x509/name.ts';
import { canonicalAddress } from '../x509/san.ts';

/** A node of the tree, with its leaves by profile. */
export interface FoundNode {
  name: string;
  roles: Role[];
  addresses: string[];
  leaves: Map<string, FoundCertificate>;
}

/** Profiles whose one certificate belongs to the whole cluster. */
export const SHARED_PROFILES = ['admin', 'super-admin', 'kube-proxy'];

export interface FoundLeaves {
  nodes: FoundNode[];
  shared: Map<string, FoundCertificate>;
}

/** Sorts a tree's leaves by node and profile. Of several for one place, the latest counts. */
export function findLeaves(inventory: Inventory): FoundLeaves {
  const shared = new Map<string, FoundCertificate>();
  const byNode = new Map<
    string,
    { place: ClusterNode | undefined; leaves: Map<string, FoundCertificate> }
  >();
  const unnamed = new Map<ClusterNode | undefined, string>();
  const nameOf = (node: ClusterNode | undefined): string =>
    getOrAdd(unnamed, node, () => (node && hostnameOf(node)) ?? `cp-${unnamed.size + 1}`);

  for (const found of inventory.certificates.toSorted(
    (a, b) => +a.certificate.notAfter - +b.certificate.notAfter,
  )) {
    const copies = found.copies.filter(({ file }) => !isSuperseded(file));
    if (copies.length === 0 || isSelfSigned(found.certificate)) continue;
    for (const role of rolesOf(found).filter((name) => name !== 'user' && name !== 'server')) {
      if (SHARED_PROFILES.includes(role)) shared.set(role, found);
      // A kubelet's certificate names its node, wherever it lies.
      const own = role.startsWith('kubelet-')
        ? userOf(found.certificate.subject)?.match(/^system:node:(.+)/)?.[1]
        : undefined;
      for (const place of SHARED_PROFILES.includes(role)
        ? []
        : unique(copies.map(({ file }) => file.node))) {
        const name = (own ?? nameOf(place)).toLowerCase();
        getOrAdd(byNode, name, () => ({ place, leaves: new Map() })).leaves.set(role, found);
      }
    }
  }

  const hasEtcdLeaves = [...byNode.values()].some(({ leaves }) => leaves.has('etcd-server'));
  const nodes = Array.from(byNode, ([name, { place, leaves }]): FoundNode => {
    const roles: Role[] = leaves.has('apiserver') ? ['control-plane'] : [];
    // In a flat folder, the API server's certificate is usually etcd's as well.
    const sharesWithEtcd =
      leaves.has('apiserver') && !hasEtcdLeaves && !leaves.has('apiserver-etcd-client');
    if (leaves.has('etcd-server') || sharesWithEtcd) roles.push('etcd');
    if (roles.length === 0 || (roles[0] === 'etcd' && leaves.has('kubelet-client')))
      roles.push('worker');
    return {
      name,
      roles,
      leaves,
      addresses: addressesOf(roles[0] === 'worker' ? undefined : place, leaves),
    };
  });
  return { nodes: nodes.sort((a, b) => (a.name < b.name ? -1 : 1)), shared };
}

const isLoopback = (address: string): boolean => address.startsWith('127.') || address === '::1';

function addressesOf(
  node: ClusterNode | undefined,
  leaves: Map<string, FoundCertificate>,
): string[] {
  const advertised = node?.components.flatMap(
    (component) => canonicalAddress(flagOf(component, 'advertise-address') ?? '') ?? [],
  );
  if (advertised?.length) return advertised;
  const addressesIn = (profile: string): string[] =>
    leaves
      .get(profile)
      ?.certificate.sans.filter(({ type, value }) => type === 'ip' && !isLoopback(value))
      .map(({ value }) => value) ?? [];
  const own = ['kubelet-server', 'etcd-peer', 'etcd-server']
    .map(addressesIn)
    .find((addresses) => addresses.length > 0);
  if (own || !(leaves.has('apiserver') || leaves.has('etcd-server'))) return own ?? [];
  // A service range's first address ends in 1.
  return [addressesIn('apiserver').find((address) => !/[.:]1$/.test(address)) ?? '127.0.0.1'];
}
