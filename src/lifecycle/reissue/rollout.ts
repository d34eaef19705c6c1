import type { ClusterNode, Component, Holder } from '../../inventory/model.ts';
import { hostnameOf } from '../../inventory/roles.ts';
import { unique } from '../../support/collections.ts';
import { timestamp } from '../../support/duration.ts';
import type { Reissue } from './reissue.ts';
import type { Rewritten } from './rewrite.ts';
import type { Tree } from './tree.ts';
import {
  type ChangedUse,
  type Restart,
  restartCommand,
  restartsFor,
  type Runner,
} from '../../rollout/restarts.ts';
import { isWaitingFile } from '../rotate/state.ts';

export interface ChangedFile {
  path: string;
  action: 'created' | 'updated' | 'deleted';
  reason: string;
}

export interface TimedRestart extends Restart {
  /** To run on that node. */
  command: string;
  /** When the first of the certificates that it has loaded ends, in ISO 8601. */
  by: string;
}

/** What a renewal asks of the nodes. */
export interface RenewalRollout {
  /** The nodes of a cluster folder whose bundle must be installed. */
  install: string[];
  restarts: TimedRestart[];
  /** Changed files that no known component reads: people's kubeconfigs, and the like. */
  handOut: string[];
  /** Whether a cluster folder's resources/ changed, and must be applied. */
  resources: boolean;
  /** A cluster folder's cluster-info, if it was signed anew, and must be applied. */
  clusterInfo: string | undefined;
  /** When the first of the replaced certificates ends; none if nothing was replaced. */
  deadline: string | undefined;
}

export function listChanges({ shown, stateDir }: Tree, changes: Rewritten[]): ChangedFile[] {
  return changes
    .filter(({ name }) => !name.startsWith(`${stateDir}/`))
    .map(({ name, file, content, expected, reason }): ChangedFile => {
      const action = content === null ? 'deleted' : expected ? 'updated' : 'created';
      return { path: file?.path ?? shown(name), action, reason };
    })
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

export const CLUSTER_INFO = 'cluster-info.yaml';

export function changedClusterInfo(tree: Tree, changes: Rewritten[]): string | undefined {
  const path = `${tree.clusterDir}/tokens/${CLUSTER_INFO}`;
  return changes.some(({ name }) => name === path) ? tree.shown(path) : undefined;
}

/** A name for each node that no other has: the one that Kubernetes knows it by, if it can be. */
export function nodeNames(nodes: ClusterNode[]): Map<ClusterNode, string> {
  const hosts = nodes.map((node) => hostnameOf(node) ?? node.name);
  const areDistinct = unique(hosts).length === hosts.length;
  return new Map(nodes.map((node, i) => [node, areDistinct ? hosts[i]! : node.name]));
}

/** Where nothing says how it is run, our bundles mean systemd, and kubeadm's names a static pod. */
export function runnerOf({ name, node, runBy, unit }: Component): Runner {
  const isPod =
    runBy === 'static-pod' ||
    (runBy === 'assumed' && !node.clusterDir && name !== 'kubelet' && name !== 'kube-proxy');
  return isPod ? 'static-pod' : { unit: unit ?? name };
}

export const commandFor = (component: Component): string =>
  restartCommand(component.name, runnerOf(component));

/** The changed files that no known component reads, and that are not the CAs' own or kubectl's. */
export function filesToHandOut({ clusterDir }: Tree, changes: Rewritten[]): string[] {
  const isKeptHere = (name: string): boolean =>
    isWaitingFile(name) ||
    ['ca', 'resources'].some((folder) => name.startsWith(`${clusterDir}/${folder}/`));
  return changes
    .flatMap(({ file }) => file ?? [])
    .filter(
      ({ node, holders, names, kind }) =>
        !node?.clusterDir &&
        !isKeptHere(names[0]!) &&
        (kind === 'kubeconfig' || holders.some(({ certificates }) => certificates.length > 0)) &&
        !holders.some(({ uses }) => uses.some(({ component }) => component)),
    )
    .map(({ path }) => path)
    .sort();
}

export function planRenewalRollout(reissue: Reissue, changes: Rewritten[]): RenewalRollout {
  const { tree, rewrite, successors, renewed } = reissue;
  const names = nodeNames(tree.inventory.nodes);
  const uses: ChangedUse[] = [];
  const affected = new Map<string, { component: Component; end: number }>();
  const endOf = ({ certificates }: Holder): number =>
    Math.min(
      ...certificates.map(({ found }) =>
        successors.has(found) ? +found.certificate.notAfter : Infinity,
      ),
    );
  for (const holder of rewrite.holders()) {
    const end = endOf(holder);
    for (const { component, flag } of holder.uses) {
      if (!component) continue;
      const node = names.get(component.node)!;
      // `pki flags` has the API server verify kubelets by this file too, which it reads only once.
      const isReadOnce = component.runBy === 'assumed' && flag === 'client-ca-file';
      uses.push({ node, component: component.name, flag: isReadOnce ? '' : flag });
      const id = `${node} ${component.name}`;
      affected.set(id, { component, end: Math.min(end, affected.get(id)?.end ?? Infinity) });
    }
  }
  // A bundle that catches up with a rotation replaces nothing, and is wanted at once.
  const deadline =
    renewed.map(({ replaces }) => replaces.notAfter).sort()[0] ??
    (changes[0] && tree.now.toISOString());
  const restarts = restartsFor(uses).map((restart) => {
    const { component, end } = affected.get(`${restart.node} ${restart.component}`)!;
    const by = end === Infinity ? deadline! : timestamp(end);
    return { ...restart, command: commandFor(component), by };
  });
  const files = changes.flatMap(({ file }) => file ?? []);
  return {
    install: unique(files.flatMap(({ node }) => (node?.clusterDir ? node.name : []))).sort(),
    restarts,
    handOut: filesToHandOut(tree, changes),
    resources: files.some(({ names }) => names[0]!.startsWith(`${tree.clusterDir}/resources/`)),
    clusterInfo: changedClusterInfo(tree, changes),
    deadline,
  };
}
