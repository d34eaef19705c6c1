import { type Applied, digestOf } from '../cluster/applied.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { componentsOn } from '../cluster/components.ts';
import type { DraftChange } from '../cluster/draft.ts';
import { componentFlags, formatFlags } from '../cluster/flags.ts';
import { splitNodeFile } from '../cluster/layout.ts';
import { getOrAdd } from '../support/collections.ts';
import { type ChangedUse, type Restart, restartsFor } from './restarts.ts';

/** What a change to the folder asks of the nodes. */
export interface Rollout {
  /** The nodes whose bundle is new or changed, and must be installed. */
  install: string[];
  /** `flagsChanged` where `pki flags` now prints something else. */
  restarts: (Restart & { flagsChanged: boolean })[];
}

export function planRollout(
  cluster: Cluster,
  changes: DraftChange[],
): Rollout & { flags: Applied['flags'] } {
  const changedFiles = new Map<string, Map<string, DraftChange['action']>>();
  for (const { path, action } of changes) {
    const { node, file } = splitNodeFile(path) ?? {};
    if (node && file) getOrAdd(changedFiles, node, () => new Map()).set(file, action);
  }

  const known = new Set(cluster.applied.files.map((path) => splitNodeFile(path)?.node));
  const flags: Applied['flags'] = {};
  const uses: ChangedUse[] = [];
  const reflagged = new Set<string>();
  for (const node of cluster.config.nodes) {
    const changed = changedFiles.get(node.name);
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
      const previous = cluster.applied.flags[id];
      if (!isWorker) flags[id] = digest;
      if (isNew) continue;
      const joinChanged =
        component === 'kubelet' &&
        (changed?.get('bootstrap-kubelet.conf') ?? 'updated') !== 'updated';
      if (joinChanged || (previous && previous !== digest)) reflagged.add(id);
      for (const [flag, value] of Object.entries(own)) {
        if (
          reflagged.has(id) ||
          (typeof value === 'object' && 'file' in value && changed?.has(value.file))
        ) {
          uses.push({ node: node.name, component, flag });
        }
      }
    }
  }
  const restarts = restartsFor(uses).map((restart) => ({
    ...restart,
    flagsChanged: reflagged.has(`${restart.node} ${restart.component}`),
  }));
  const install = cluster.config.nodes
    .map(({ name }) => name)
    .filter((name) => changedFiles.has(name));
  return { install, restarts, flags };
}
