import type { Identity, Placeholders } from '../../profiles/identity.ts';
import { unique } from '../../support/collections.ts';
import type { KeyAlgorithm } from '../../x509/keys.ts';
import { parseSans } from '../../x509/san.ts';
import { type Cluster, profileIdentity, nodePlaceholders } from '../cluster.ts';
import { hasKubelet, nodesWithRole } from '../config/config.ts';
import { nodeFile, userFile } from '../layout.ts';
import type { NodeConfig } from '../config/schema.ts';
import { serverId } from '../config/schema/servers.ts';
import { serverHosts, serverStem } from '../resources/servers.ts';
import { callsWebhooks, WEBHOOK_CLIENT } from './webhooks.ts';
import { NODE_CREDENTIALS, type NodeCredential } from '../../kubernetes/credentials.ts';

/** A certificate and key as `STEM.crt` and `STEM.key`, or inside a kubeconfig. */
export type CredentialDestination =
  | { kind: 'pair'; stem: string }
  | { kind: 'kubeconfig'; path: string; userName: string; namespace?: string };

export interface WantedCredential {
  /** Names where the key algorithm and lifetime are set: a profile, a user or a server. */
  settingsId: string;
  identity: Identity;
  keyAlgorithm: KeyAlgorithm;
  lifetime: number;
  /** Set if the holder keeps the private key. The destinations then get only the certificate. */
  publicKey?: Buffer;
  /** Every destination gets the same certificate. */
  destinations: CredentialDestination[];
}

export const destinationFiles = (destination: CredentialDestination): string[] =>
  destination.kind === 'pair'
    ? [`${destination.stem}.crt`, `${destination.stem}.key`]
    : [destination.path];

/** Every certificate that cluster.yaml calls for, but the CAs. */
export function wantedCredentials(cluster: Cluster): WantedCredential[] {
  const { config } = cluster;
  const fromProfile = (
    profile: string,
    destinations: CredentialDestination[],
    placeholders?: Placeholders,
  ): WantedCredential => {
    const identity = profileIdentity(cluster, profile, placeholders);
    const { keyAlgorithm = config.keyAlgorithm, lifetime = config.expiry } = identity;
    return { settingsId: profile, identity, keyAlgorithm, lifetime, destinations };
  };
  const onNode = (node: NodeConfig, profile: string, file: string): CredentialDestination => {
    const path = nodeFile(node.name, file);
    if (!file.endsWith('.conf')) return { kind: 'pair', stem: path };
    // kube-proxy has the same user name on all nodes, so that its kubeconfig is identical on all.
    const userName =
      profile === 'kube-proxy' ? profile : `${file.slice(0, -'.conf'.length)}-${node.name}`;
    return { kind: 'kubeconfig', path, userName };
  };
  const inUsers = (userName: string, namespace?: string): CredentialDestination[] => [
    { kind: 'kubeconfig', path: userFile(userName), userName, namespace },
  ];

  const nodes = config.nodes.flatMap((node) =>
    nodeOwnCredentials(node).map(([profile, { file }]) =>
      fromProfile(profile, [onNode(node, profile, file)], nodePlaceholders(node)),
    ),
  );
  const proxies = config.nodes
    .filter(hasKubelet)
    .map((node) => onNode(node, 'kube-proxy', NODE_CREDENTIALS['kube-proxy'].file));
  const users = config.users.map(({ name, groups, expiry, namespace, publicKey }) => {
    const wanted = fromProfile('user', inUsers(name, namespace), { user: name, groups });
    return {
      ...wanted,
      settingsId: `user ${name}`,
      lifetime: expiry ?? wanted.lifetime,
      publicKey,
    };
  });
  const servers = config.servers.map((server) => {
    const [id, hosts] = [serverId(server), serverHosts(server, config.dnsDomain)];
    const wanted = fromProfile('server', [{ kind: 'pair', stem: serverStem(server) }], {
      user: id,
    });
    const identity = {
      ...wanted.identity,
      sans: [...wanted.identity.sans, ...parseSans(unique(hosts))],
    };
    return {
      ...wanted,
      identity,
      settingsId: `server ${id}`,
      lifetime: server.expiry ?? wanted.lifetime,
    };
  });
  const frontProxies = config.authentication.proxies.map((proxy) =>
    fromProfile('authenticating-proxy', [{ kind: 'pair', stem: `proxies/${proxy}` }], {
      user: proxy,
    }),
  );
  const webhookClients = (callsWebhooks(config) ? nodesWithRole(config, 'control-plane') : []).map(
    (node) =>
      fromProfile(
        WEBHOOK_CLIENT,
        [onNode(node, WEBHOOK_CLIENT, `pki/${WEBHOOK_CLIENT}`)],
        nodePlaceholders(node),
      ),
  );
  return [
    fromProfile('admin', inUsers('admin')),
    fromProfile('super-admin', inUsers('super-admin')),
    ...users,
    ...servers,
    ...frontProxies,
    ...nodes,
    ...webhookClients,
    ...(proxies.length > 0 ? [fromProfile('kube-proxy', proxies)] : []),
  ];
}

/** The entries of `NODE_CREDENTIALS` for which this node gets a certificate of its own. */
function nodeOwnCredentials(node: NodeConfig): [profile: string, credential: NodeCredential][] {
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
