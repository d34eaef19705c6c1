import { unlistedNamespaces } from '../../cluster/resources/namespaces.ts';
import { applicable } from '../../rollout/actions.ts';
import type { RolloutAction } from '../../rollout/model.ts';
import { resourceActions } from '../../rollout/resources.ts';
import type { Place } from '../../support/command-line.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { currentPlace } from '../../support/wording.ts';
import { isWaitingFile } from '../rotate/state.ts';
import type { TreeWrite } from './changed-files.ts';
import { clusterOf } from './standing.ts';
import type { Tree } from './tree.ts';
import { CLUSTER_INFO, TOKENS_FOLDER } from '../../cluster/layout.ts';

export function changedClusterInfo(tree: Tree, changes: TreeWrite[]): string | undefined {
  const path = `${tree.clusterDir}/${TOKENS_FOLDER}/${CLUSTER_INFO}`;
  return changes.some(({ name }) => name === path) ? tree.shown(path) : undefined;
}

/** Where a command must look to see the same files. */
export function treePlace({ clusterDir, paths, shown }: Tree): Place {
  return { ...currentPlace(), paths, dir: clusterDir && shown(clusterDir) };
}

/** Brings the cluster's objects in line with a cluster folder's changed manifests. */
export function clusterActions(tree: Tree, changes: TreeWrite[]): RolloutAction[] {
  if (tree.clusterDir === undefined) return [];
  const folder = `${tree.clusterDir}/resources`;
  const config = unlessDamaged(() => clusterOf(tree))?.config;
  const clusterInfo = changedClusterInfo(tree, changes);
  return applicable(
    resourceActions({
      folder: tree.shown(folder),
      changes: changes.filter(({ name }) => name.startsWith(`${folder}/`)),
      unlistedNamespaces: config ? unlistedNamespaces(config) : [],
    }),
    clusterInfo !== undefined && { action: 'apply-manifests', paths: [clusterInfo] },
  );
}

export function handOutActions(tree: Tree, changes: TreeWrite[]): RolloutAction[] {
  const files = filesToHandOut(tree, changes);
  return applicable(files.length > 0 && { action: 'update-clients', files });
}

/** The changed files that no known component reads, and that are not the CAs' own or kubectl's. */
function filesToHandOut({ clusterDir }: Tree, changes: TreeWrite[]): string[] {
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
