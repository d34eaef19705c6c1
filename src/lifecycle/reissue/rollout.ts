import { unlistedNamespaces } from '../../cluster/resources/namespaces.ts';
import { applicable } from '../../rollout/actions.ts';
import type { RolloutAction } from '../../rollout/model.ts';
import { resourceActions } from '../../rollout/resources.ts';
import type { Place } from '../../support/command-line.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { currentPlace } from '../../support/wording.ts';
import { isWaitingFile } from '../rotate/state.ts';
import type { Rewritten } from './rewrite.ts';
import { clusterOf } from './standing.ts';
import type { Tree } from './tree.ts';

export interface ChangedFile {
  path: string;
  action: 'created' | 'updated' | 'deleted';
  reason: string;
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

/** Where a command must look to see the same files. */
export function treePlace({ clusterDir, paths, shown }: Tree): Place {
  return { ...currentPlace(), paths, dir: clusterDir && shown(clusterDir) };
}

/** Brings the cluster's objects in line with a cluster folder's changed manifests. */
export function clusterActions(tree: Tree, changes: Rewritten[]): RolloutAction[] {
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

export function handOutActions(tree: Tree, changes: Rewritten[]): RolloutAction[] {
  const files = filesToHandOut(tree, changes);
  return applicable(files.length > 0 && { action: 'update-clients', files });
}

/** The changed files that no known component reads, and that are not the CAs' own or kubectl's. */
function filesToHandOut({ clusterDir }: Tree, changes: Rewritten[]): string[] {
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
