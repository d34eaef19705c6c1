import type { Identity, Placeholders } from '../../profiles/identity.ts';
import { unique } from '../../support/collections.ts';
import type { KeyAlgorithm } from '../../x509/keys.ts';
import { parseSans } from '../../x509/san.ts';
import { type Cluster, identityOf, nodePlaceholders } from '../cluster.ts';
import { hasKubelet, nodesWith } from '../config/config.ts';
import { nodeFile, userFile } from '../layout.ts';
import type { NodeConfig } from '../config/schema.ts';
import { serverId } from '../config/schema/servers.ts';
import { serverHosts, serverStem } from '../resources/servers.ts';
import { callsWebhooks, WEBHOOK_CLIENT } from './webhooks.ts';
import { NODE_CREDENTIALS, type NodeCredential } from '../../kubernetes/credentials.ts';

/** A certificate and key as `STEM.crt` and `STEM.key`, or inside a kubeconfig. */
export type Place =
  | { kind: 'pair'; stem: string }
  | { kind: 'kubeconfig'; path: string; userName: string; namespace?: string };

export interface WantedCredential {
  /** Shared by the credentials whose key algorithm and lifetime have one source: mostly a profile. */
  termsId: string;
  identity: Identity;
  keyAlgorithm: KeyAlgorithm;
  lifetime: number;
  /** Of a key that its holder keeps. The places then hold the certificate alone. */
  publicKey?: Buffer;
  /** Every place gets the same certificate. */
  places: Place[];
}

export const placeFiles = (place: Place): string[] =>
  place.kind === 'pair' ? [`${place.stem}.crt`, `${place.stem}.key`] : [place.path];

/** Every certificate that cluster.yaml calls for, but the CAs. */
export function wantedCredentials(cluster: Cluster): WantedCredential[] {
  const { config } = cluster;
  const want = (profile: string, places: Place[], own?: Placeholders): WantedCredential => {
    const identity = identityOf(cluster, profile, own);
    const { keyAlgorithm = config.keyAlgorithm, lifetime = config.expiry } = identity;
    return { termsId: profile, identity, keyAlgorithm, lifetime, places };
  };
  const onNode = (node: NodeConfig, profile: string, file: string): Place => {
    const path = nodeFile(node.name, file);
    if (!file.endsWith('.conf')) return { kind: 'pair', stem: path };
    // One identity on all nodes has one name, and so one file.
    const userName = profile === 'kube-proxy' ? profile : `${file.slice(0, -5)}-${node.name}`;
    return { kind: 'kubeconfig', path, userName };
  };
  const inUsers = (userName: string, namespace?: string): Place[] => [
    { kind: 'kubeconfig', path: userFile(userName), userName, namespace },
  ];

  const nodes = config.nodes.flatMap((node) =>
    ownCredentials(node).map(([profile, { file }]) =>
      want(profile, [onNode(node, profile, file)], nodePlaceholders(node)),
    ),
  );
  const proxies = config.nodes
    .filter(hasKubelet)
    .map((node) => onNode(node, 'kube-proxy', NODE_CREDENTIALS['kube-proxy'].file));
  const users = config.users.map(({ name, groups, expiry, namespace, publicKey }) => {
    const wanted = want('user', inUsers(name, namespace), { user: name, groups });
    return { ...wanted, termsId: `user ${name}`, lifetime: expiry ?? wanted.lifetime, publicKey };
  });
  const servers = config.servers.map((server) => {
    const [id, hosts] = [serverId(server), serverHosts(server, config.dnsDomain)];
    const wanted = want('server', [{ kind: 'pair', stem: serverStem(server) }], { user: id });
    const identity = {
      ...wanted.identity,
      sans: [...wanted.identity.sans, ...parseSans(unique(hosts))],
    };
    return {
      ...wanted,
      identity,
      termsId: `server ${id}`,
      lifetime: server.expiry ?? wanted.lifetime,
    };
  });
  const frontProxies = config.authentication.proxies.map((proxy) =>
    want('authenticating-proxy', [{ kind: 'pair', stem: `proxies/${proxy}` }], { user: proxy }),
  );
  const webhookClients = (callsWebhooks(config) ? nodesWith(config, 'control-plane') : []).map(
    (node) =>
      want(
        WEBHOOK_CLIENT,
        [onNode(node, WEBHOOK_CLIENT, `pki/${WEBHOOK_CLIENT}`)],
        nodePlaceholders(node),
      ),
  );
  return [
    want('admin', inUsers('admin')),
    want('super-admin', inUsers('super-admin')),
    ...users,
    ...servers,
    ...frontProxies,
    ...nodes,
    ...webhookClients,
    ...(proxies.length > 0 ? [want('kube-proxy', proxies)] : []),
  ];
}

/** The rows of the table that a node has a certificate of its own for. */
function ownCredentials(node: NodeConfig): [profile: string, credential: NodeCredential][] {
  const roles = [
    ...node.roles.filter((role) => role !== 'worker'),
    ...(hasKubelet(node) ? ['worker'] : []),
  ];
  // All nodes share kube-proxy's, and a kubelet that joins by token gets its own from the cluster.
  const isOwn = (profile: string): boolean =>
    profile !== 'kube-proxy' && (profile !== 'kubelet-client' || node.join === 'certificate');
  return unique(roles).flatMap((role) =>
    Object.entries(NODE_CREDENTIALS).filter(
      ([profile, { heldBy }]) => heldBy === role && isOwn(profile),
    ),
  );
}
