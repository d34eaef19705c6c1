import type { Cluster } from '../cluster/cluster.ts';
import { nodesWithRole } from '../cluster/config/config.ts';
import {
  authorityFiles,
  BUILT_IN_USERS,
  nodeFile,
  PUBLIC_MODE,
  SERVICE_ACCOUNT_KEY,
  SERVICE_ACCOUNT_PUBLIC_KEYS,
  splitNodeFile,
  userFile,
} from '../cluster/layout.ts';
import { TOKEN_FILE } from '../cluster/wanted/static-tokens.ts';
import { embeddedItem, parseKubeconfig, selectContext } from '../kubeconfig/read.ts';
import { ISSUERS } from '../profiles/schema.ts';
import type { Keyring } from '../signers/keyring.ts';
import { SECRET_MODE } from '../store/create-file.ts';
import { getOrAdd, groupBy } from '../support/collections.ts';
import { at } from '../support/errors.ts';
import { readPrivateKey } from '../x509/keys.ts';
import { decodeYaml } from '../yaml/encoding.ts';
import { type BundleFile, readBundle } from './node.ts';

/** The base names that cfssl guides use, where they are not kubeadm's path with `-` for `/`. */
const PKI_STEMS = new Map([
  ['apiserver', 'kubernetes'],
  ['sa', 'service-account'],
  ['etcd/server', 'etcd'],
  ['controller-manager', 'kube-controller-manager-server'],
  ['scheduler', 'kube-scheduler-server'],
]);
const KUBECONFIG_STEMS = new Map([
  ['admin.conf', 'admin'],
  ['super-admin.conf', 'super-admin'],
  ['bootstrap-kubelet.conf', 'bootstrap'],
  ['controller-manager.conf', 'kube-controller-manager'],
  ['scheduler.conf', 'kube-scheduler'],
  ['kubelet.conf', 'kubelet'],
  ['kube-proxy.conf', 'kube-proxy'],
]);

/** The guides' name for a path in a node's bundle. */
export function cfsslName(path: string): string {
  // Each user gets a folder, or the users "a" and "a-key" would share a-key.pem.
  if (path.startsWith('users/'))
    return path.replace(/^users\/(.+)\.conf$/, 'users/$1/$1.kubeconfig');
  const kubeconfig = KUBECONFIG_STEMS.get(path);
  if (kubeconfig) return `${kubeconfig}.kubeconfig`;
  const [, stem, extension] = /^pki\/(.+)\.(crt|key|pub|crl)$/.exec(path) ?? [];
  if (!stem) return path;
  const name = PKI_STEMS.get(stem) ?? stem.replaceAll('/', '-');
  // The guides keep the file names that the kubelet itself uses.
  if (stem === 'kubelet' || extension === 'crl') return `${name}.${extension}`;
  return extension === 'key' ? `${name}-key.pem` : `${name}.pem`;
}

/** Caches each kubeconfig's certificate and key by its text, as all nodes share kube-proxy's. */
type EmbeddedPairCache = Map<string, (Buffer | undefined)[]>;

/** Gives a file its cfssl name. A kubeconfig also yields its certificate and key as files. */
function toCfsslFiles(
  { path, content }: Omit<BundleFile, 'mode'>,
  place: string,
  pairCache: EmbeddedPairCache,
): BundleFile[] {
  const name = cfsslName(path);
  const isPublic = /\.(crt|pub|crl)$/.test(path);
  const files = [{ path: name, content, mode: isPublic ? PUBLIC_MODE : SECRET_MODE }];
  if (!name.endsWith('.kubeconfig')) return files;
  const text = decodeYaml(content, place);
  const [certificate, key] = getOrAdd(pairCache, text, () => {
    const { user = {} } = selectContext(parseKubeconfig(text, place));
    const embeddedKey = embeddedItem(user, 'client-key');
    if (embeddedKey) at(place, () => readPrivateKey(embeddedKey));
    return [embeddedItem(user, 'client-certificate'), embeddedKey];
  });
  const stem = name.slice(0, -'.kubeconfig'.length);
  const [certificateName, keyName] =
    stem === 'kubelet'
      ? ['kubelet-client.crt', 'kubelet-client.key']
      : [`${stem}.pem`, `${stem}-key.pem`];
  if (certificate) files.push({ path: certificateName, content: certificate, mode: PUBLIC_MODE });
  if (key) files.push({ path: keyName, content: key, mode: SECRET_MODE });
  return files;
}

/** Returns one node's files under their cfssl names, and no other node's secrets. */
export async function nodeCfsslFiles(
  cluster: Cluster,
  node: string,
  keyring: Keyring,
  pairCache: EmbeddedPairCache = new Map(),
): Promise<BundleFile[]> {
  const bundle = await readBundle(cluster, node, keyring);
  const displayPath = (path: string): string => cluster.draft.displayPath(nodeFile(node, path));
  return bundle.flatMap((file) => toCfsslFiles(file, displayPath(file.path), pairCache));
}

/** The cfssl names of the files that are the same on every node that has them. */
const SAME_ON_EVERY_NODE = new RegExp(`^(kube-proxy(-key)?\\.\\w+|${TOKEN_FILE})$`);

/**
 * At the top, what belongs to the whole cluster, and the control plane's files if there is only one.
 * With several nodes, each also has its full set in `nodes/NAME/`.
 */
export async function clusterCfsslFiles(cluster: Cluster, keyring: Keyring): Promise<BundleFile[]> {
  const { config, applied, draft } = cluster;
  const pairCache: EmbeddedPairCache = new Map();
  const files = new Map<string, BundleFile>();
  const [controlPlane, secondControlPlane] = nodesWithRole(config, 'control-plane');
  const byNode = groupBy(applied.files, (path) => splitNodeFile(path)?.node);
  for (const node of config.nodes) {
    // Narrow the cluster to this node, or each node would search the files of all nodes.
    const singleNodeCluster = {
      ...cluster,
      config: { ...config, nodes: [node] },
      applied: { ...applied, files: byNode.get(node.name) ?? [] },
    };
    for (const file of await nodeCfsslFiles(singleNodeCluster, node.name, keyring, pairCache)) {
      const path = nodeFile(node.name, file.path);
      if (config.nodes.length > 1) files.set(path, { ...file, path });
      if ((node === controlPlane && !secondControlPlane) || SAME_ON_EVERY_NODE.test(file.path))
        files.set(file.path, file);
    }
  }
  for (const [stored, path] of clusterPaths(cluster)) {
    const [bytes, place] = [draft.read(stored), draft.displayPath(stored)];
    if (!bytes) continue;
    const content = stored.endsWith('.key')
      ? Buffer.from((await keyring.open({ content: bytes, place })).plainPem())
      : bytes;
    for (const file of toCfsslFiles({ path, content }, place, pairCache))
      files.set(file.path, file);
  }
  return [...files.values()];
}

/** The files that belong to no node, each with the path that it would have in a bundle. */
function clusterPaths({ config }: Cluster): [stored: string, inBundle: string][] {
  const authorities = [
    ...ISSUERS.flatMap((issuer) => Object.values(authorityFiles(issuer))),
    SERVICE_ACCOUNT_KEY,
    SERVICE_ACCOUNT_PUBLIC_KEYS,
  ];
  return [
    ...authorities.map((path): [string, string] => [path, path.replace(/^ca\//, 'pki/')]),
    ...BUILT_IN_USERS.map((name): [string, string] => [userFile(name), `${name}.conf`]),
    ...config.users.map(({ name }): [string, string] => [userFile(name), userFile(name)]),
  ];
}
