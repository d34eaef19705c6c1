import type { NodeConfig } from '../../cluster/config/schema.ts';
import type { NodeRole } from '../../kubernetes/components.ts';
import type { ClusterNode, FoundCertificate, Inventory } from '../../inventory/model.ts';
import { flagValue } from '../../kubernetes/flags.ts';
import {
  findNodeHostname,
  isSuperseded,
  certificateRoles,
  certificateUses,
} from '../../inventory/roles.ts';
import { getOrAdd, unique } from '../../support/collections.ts';
import { allowsUsage, type Certificate, isSelfSigned } from '../../x509/certificate.ts';
import { kubernetesUser } from '../../x509/name.ts';
import { canonicalAddress, isLoopback } from '../../x509/san.ts';

/** Leaf certificates, by the name of their profile. */
export type LeavesByProfile = Map<string, FoundCertificate>;

/** A node of the tree. */
export interface FoundNode {
  name: string;
  /**
   * False if the name is generated: a flat folder does not say which node its control plane's
   * leaves belong to.
   */
  isNamed: boolean;
  roles: NodeRole[];
  addresses: string[];
  leaves: LeavesByProfile;
  inventoryNode: ClusterNode | undefined;
}

export interface FoundLeaves {
  nodes: FoundNode[];
  shared: LeavesByProfile;
}

/** Profiles whose one certificate belongs to the whole cluster. */
const SHARED_PROFILES = ['admin', 'super-admin', 'kube-proxy'];

/** The subject alternative names that a profile can express, in lowercase. */
export const sanValues = (certificate: Certificate | undefined): string[] =>
  certificate?.sans.flatMap(({ type, value }) => (type === 'other' ? [] : value.toLowerCase())) ??
  [];

/** Sorts a tree's leaves by node and profile. */
export function findLeaves(inventory: Inventory): FoundLeaves {
  const shared: LeavesByProfile = new Map();
  const byName = new Map<string, Omit<FoundNode, 'roles' | 'addresses'>>();
  const generatedNames = new Map<ClusterNode | undefined, string>();
  const leavesOn = (
    inventoryNode: ClusterNode | undefined,
    kubeletName: string | undefined,
  ): LeavesByProfile => {
    const known = (
      kubeletName ??
      (inventoryNode && findNodeHostname(inventoryNode))
    )?.toLowerCase();
    const name =
      known ?? getOrAdd(generatedNames, inventoryNode, () => `cp-${generatedNames.size + 1}`);
    const make = (): Omit<FoundNode, 'roles' | 'addresses'> => ({
      name,
      isNamed: !!known,
      inventoryNode,
      leaves: new Map(),
    });
    return getOrAdd(byName, name, make).leaves;
  };

  for (const found of inventory.certificates.toSorted(byPrecedence)) {
    const files = found.copies.map(({ file }) => file).filter((file) => !isSuperseded(file));
    if (files.length === 0 || isSelfSigned(found.certificate)) continue;
    for (const role of certificateRoles(found).filter(
      (name) => name !== 'user' && name !== 'server',
    )) {
      // A kubelet's certificate names its node, wherever it lies.
      const kubeletName = role.startsWith('kubelet-')
        ? kubeletNodeName(found.certificate)
        : undefined;
      if (SHARED_PROFILES.includes(role)) shared.set(role, found);
      else
        for (const fileNode of unique(files.map(({ node }) => node)))
          leavesOn(fileNode, kubeletName).set(role, found);
    }
  }

  const hasEtcdLeaves = [...byName.values()].some(({ leaves }) => leaves.has('etcd-server'));
  const nodes = Array.from(byName.values(), (node): FoundNode => {
    const { leaves, inventoryNode } = node;
    const client = leaves.get('kubelet-client');
    if (client && !leaves.has('kubelet-server') && isServingCertificate(client.certificate))
      leaves.set('kubelet-server', client);
    const roles = inferRoles(leaves, hasEtcdLeaves);
    return { ...node, roles, addresses: inferAddresses(inventoryNode, leaves) };
  });
  return { nodes: nodes.sort((a, b) => (a.name < b.name ? -1 : 1)), shared };
}

