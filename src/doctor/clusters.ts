import { basename, dirname } from 'node:path';
import { findIssuer, isTrustedBy } from '../inventory/chains.ts';
import type { ClusterNode, PemContainer, InventoryFile, Use } from '../inventory/model.ts';
import { findAuthorityNames, certificateRoles } from '../inventory/roles.ts';
import { hasSplitCAs } from '../inventory/trust-domains.ts';
import type { ComponentName } from '../kubernetes/components.ts';
import { type Connection, connectionDomain, CONNECTIONS } from '../kubernetes/connections.ts';
import { fileFlag } from '../kubernetes/file-flags.ts';
import { servesAs, type TrustDomain } from '../kubernetes/trust-domains.ts';
import type { ClusterEntry, UserEntry } from '../kubeconfig/read.ts';
import { getOrAdd, groupBy } from '../support/collections.ts';
import { memoized } from '../support/memoized.ts';
import type { TlsUsage } from '../x509/chain-defects.ts';
import { findClusterFolder, activeComponents, type DoctorContext } from './context.ts';
import { verifiedHost } from './hosts.ts';
import { certificateServedFor } from './sni.ts';

// Who must trust whom, worked out from flags, kubeconfigs and, failing those, what the files hold.

/** One side of a TLS connection: the CAs that it trusts, or the certificate that it presents. */
export interface TlsPeer {
  container: PemContainer;
  /** None where no flag or kubeconfig names the file. */
  use?: Use;
  node: ClusterNode | undefined;
}

/** Each of `presenters` must be trusted by each of `verifiers`. */
export interface Channel {
  domain: TrustDomain;
  usage: TlsUsage;
  /** Who verifies, for messages. */
  verifier: string;
  verifiers: TlsPeer[];
  presenters: TlsPeer[];
}

/** A kubeconfig's context, with the entries that it names. */
export interface ExaminedKubeContext {
  file: InventoryFile;
  name: string;
  isCurrent: boolean;
  clusterName: string;
  cluster: ClusterEntry | undefined;
  userName: string;
  user: UserEntry | undefined;
  trust: Use | undefined;
  client: Use | undefined;
}

/** A cluster folder, or all the other PATHs together. */
export interface ExaminedCluster {
  nodes: ClusterNode[];
  /** The kubeconfig contexts that point to this cluster. */
  contexts: ExaminedKubeContext[];
  apiServers: TlsPeer[];
  /** The certificates that a client which dials `host` gets: an SNI pair's, or else the main one. */
  apiServersFor(host: string | undefined): TlsPeer[];
  /** The CA file with which clients should verify the API server. */
  serverCA: TlsPeer | undefined;
  channels: Channel[];
  peers(component: ComponentName, ...flags: string[]): TlsPeer[];
}

const OWN_KUBECONFIG = /^(super-)?admin\.conf$|\.kubeconfig$/;

export const listKubeContexts = memoized((file: InventoryFile): ExaminedKubeContext[] => {
  const data = file.kubeconfig?.data;
  if (!data) return [];
  const clusters = new Map(data.clusters.map(({ name, cluster }) => [name, cluster]));
  const users = new Map(data.users.map(({ name, user }) => [name, user]));
  const uses = new Map(file.references.map((use) => [`${use.purpose} ${use.entry!.name}`, use]));
  return data.contexts.map(({ name, context: kubeContext }) => {
    const [clusterName, userName] = [kubeContext.cluster ?? '', kubeContext.user ?? ''];
    return {
      file,
      name,
      isCurrent: name === data['current-context'],
      clusterName,
      cluster: clusters.get(clusterName),
      userName,
      user: users.get(userName),
      trust: uses.get(`trust ${clusterName}`),
      client: uses.get(`client ${userName}`),
    };
  });
});

export const findClusters = memoized((context: DoctorContext): ExaminedCluster[] =>
  Array.from(
    groupBy(context.inventory.files, (file) => findClusterFolder(context, file)).values(),
    (files) => buildCluster(context, files),
  ),
);

