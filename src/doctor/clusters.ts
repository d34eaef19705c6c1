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

/** One side of a connection: the CAs that it trusts, or the certificate that it shows. */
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
  /** Those that lead to this cluster. */
  contexts: Context[];
  apiServers: End[];
  /** The file of the CA by which clients are to know the API server. */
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
  return data.contexts.map(({ name, context }) => {
    const [clusterName, userName] = [context.cluster ?? '', context.user ?? ''];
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

export const sitesOf = memoized((scene: Scene): Site[] =>
  Array.from(groupBy(scene.inventory.files, (file) => folderOf(scene, file)).values(), (files) =>
    siteOf(scene, files),
  ),
);

export const leafOf = ({ holder }: End): Holder['certificates'][number] => holder.certificates[0]!;

function endOf(use: Use | undefined): End[] {
  if (!use?.holder?.certificates.length) return [];
  return [{ holder: use.holder, use, node: use.component?.node ?? use.entry?.file.node }];
}

function siteOf(scene: Scene, files: InventoryFile[]): Site {
  const nodes = [...new Set(files.flatMap(({ node }) => node ?? []))];
  const declared = new Map<string, End[]>();
  for (const use of nodes.flatMap(runningOn).flatMap(({ uses }) => uses)) {
    const setting = use.flag === 'cert-dir' ? `${use.purpose} in cert-dir` : use.flag;
    const isMereGuess =
      use.component!.runBy === 'assumed' && fileFlag(use.component!.name, use.flag)?.oftenUnset;
    if (!use.entry && !isMereGuess)
      getOrAdd(declared, `${use.component!.name} ${setting}`, () => []).push(...endOf(use));
  }
  const ends: Site['ends'] = (component, ...flags) =>
    flags.flatMap((flag) => declared.get(`${component} ${flag}`) ?? []);
  const orElse = (found: End[], guess: () => End[]): End[] => (found.length > 0 ? found : guess());
  const plain = (isWanted: (holder: Holder) => boolean): End[] =>
    files.flatMap(({ kind, holders: [holder], node }) =>
      kind === 'credentials' && holder!.certificates.length > 0 && isWanted(holder!)
        ? [{ holder: holder!, node }]
        : [],
    );

  const apiServers = orElse(ends('kube-apiserver', 'tls-cert-file'), () =>
    plain(({ certificates }) => rolesOf(certificates[0]!.found).includes('apiserver')),
  );
  const isClusterCA = ({ file, certificates }: Holder): boolean =>
    /^ca\.(crt|pem)$/.test(basename(file.path)) &&
    servesAs(authoritiesOf(certificates[0]!.found), 'cluster-client');
  const clientCAs = orElse(ends('kube-apiserver', 'client-ca-file'), () =>
    likeliestCAs(scene, plain(isClusterCA), apiServers),
  );
  const contexts = ownContexts(scene, files, apiServers, clientCAs);
  const unnamedServers = apiServers.filter(({ use }) => !use);

  const channel = (
    connection: Connection,
    verifiers = ends(...connection.trusts),
    presenters = connection.shown ? ends(...connection.shown) : [],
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
        ...ends(...apiServer.trusts),
        ...(unnamedServers.length > 0 ? clientCAs : []),
      ],
      apiServers,
    ),
    channel(apiClients, clientCAs, [
      ...contexts.flatMap(({ client }) => endOf(client)),
      ...ends('kubelet', 'client in cert-dir'),
    ]),
    channel(kubeletClients),
    channel(kubelets, ends(...kubelets.trusts), ends(...kubelets.shown, 'serving in cert-dir')),
    ...Object.values(flagsOnly).map((connection) => channel(connection)),
  ];
  const signsServer = ({ certificates }: Holder): boolean =>
    apiServers.some(
      (end) => issuerOf(scene.inventory, leafOf(end).certificate) === certificates[0]!.found,
    );
  const [serverCA] = isSplit(scene.inventory, 'cluster') ? plain(signsServer) : clientCAs;
  return { nodes, contexts, apiServers, serverCA, channels, ends };
}

/**
 * Of the files that are named like the cluster CA, those with the subject of one that signed an API
 * server. The others serve something else, as Docker's ca.pem does in minikube's folder.
 */
function likeliestCAs({ inventory }: Scene, named: End[], apiServers: End[]): End[] {
  const subjectOf = (end: End): string => leafOf(end).certificate.subject.der.toString('hex');
  const [server] = apiServers;
  const signers = named.filter(
    ({ holder }) => server && isTrustedBy(inventory, leafOf(server).certificate, holder),
  );
  const subjects = new Set(signers.map(subjectOf));
  return subjects.size > 0 ? named.filter((end) => subjects.has(subjectOf(end))) : named;
}

/** A webhook's kubeconfig leads to the webhook, whichever CA it trusts. */
export function isForWebhook({ uses, path }: InventoryFile): boolean {
  return uses.length > 0 ? uses.every(({ domain }) => !domain) : /webhook/.test(basename(path));
}

/** A kubeconfig may hold any number of other clusters, which are none of this one's business. */
function ownContexts(
  scene: Scene,
  files: InventoryFile[],
  apiServers: End[],
  clientCAs: End[],
): Context[] {
  const homes = new Set(
    apiServers.flatMap(({ holder: { file } }) => [file.node?.dir, dirname(file.names[0]!)]),
  );
  const trusts = (bundle: Holder | undefined, leaf: Holder | undefined): boolean =>
    !!bundle &&
    !!leaf?.certificates[0] &&
    isTrustedBy(scene.inventory, leaf.certificates[0].certificate, bundle);
  const isOwn = ({ file, isCurrent, trust, client }: Context): boolean => {
    const isRead = file.uses.some(({ domain }) => domain === 'cluster-client');
    const isBeside = OWN_KUBECONFIG.test(basename(file.path)) && homes.has(dirname(file.names[0]!));
    const isUsers = !!folderOf(scene, file) && basename(dirname(file.names[0]!)) === 'users';
    if (isCurrent && (isRead || isBeside || isUsers)) return true;
    return (
      trusts(trust?.holder, apiServers[0]?.holder) || trusts(clientCAs[0]?.holder, client?.holder)
    );
  };
  const all = files.filter((file) => !isForWebhook(file)).flatMap(contextsOf);
  const own = new Set(all.filter(isOwn));
  const servers = new Set(Array.from(own, ({ cluster }) => cluster?.server || null));
  return all.filter((context) => own.has(context) || servers.has(context.cluster?.server ?? ''));
}
