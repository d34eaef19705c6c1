import { randomBytes } from 'node:crypto';
import { type Identity, type Placeholders, resolveIdentity } from '../profiles/identity.ts';
import { Profiles } from '../profiles/load.ts';
import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { option, suggest } from '../support/wording.ts';
import { parseDocument } from '../yaml/read.ts';
import { kubernetesGroups, kubernetesUser } from '../x509/name.ts';
import { type AppliedState, readAppliedState } from './applied.ts';
import { type ClusterConfig, parseClusterConfig } from './config/config.ts';
import { CLUSTER_FILE, clusterDir } from './directory.ts';
import { Draft } from './draft.ts';
import { readExistingClusterName } from './existing-name.ts';
import type { NodeConfig } from './config/schema.ts';
import { endpointHost, firstAddress } from './config/values.ts';

/** An open cluster folder: its cluster.yaml, its profiles and the state of the last `apply`. */
export interface Cluster {
  draft: Draft;
  config: ClusterConfig;
  /** The name in kubeconfigs. */
  name: string;
  profiles: Profiles;
  applied: AppliedState;
  /** The placeholders that every profile may use. */
  placeholders: Placeholders;
}

/** Reads the cluster in a folder, or as a draft has it. */
export function openCluster(from?: string | Draft): Cluster {
  const draft = from instanceof Draft ? from : new Draft(clusterDir(from));
  const text = draft.readText(CLUSTER_FILE);
  if (text === undefined) {
    throw new PkiError('NOT_A_CLUSTER', `${draft.displayPath(CLUSTER_FILE)}: no such file`, {
      hint: `name the cluster folder with ${option('dir')}, or start one with: ${suggest('init')}`,
    });
  }
  const config = parseClusterConfig(parseDocument(text, draft.displayPath(CLUSTER_FILE)));
  const applied = readAppliedState(draft);
  const name =
    config.name ??
    applied.name ??
    readExistingClusterName(draft) ??
    `kubernetes-${randomBytes(3).toString('hex')}`;
  const placeholders = {
    cluster: name,
    dnsDomain: config.dnsDomain,
    endpointHost: endpointHost(config.endpoint),
    serviceIPs: config.serviceCIDR.map(firstAddress),
    extraSANs: config.extraSANs,
  };
  const profiles = new Profiles(draft.dir, (file) => draft.read(file));
  return { draft, config, name, profiles, applied, placeholders };
}

export function findNode({ config, draft }: Cluster, name: string): NodeConfig {
  const node = config.nodes.find((candidate) => candidate.name === name.toLowerCase());
  if (node) return node;
  throw new PkiError(
    'NOT_FOUND',
    `${draft.displayPath(CLUSTER_FILE)}: there is no node "${name}"`,
    {
      hint: didYouMean(
        name,
        config.nodes.map((candidate) => candidate.name),
      ),
    },
  );
}

export function nodePlaceholders(node: NodeConfig): Placeholders {
  return { node: node.name, addresses: node.addresses, nodeSANs: node.extraSANs };
}

export function profileIdentity(
  cluster: Cluster,
  profile: string,
  extraPlaceholders?: Placeholders,
): Identity {
  return resolveIdentity(cluster.profiles.get(profile), {
    ...cluster.placeholders,
    ...extraPlaceholders,
  });
}

/** The user and groups that the API server sees in a certificate of this profile. */
export function profileUserAndGroups(
  cluster: Cluster,
  profile: string,
  extraPlaceholders?: Placeholders,
): { user: string; groups: string[] } {
  const name = { attributes: profileIdentity(cluster, profile, extraPlaceholders).subject };
  const user = kubernetesUser(name);
  if (user !== undefined) return { user, groups: kubernetesGroups(name) };
  const place = cluster.profiles.get(profile).source.locate(['CN']);
  throw new PkiError('INVALID_PROFILE', `${place}: CN: is required, as it names the user`);
}
