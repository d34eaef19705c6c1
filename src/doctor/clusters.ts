import { basename, dirname } from 'node:path';
import { issuerOf, isTrustedBy } from '../inventory/chains.ts';
import type { ClusterNode, Holder, InventoryFile, Use } from '../inventory/model.ts';
import { authoritiesOf, rolesOf } from '../inventory/roles.ts';
import { isSplit } from '../inventory/trust-domains.ts';
import type { ComponentName } from '../kubernetes/components.ts';
import { type Connection, connectionDomain, CONNECTIONS } from '../kubernetes/connections.ts';
import { fileFlag } from '../kubernetes/file-flags.ts';
import { servesAs, type TrustDomain } from '../kubernetes/trust-domains.ts';
import type { ClusterEntry, UserEntry } from '../kubeconfig/read.ts';
import { getOrAdd, groupBy } from '../support/collections.ts';
import { memoized } from '../support/memoized.ts';
import type { TlsUsage } from '../x509/chain-defects.ts';
import { folderOf, runningOn, type Scene } from './scene.ts';

// Who must trust whom, worked out from flags, kubeconfigs and, failing those, what the files hold.

/** One side of a TLS connection: the CAs that it trusts, or the certificate that it presents. */
export interface End {
  holder: Holder;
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
  verifiers: End[];
  presenters: End[];
}

