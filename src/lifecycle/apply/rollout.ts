import { type Applied, digestOf } from '../../cluster/applied.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { type Component, componentsOn } from '../../kubernetes/components.ts';
import type { DraftChange } from '../../cluster/draft.ts';
import { componentFlags, formatFlags } from '../../cluster/wanted/flags.ts';
import { splitNodeFile } from '../../cluster/layout.ts';
import { getOrAdd } from '../../support/collections.ts';
import { type ChangedUse, type Restart, restartsFor } from '../../rollout/restarts.ts';

/** What a change to the folder asks of the nodes. */
export interface Rollout {
  /** The nodes whose bundle is new or changed, and must be installed. */
  install: string[];
  /** `flagsChanged` where `pki flags` now prints something else. */
  restarts: (Restart & { flagsChanged: boolean })[];
}

type ChangedFiles = Map<string, DraftChange['action']>;

export function planRollout(
  cluster: Cluster,
  changes: DraftChange[],
): Rollout & { flags: Applied['flags'] } {
  const { applied, config } = cluster;
  const changedOn = changesByNode(changes);
  const known = new Set(applied.files.map((path) => splitNodeFile(path)?.node));
  const flags: Applied['flags'] = {};
  const uses: ChangedUse[] = [];
  const reflagged = new Set<string>();
  for (const node of config.nodes) {
    const changed = changedOn.get(node.name);
    // A worker's flags change only with its files, and a new node has nothing running.
    const isWorker = node.roles.every((role) => role === 'worker');
    const isNew =
      !known.has(node.name) &&
      [...(changed?.values() ?? [])].every((action) => action === 'created');
    if (isWorker && (isNew || !changed)) continue;
    for (const component of componentsOn(node)) {
      const own = componentFlags(cluster, node, component);
      const id = `${node.name} ${component}`;
      const digest = digestOf(formatFlags(own));
      if (!isWorker) flags[id] = digest;
      if (isNew) continue;
      const isReflagged =
        (applied.flags[id] ?? digest) !== digest || changesJoin(component, changed);
      if (isReflagged) reflagged.add(id);
      for (const [flag, value] of Object.entries(own)) {
        const isStale = typeof value === 'object' && 'file' in value && changed?.has(value.file);
        if (isReflagged || isStale) uses.push({ node: node.name, component, flag });
      }
    }
  }
  const restarts = restartsFor(uses).map((restart) => ({
    ...restart,
    flagsChanged: reflagged.has(`${restart.node} ${restart.component}`),
  }));
  const install = config.nodes.map(({ name }) => name).filter((name) => changedOn.has(name));
  return { install, restarts, flags };
}

function changesByNode(changes: DraftChange[]): Map<string, ChangedFiles> {
  const byNode = new Map<string, ChangedFiles>();
  for (const { path, action } of changes) {
    const { node, file } = splitNodeFile(path) ?? {};
    if (node && file) getOrAdd(byNode, node, () => new Map()).set(file, action);
  }
  return byNode;
}

/** The kubelet's flags change when its bootstrap kubeconfig comes or goes. */
function changesJoin(component: Component, changed: ChangedFiles | undefined): boolean {
  const action = changed?.get('bootstrap-kubelet.conf');
  return component === 'kubelet' && (action === 'created' || action === 'deleted');
}
