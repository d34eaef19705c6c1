import { resolve, sep } from 'node:path';
import { type AppliedState, shortDigest } from '../../cluster/applied.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { NodeConfig } from '../../cluster/config/schema.ts';
import { CLUSTER_INFO, splitNodeFile, userFile, TOKENS_FOLDER } from '../../cluster/layout.ts';
import { unlistedNamespaces } from '../../cluster/resources/namespaces.ts';
import { componentFlags, formatFlags } from '../../cluster/wanted/flags.ts';
import { type ComponentName, componentsOn } from '../../kubernetes/components.ts';
import { applicableActions } from '../../rollout/actions.ts';
import type { ComponentFacts, NodeFacts } from '../../rollout/facts.ts';
import type { Rollout, RolloutAction } from '../../rollout/model.ts';
import { planRollout } from '../../rollout/plan.ts';
import { configuredProbe } from '../../rollout/probes.ts';
import { resourceActions } from '../../rollout/resources.ts';
import { configuredRunner } from '../../rollout/runners.ts';
import type { FileChange } from '../../store/changes.ts';
import { groupBy } from '../../support/collections.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { count } from '../../support/text.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { readCertificates } from '../../x509/certificate.ts';
import { formatSan } from '../../x509/san.ts';
import { bundleInstall } from './bundle-install.ts';
import type { IssuedCredential } from './credentials.ts';

/**
 * The steps that bring a draft's changes to the nodes and the cluster, and the digests of the flags
 * for the next `apply`.
 */
export function draftRollout(
  cluster: Cluster,
  issued: IssuedCredential[],
  requests: string[],
  etcdActions: RolloutAction[],
): { rollout: Rollout; flags: AppliedState['flags'] } {
  const { applied, config, draft } = cluster;
  const prefix = resolve(draft.dir) + sep;
  const changes = draft
    .files()
    .filter(({ absolutePath }) => absolutePath.startsWith(prefix))
    .map((change) => ({ ...change, path: change.absolutePath.slice(prefix.length) }));
  const changesOn = groupBy(changes, ({ path }) => splitNodeFile(path)?.node);
  const known = new Set(applied.files.map((path) => splitNodeFile(path)?.node));
  const flags: AppliedState['flags'] = {};
  const nodes = config.nodes.flatMap((node): NodeFacts[] => {
    const nodeChanges = changesOn.get(node.name) ?? [];
    // A worker's flags change only with its files.
    if (nodeChanges.length === 0 && isWorker(node)) return [];
    const isNew =
      !known.has(node.name) &&
      nodeChanges.length > 0 &&
      nodeChanges.every(({ expected }) => !expected);
    const components = componentsOn(node).flatMap((name) =>
      componentFacts(cluster, node, name, isNew ? undefined : nodeChanges, flags),
    );
    const byPath = new Map(nodeChanges.map((change) => [splitNodeFile(change.path)!.file, change]));
    const files = bundleInstall(cluster, node, byPath, components);
    return [{ name: node.name, isNew, files, components }];
  });
  const resources = resourceActions({
    folder: draft.displayPath('resources'),
    changes: changes.filter(({ path }) => path.startsWith('resources/')),
    unlistedNamespaces: unlistedNamespaces(config),
    // In a new cluster, admin.conf has no rights until these are applied.
    kubeconfig: applied.files.length === 0 ? draft.displayPath(userFile('super-admin')) : undefined,
  });
  const clusterInfo = `${TOKENS_FOLDER}/${CLUSTER_INFO}`;
  const inCluster = applicableActions(
    resources,
    changes.some(({ path }) => path === clusterInfo) && {
      action: 'apply-manifests',
      paths: [draft.displayPath(clusterInfo)],
    },
  );
  const first = applicableActions(
    signingActions(cluster, requests),
    etcdActions,
    movedMemberActions(cluster, issued),
  );
  const rollout = planRollout({
    location: { dir: draft.dir },
    nodes,
    once: { first, cluster: inCluster },
  });
  return { rollout, flags };
}

/** The roll-out of a change that waits for an outside CA, and reaches no node. */
export function requestsRollout(cluster: Cluster, requests: string[]): Rollout {
  const location = { dir: cluster.draft.dir };
  return planRollout({ location, once: { first: signingActions(cluster, requests) } });
}

const isWorker = ({ roles }: NodeConfig): boolean => roles.every((role) => role === 'worker');

/** `changes` is undefined for a new node. Adds the component's digest to `digests`. */
function componentFacts(
  cluster: Cluster,
  node: NodeConfig,
  name: ComponentName,
  changes: FileChange[] | undefined,
  digests: AppliedState['flags'],
): ComponentFacts[] {
  const flags = changes || !isWorker(node) ? componentFlags(cluster, node, name) : {};
  const id = `${node.name} ${name}`;
  if (!isWorker(node)) digests[id] = shortDigest(formatFlags(flags));
  const runner = configuredRunner(node, name);
  if (!runner) return [];
  if (!changes) return [{ name, runner, changedFileFlags: [] }];

  const changed = new Set(changes.map(({ path }) => splitNodeFile(path)!.file));
  const changedFileFlags = Object.entries(flags)
    .filter(([, value]) => typeof value === 'object' && 'file' in value && changed.has(value.file))
    .map(([flag]) => flag);
  const before = cluster.applied.flags[id] ?? digests[id];
  const hasNewFlags =
    (!isWorker(node) && before !== digests[id]) || changesJoinMethod(name, changes);
  const probe = configuredProbe(cluster.config, node, name);
  return [{ name, runner, changedFileFlags, hasNewFlags, probe }];
}

/** The kubelet's flags change when its bootstrap kubeconfig comes or goes. */
export function changesJoinMethod(component: ComponentName, changes: FileChange[]): boolean {
  const comesOrGoes = ({ path, content, expected }: FileChange): boolean =>
    path.endsWith('/bootstrap-kubelet.conf') && (content === null || !expected);
  return component === 'kubelet' && changes.some(comesOrGoes);
}

function signingActions({ draft }: Cluster, requests: string[]): RolloutAction[] {
  return applicableActions(
    requests.length > 0 && {
      action: 'manual',
      code: 'sign-requests',
      text: `Have ${count(requests.length, 'request')} signed, then run: ${pkiCommand({ dir: draft.dir }, 'ca import', 'FILE...')}`,
      files: requests.map((path) => draft.displayPath(path)),
    },
  );
}

/** etcd keeps its members' addresses in its own data, and the new certificate lacks the old one. */
function movedMemberActions({ draft }: Cluster, issued: IssuedCredential[]): RolloutAction[] {
  const losesName = ({ path, sans }: IssuedCredential): boolean => {
    const before = draft.original(path);
    const oldSans = (before && unlessDamaged(() => readCertificates(before)[0].sans)) ?? [];
    const kept = new Set(sans.map((name) => name.toLowerCase()));
    return oldSans.some((san) => san.type !== 'other' && !kept.has(formatSan(san).toLowerCase()));
  };
  return issued
    .filter((credential) => credential.path.endsWith('/pki/etcd/peer.crt') && losesName(credential))
    .map(({ path }) => ({
      action: 'manual',
      code: 'move-etcd-member',
      text: `If etcd on ${splitNodeFile(path)!.node} has moved, tell its peers (etcdctl member update), and give it its new URLs`,
    }));
}