export const firstCertificate = ({ container }: TlsPeer): PemContainer['certificates'][number] =>
  container.certificates[0]!;

function toPeers(use: Use | undefined): TlsPeer[] {
  if (!use?.container?.certificates.length) return [];
  return [{ container: use.container, use, node: use.component?.node ?? use.entry?.file.node }];
}

function buildCluster(context: DoctorContext, files: InventoryFile[]): ExaminedCluster {
  const nodes = [...new Set(files.flatMap(({ node }) => node ?? []))];
  const declared = new Map<string, TlsPeer[]>();
  for (const use of nodes.flatMap(activeComponents).flatMap(({ uses }) => uses)) {
    const setting = use.flag === 'cert-dir' ? `${use.purpose} in cert-dir` : use.flag;
    const isUnreliableGuess =
      use.component!.runBy === 'assumed' && fileFlag(use.component!.name, use.flag)?.oftenUnset;
    if (!use.entry && !isUnreliableGuess)
      getOrAdd(declared, `${use.component!.name} ${setting}`, () => []).push(...toPeers(use));
  }
  const peers: ExaminedCluster['peers'] = (component, ...flags) =>
    flags.flatMap((flag) => declared.get(`${component} ${flag}`) ?? []);
  const orElse = (found: TlsPeer[], guess: () => TlsPeer[]): TlsPeer[] =>
    found.length > 0 ? found : guess();
  const peersFromFiles = (isWanted: (container: PemContainer) => boolean): TlsPeer[] =>
    files.flatMap(({ kind, containers: [container], node }) =>
      kind === 'credentials' && container!.certificates.length > 0 && isWanted(container!)
        ? [{ container: container!, node }]
        : [],
    );

  const apiServers = orElse(peers('kube-apiserver', 'tls-cert-file'), () =>
    peersFromFiles(({ certificates }) =>
      certificateRoles(certificates[0]!.found).includes('apiserver'),
    ),
  );
  const isClusterCA = ({ file, certificates }: PemContainer): boolean =>
    /^ca\.(crt|pem)$/.test(basename(file.path)) &&
    servesAs(findAuthorityNames(certificates[0]!.found), 'cluster-client');
  const clientCAs = orElse(peers('kube-apiserver', 'client-ca-file'), () =>
    likeliestCAs(context, peersFromFiles(isClusterCA), apiServers),
  );
  const contexts = ownContexts(context, files, apiServers, clientCAs);
  const unnamedServers = apiServers.filter(({ use }) => !use);

  const sniPeers = peers('kube-apiserver', 'tls-sni-cert-key').filter(
    ({ use }) => use!.serverNames,
  );
  const apiServersFor = (host: string | undefined): TlsPeer[] =>
    apiServers.map((server) => (host ? certificateServedFor(server, sniPeers, host) : server));
  const contextsBySniHost = groupBy(contexts, ({ cluster }) => {
    const host = sniPeers.length > 0 ? verifiedHost(cluster) : undefined;
    return apiServersFor(host).some(({ use }) => use?.serverNames) ? host : undefined;
  });
  const trustedBy = (callers: ExaminedKubeContext[] = []): TlsPeer[] =>
    callers.flatMap(({ trust }) => toPeers(trust));

  const channel = (
    connection: Connection,
    verifiers = peers(...connection.trusts),
    presenters = connection.presented ? peers(...connection.presented) : [],
  ): Channel => {
    const { usage, verifier } = connection;
    return { domain: connectionDomain(connection), usage, verifier, verifiers, presenters };
  };
  const { apiServer, apiClients, kubeletClients, kubelets, ...flagsOnly } = CONNECTIONS;
  const channels = [
    channel(
      apiServer,
      [
        ...trustedBy(contextsBySniHost.get(undefined)),
        ...peers(...apiServer.trusts),
        ...(unnamedServers.length > 0 ? clientCAs : []),
      ],
      apiServers,
    ),
    channel(apiClients, clientCAs, [
      ...contexts.flatMap(({ client }) => toPeers(client)),
      ...peers('kubelet', 'client in cert-dir'),
    ]),
    channel(kubeletClients),
    channel(
      kubelets,
      peers(...kubelets.trusts),
      peers(...kubelets.presented, 'serving in cert-dir'),
    ),
    ...Object.values(flagsOnly).map((connection) => channel(connection)),
    ...[...contextsBySniHost].flatMap(([host, callers]) =>
      host ? channel(apiServer, trustedBy(callers), apiServersFor(host)) : [],
    ),
  ];
  const signsServer = ({ certificates }: PemContainer): boolean =>
    apiServers.some(
      (peer) =>
        findIssuer(context.inventory, firstCertificate(peer).certificate) ===
        certificates[0]!.found,
    );
  const [serverCA] = hasSplitCAs(context.inventory, 'cluster')
    ? peersFromFiles(signsServer)
    : clientCAs;
  return { nodes, contexts, apiServers, apiServersFor, serverCA, channels, peers };
}