/**
 * Sorts the preferred leaf last: one that a component uses, and then the one that expires latest.
 */
function byPrecedence(a: FoundCertificate, b: FoundCertificate): number {
  const isUsed = (found: FoundCertificate): number =>
    Number(certificateUses(found).some(({ component }) => component));
  return isUsed(a) - isUsed(b) || +a.certificate.notAfter - +b.certificate.notAfter;
}

const kubeletNodeName = ({ subject }: Certificate): string | undefined =>
  kubernetesUser(subject)?.match(/^system:node:(.+)/)?.[1];

const isServingCertificate = (certificate: Certificate): boolean =>
  certificate.sans.length > 0 && allowsUsage(certificate, 'server auth');

function inferRoles(leaves: LeavesByProfile, hasEtcdLeaves: boolean): NodeRole[] {
  // In a flat folder, the API server's certificate is usually etcd's as well.
  const sharesWithEtcd = !hasEtcdLeaves && !leaves.has('apiserver-etcd-client');
  if (leaves.has('apiserver'))
    return leaves.has('etcd-server') || sharesWithEtcd
      ? ['control-plane', 'etcd']
      : ['control-plane'];
  if (!leaves.has('etcd-server')) return ['worker'];
  return leaves.has('kubelet-client') ? ['etcd', 'worker'] : ['etcd'];
}

function inferAddresses(place: ClusterNode | undefined, leaves: LeavesByProfile): string[] {
  const advertised = place?.components.flatMap(
    (component) => canonicalAddress(flagValue(component.flags, 'advertise-address') ?? '') ?? [],
  );
  if (advertised?.length && leaves.has('apiserver')) return advertised;
  const served = sanAddresses(leaves.get('apiserver'));
  const [first, ...others] = ['kubelet-server', 'etcd-peer', 'etcd-server']
    .map((profile) => sanAddresses(leaves.get(profile)))
    .filter((addresses) => addresses.length > 0);
  if (first) {
    // An address that only some of the node's certificates have is treated as an extra SAN.
    const lists = served.length > 0 ? [...others, served] : others;
    const common = first.filter((address) => lists.every((list) => list.includes(address)));
    return common.length > 0 ? common : first;
  }
  const server = leaves.get('apiserver') ?? leaves.get('etcd-server');
  if (!server) return [];
  const user = kubernetesUser(server.certificate.subject);
  return [
    served.find((address) => address === user || !couldBeServiceAddress(address)) ?? '127.0.0.1',
  ];
}

export const sanAddresses = (found: FoundCertificate | undefined): string[] =>
  sanValues(found?.certificate).filter((name) => canonicalAddress(name) && !isLoopback(name));

/** A service range's first address ends in 1. */
export const couldBeServiceAddress = (address: string): boolean => /[.:]1$/.test(address);

/** The tree's leaves for each node of cluster.yaml, which may have been corrected by hand. */
export function leavesByNode(
  listed: NodeConfig[],
  found: FoundNode[],
): Map<string, LeavesByProfile> {
  const byName = new Map(found.map(({ name, leaves }) => [name, leaves]));
  const nameless = found.filter(({ isNamed }) => !isNamed);
  const findNodeLeaves = ({ name, addresses, roles }: NodeConfig): LeavesByProfile => {
    const names = (leaf: FoundCertificate | undefined): boolean =>
      addresses.some((address) => sanValues(leaf?.certificate).includes(address));
    // One set of certificates often serves every control plane, and then has all their addresses.
    const common = roles.includes('control-plane')
      ? nameless.find(({ leaves }) => names(leaves.get('apiserver')))
      : undefined;
    const usable = [...(common?.leaves ?? [])].filter(
      ([, leaf]) => !isServingCertificate(leaf.certificate) || names(leaf),
    );
    return new Map([...usable, ...(byName.get(name) ?? [])]);
  };
  return new Map(listed.map((node) => [node.name, findNodeLeaves(node)]));
}