/** A kubeconfig's context, with the entries that it names. */
export interface Context {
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
export interface Site {
  nodes: ClusterNode[];
  /** The kubeconfig contexts that point to this cluster. */
  contexts: Context[];
  apiServers: End[];
  /** The CA file with which clients should verify the API server. */
  serverCA: End | undefined;
  channels: Channel[];
  ends(component: ComponentName, ...flags: string[]): End[];
}

const OWN_KUBECONFIG = /^(super-)?admin\.conf$|\.kubeconfig$/;

export const contextsOf = memoized((file: InventoryFile): Context[] => {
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

export const sitesOf = memoized((context: Scene): Site[] =>
  Array.from(
    groupBy(context.inventory.files, (file) => folderOf(context, file)).values(),
    (files) => siteOf(context, files),
  ),
);

export const leafOf = ({ holder }: End): Holder['certificates'][number] => holder.certificates[0]!;

function endOf(use: Use | undefined): End[] {
  if (!use?.holder?.certificates.length) return [];
  return [{ holder: use.holder, use, node: use.component?.node ?? use.entry?.file.node }];
}

function siteOf(context: Scene, files: InventoryFile[]): Site {
  const nodes = [...new Set(files.flatMap(({ node }) => node ?? []))];
  const declared = new Map<string, End[]>();
  for (const use of nodes.flatMap(runningOn).flatMap(({ uses }) => uses)) {
    const setting = use.flag === 'cert-dir' ? `${use.purpose} in cert-dir` : use.flag;
    const isUnreliableGuess =
      use.component!.runBy === 'assumed' && fileFlag(use.component!.name, use.flag)?.oftenUnset;
    if (!use.entry && !isUnreliableGuess)
      getOrAdd(declared, `${use.component!.name} ${setting}`, () => []).push(...endOf(use));
  }
  const peers: Site['ends'] = (component, ...flags) =>
    flags.flatMap((flag) => declared.get(`${component} ${flag}`) ?? []);
  const orElse = (found: End[], guess: () => End[]): End[] => (found.length > 0 ? found : guess());
  const peersFromFiles = (isWanted: (holder: Holder) => boolean): End[] =>
    files.flatMap(({ kind, holders: [holder], node }) =>
      kind === 'credentials' && holder!.certificates.length > 0 && isWanted(holder!)
        ? [{ holder: holder!, node }]
        : [],
    );

  const apiServers = orElse(peers('kube-apiserver', 'tls-cert-file'), () =>
    peersFromFiles(({ certificates }) => rolesOf(certificates[0]!.found).includes('apiserver')),
  );
  const isClusterCA = ({ file, certificates }: Holder): boolean =>
    /^ca\.(crt|pem)$/.test(basename(file.path)) &&
    servesAs(authoritiesOf(certificates[0]!.found), 'cluster-client');
  const clientCAs = orElse(peers('kube-apiserver', 'client-ca-file'), () =>
    likeliestCAs(context, peersFromFiles(isClusterCA), apiServers),
  );
  const contexts = ownContexts(context, files, apiServers, clientCAs);
  const unnamedServers = apiServers.filter(({ use }) => !use);

  const channel = (
    connection: Connection,
    verifiers = peers(...connection.trusts),
    presenters = connection.shown ? peers(...connection.shown) : [],
  ): Channel => {
    const { usage, verifier } = connection;
    return { domain: connectionDomain(connection), usage, verifier, verifiers, presenters };
  };
  const { apiServer, apiClients, kubeletClients, kubelets, ...flagsOnly } = CONNECTIONS;
  const channels = [
    channel(
      apiServer,
      [
        ...contexts.flatMap(({ trust }) => endOf(trust)),
        ...peers(...apiServer.trusts),
        ...(unnamedServers.length > 0 ? clientCAs : []),
      ],
      apiServers,
    ),
    channel(apiClients, clientCAs, [
      ...contexts.flatMap(({ client }) => endOf(client)),
      ...peers('kubelet', 'client in cert-dir'),
    ]),
    channel(kubeletClients),
    channel(kubelets, peers(...kubelets.trusts), peers(...kubelets.shown, 'serving in cert-dir')),
    ...Object.values(flagsOnly).map((connection) => channel(connection)),
  ];
  const signsServer = ({ certificates }: Holder): boolean =>
    apiServers.some(
      (peer) => issuerOf(context.inventory, leafOf(peer).certificate) === certificates[0]!.found,
    );
  const [serverCA] = isSplit(context.inventory, 'cluster')
    ? peersFromFiles(signsServer)
    : clientCAs;
  return { nodes, contexts, apiServers, serverCA, channels, ends: peers };
}

/**
 * Of the files that are named like the cluster CA, those with the subject of one that signed an API
 * server. The others serve something else, as Docker's ca.pem does in minikube's folder.
 */
function likeliestCAs({ inventory }: Scene, named: End[], apiServers: End[]): End[] {
  const subjectKey = (peer: End): string => leafOf(peer).certificate.subject.der.toString('hex');
  const [server] = apiServers;
  const signers = named.filter(
    ({ holder }) => server && isTrustedBy(inventory, leafOf(server).certificate, holder),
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
  context: Scene,
  files: InventoryFile[],
  apiServers: End[],
  clientCAs: End[],
): Context[] {
  const apiServerDirs = new Set(
    apiServers.flatMap(({ holder: { file } }) => [file.node?.dir, dirname(file.names[0]!)]),
  );
  const trusts = (bundle: Holder | undefined, leaf: Holder | undefined): boolean =>
    !!bundle &&
    !!leaf?.certificates[0] &&
    isTrustedBy(context.inventory, leaf.certificates[0].certificate, bundle);
  const isOwn = ({ file, isCurrent, trust, client }: Context): boolean => {
    const isRead = file.uses.some(({ domain }) => domain === 'cluster-client');
    const isBeside =
      OWN_KUBECONFIG.test(basename(file.path)) && apiServerDirs.has(dirname(file.names[0]!));
    const isInUsersFolder =
      !!folderOf(context, file) && basename(dirname(file.names[0]!)) === 'users';
    if (isCurrent && (isRead || isBeside || isInUsersFolder)) return true;
    return (
      trusts(trust?.holder, apiServers[0]?.holder) || trusts(clientCAs[0]?.holder, client?.holder)
    );
  };
  const all = files.filter((file) => !isForWebhook(file)).flatMap(contextsOf);
  const own = new Set(all.filter(isOwn));
  const servers = new Set(Array.from(own, ({ cluster }) => cluster?.server || null));
  return all.filter(
    (kubeContext) => own.has(kubeContext) || servers.has(kubeContext.cluster?.server ?? ''),
  );
}