/**
 * Of the files that are named like the cluster CA, those with the subject of one that signed an API
 * server. The others serve something else, as Docker's ca.pem does in minikube's folder.
 */
function likeliestCAs(
  { inventory }: DoctorContext,
  named: TlsPeer[],
  apiServers: TlsPeer[],
): TlsPeer[] {
  const subjectKey = (peer: TlsPeer): string =>
    firstCertificate(peer).certificate.subject.der.toString('hex');
  const [server] = apiServers;
  const signers = named.filter(
    ({ container }) =>
      server && isTrustedBy(inventory, firstCertificate(server).certificate, container),
  );
  const subjects = new Set(signers.map(subjectKey));
  return subjects.size > 0 ? named.filter((peer) => subjects.has(subjectKey(peer))) : named;
}

/** A webhook's kubeconfig leads to the webhook, whichever CA it trusts. */
export function isForWebhook({ uses, path }: InventoryFile): boolean {
  return uses.length > 0 ? uses.every(({ domain }) => !domain) : /webhook/.test(basename(path));
}

/** The contexts that belong to this cluster. A kubeconfig may also hold any number of others. */
function ownContexts(
  context: DoctorContext,
  files: InventoryFile[],
  apiServers: TlsPeer[],
  clientCAs: TlsPeer[],
): ExaminedKubeContext[] {
  const apiServerDirs = new Set(
    apiServers.flatMap(({ container: { file } }) => [file.node?.dir, dirname(file.names[0]!)]),
  );
  const trusts = (bundle: PemContainer | undefined, leaf: PemContainer | undefined): boolean =>
    !!bundle &&
    !!leaf?.certificates[0] &&
    isTrustedBy(context.inventory, leaf.certificates[0].certificate, bundle);
  const isOwn = ({ file, isCurrent, trust, client }: ExaminedKubeContext): boolean => {
    const isRead = file.uses.some(({ domain }) => domain === 'cluster-client');
    const isBeside =
      OWN_KUBECONFIG.test(basename(file.path)) && apiServerDirs.has(dirname(file.names[0]!));
    const isInUsersFolder =
      !!findClusterFolder(context, file) && basename(dirname(file.names[0]!)) === 'users';
    if (isCurrent && (isRead || isBeside || isInUsersFolder)) return true;
    return (
      trusts(trust?.container, apiServers[0]?.container) ||
      trusts(clientCAs[0]?.container, client?.container)
    );
  };
  const all = files.filter((file) => !isForWebhook(file)).flatMap(listKubeContexts);
  const own = new Set(all.filter(isOwn));
  const servers = new Set(Array.from(own, ({ cluster }) => cluster?.server || null));
  return all.filter(
    (kubeContext) => own.has(kubeContext) || servers.has(kubeContext.cluster?.server ?? ''),
  );
}
