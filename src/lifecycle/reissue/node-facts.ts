import { dirname, join, relative } from 'node:path';
import { APPLIED_FILE, type AppliedState } from '../../cluster/applied.ts';
import { DEFAULT_INSTALL_DIR } from '../../cluster/layout.ts';
import type { ClusterNode, RunningComponent, Use } from '../../inventory/model.ts';
import { findNodeHostname } from '../../inventory/roles.ts';
import { isWithin, PathResolver } from '../../inventory/scan/path-resolver.ts';
import type { ComponentFacts, NodeFacts, NodeFiles } from '../../rollout/facts.ts';
import { configuredProbe, detectProbe } from '../../rollout/probes.ts';
import { configuredRunner, detectRunner } from '../../rollout/runners.ts';
import { getOrAdd, groupBy, unique } from '../../support/collections.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { bundleInstall, nodeFileChange } from '../apply/bundle-install.ts';
import { changesJoinMethod } from '../apply/rollout.ts';
import type { TreeWrite } from './changed-files.ts';
import { openTreeCluster } from './recorded-facts.ts';
import type { Tree } from './tree.ts';

/**
 * The nodes that a change affects, and what it means for their components. `uses` are the flags
 * whose credentials changed.
 */
export function treeNodeFacts(
  tree: Tree,
  changes: TreeWrite[],
  uses: Use[],
): Map<ClusterNode, NodeFacts> {
  const nodes = tree.inventory.nodes.filter(
    (node) => node.clusterDir || node.components.length > 0,
  );
  const changesOn = changesByNode(nodes, changes);
  const usesBy = groupBy(uses, ({ component }) => component);
  const affected = nodes.filter(
    (node) => changesOn.has(node) || node.components.some((component) => usesBy.has(component)),
  );
  const names = nodeNames(affected);
  // A folder's certificates can be renewed even while its cluster.yaml is damaged.
  const cluster = affected.length > 0 ? unlessDamaged(() => openTreeCluster(tree)) : undefined;
  const config = cluster?.config;
  const configured = new Map(config?.nodes.map((node) => [node.name, node]));
  const [before, after] = appliedChange(tree, changes);
  // A change to CAs also applies pending edits of cluster.yaml, so flags may change.
  const withNewFlags = new Set(
    Object.keys(before?.flags ?? {}).filter((id) => before!.flags![id] !== after?.flags?.[id]),
  );
  // A file that a person put in a node's folder is not exported. Without a record, none is known to be.
  const exported = new Set(after?.files ?? cluster?.applied.files);
  const isInBundle = ({ absolutePath, content }: TreeWrite): boolean =>
    content === null ||
    exported.size === 0 ||
    exported.has(relative(tree.clusterDir!, absolutePath));
  const places = new PathResolver(undefined);

  const componentFacts = (
    component: RunningComponent,
    nodeChanges: TreeWrite[],
  ): ComponentFacts[] => {
    const { name, node, runBy, source } = component;
    const flags = (usesBy.get(component) ?? []).map(({ flag }) => flag);
    const common = { name, changedFileFlags: unique(flags).sort() };
    if (!node.clusterDir) {
      const isReconfigured = nodeChanges.some(
        ({ file }) => file && (file === source || (runBy === 'systemd' && !file.containers.length)),
      );
      const runner = detectRunner(component);
      return [{ ...common, isReconfigured, runner, probe: detectProbe(component) }];
    }
    const settings = configured.get(node.name);
    if (!settings) return [{ ...common, runner: undefined }];
    const runner = configuredRunner(settings, name);
    const hasNewFlags =
      withNewFlags.has(`${node.name} ${name}`) || changesJoinMethod(name, nodeChanges);
    const probe = configuredProbe(config!, settings, name);
    return runner ? [{ ...common, runner, hasNewFlags, probe }] : [];
  };
  return new Map(
    affected.map((node) => {
      const nodeChanges = changesOn.get(node) ?? [];
      const components = node.components.flatMap((component) =>
        componentFacts(component, nodeChanges),
      );
      const settings = node.clusterDir ? configured.get(node.name) : undefined;
      const files =
        settings && nodeChanges.every(({ absolutePath }) => isWithin(absolutePath, node.dir))
          ? bundleInstall(
              cluster!,
              settings,
              changesByPath(node.dir, nodeChanges.filter(isInBundle)),
              components,
            )
          : nodeFiles(tree, node, nodeChanges, places);
      return [node, { name: names.get(node)!, files, components }];
    }),
  );
}

/** A unique name for each node: its Kubernetes name, unless two nodes would share one. */
function nodeNames(nodes: ClusterNode[]): Map<ClusterNode, string> {
  const hosts = nodes.map((node) => findNodeHostname(node) ?? node.name);
  const areDistinct = unique(hosts).length === hosts.length;
  return new Map(nodes.map((node, i) => [node, areDistinct ? hosts[i]! : node.name]));
}

function changesByNode(nodes: ClusterNode[], changes: TreeWrite[]): Map<ClusterNode, TreeWrite[]> {
  const byFolder = new Map(nodes.map((node) => [node.dir, node]));
  const findOwningNode = (path: string): ClusterNode | undefined =>
    byFolder.get(path) ?? (dirname(path) === path ? undefined : findOwningNode(dirname(path)));
  const byNode = new Map<ClusterNode, TreeWrite[]>();
  for (const change of changes) {
    // The inventory does not hold a file that is new.
    const node = change.file ? change.file.node : findOwningNode(change.absolutePath);
    if (node) getOrAdd(byNode, node, () => []).push(change);
  }
  return byNode;
}

/** The changes by their path in `folder`, each with the mode that its file keeps. */
function changesByPath(folder: string, changes: TreeWrite[]): Map<string, TreeWrite> {
  return new Map(
    changes.map((change) => {
      // For a symbolic link, the file that changed is its target.
      const path = isWithin(change.path, folder) ? change.path : change.absolutePath;
      return [relative(folder, path), { ...change, mode: change.file?.mode ?? change.mode }];
    }),
  );
}

function nodeFiles(
  tree: Tree,
  node: ClusterNode,
  nodeChanges: TreeWrite[],
  places: PathResolver,
): NodeFiles {
  const { root, copy } = node.clusterDir ? { copy: node.dir } : places.findMachine(node.dir);
  if (root === '') return { from: 'in-place' };
  const folder = root ?? copy;
  if (
    folder === undefined ||
    !nodeChanges.every(({ absolutePath }) => isWithin(absolutePath, folder))
  )
    return {
      from: 'unknown',
      paths: nodeChanges.map(({ absolutePath }) => tree.displayPath(absolutePath)).sort(),
    };
  const changes = Array.from(changesByPath(folder, nodeChanges), ([path, change]) =>
    nodeFileChange(path, change),
  );
  return {
    from: node.clusterDir ? 'bundle' : 'copy',
    folder: tree.displayPath(folder),
    targetFolder: root === undefined ? DEFAULT_INSTALL_DIR : '/',
    changes: changes.sort((a, b) => (a.path < b.path ? -1 : 1)),
  };
}

/** The record of the last `apply` before and after the change, if the change rewrites it. */
function appliedChange(
  { clusterDir }: Tree,
  changes: TreeWrite[],
): (Partial<AppliedState> | undefined)[] {
  const path = clusterDir && join(clusterDir, APPLIED_FILE);
  const change = changes.find(({ absolutePath }) => absolutePath === path);
  return [change?.expected, change?.content].map((content) =>
    content ? (JSON.parse(Buffer.from(content).toString()) as Partial<AppliedState>) : undefined,
  );
}
