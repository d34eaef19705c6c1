import { unlistedNamespaces } from '../../cluster/resources/namespaces.ts';
import type { KeyCopy, PemContainer } from '../../inventory/model.ts';
import { certificatesFor } from '../../inventory/pairing.ts';
import { applicableActions } from '../../rollout/actions.ts';
import type { RolloutAction } from '../../rollout/model.ts';
import { resourceActions } from '../../rollout/resources.ts';
import type { ClusterLocation } from '../../support/command-line.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { currentLocation } from '../../support/wording.ts';
import { isSignerFile, isStandbyFile } from '../rotate/state.ts';
import type { TreeWrite } from './changed-files.ts';
import { openTreeCluster } from './recorded-facts.ts';
import { signsTokens } from './keys.ts';
import { isCA, type Tree } from './tree.ts';
import { CLUSTER_INFO, TOKENS_FOLDER } from '../../cluster/layout.ts';

export function changedClusterInfo(tree: Tree, changes: TreeWrite[]): string | undefined {
  const path = `${tree.clusterDir}/${TOKENS_FOLDER}/${CLUSTER_INFO}`;
  return changes.some(({ absolutePath }) => absolutePath === path)
    ? tree.displayPath(path)
    : undefined;
}

/** Where a command must look to see the same files. */
export function treeLocation({ clusterDir, paths, displayPath }: Tree): ClusterLocation {
  return { ...currentLocation(), paths, dir: clusterDir && displayPath(clusterDir) };
}

/** Brings the cluster's objects in line with a cluster folder's changed manifests. */
export function clusterActions(tree: Tree, changes: TreeWrite[]): RolloutAction[] {
  if (tree.clusterDir === undefined) return [];
  const folder = `${tree.clusterDir}/resources`;
  const config = unlessDamaged(() => openTreeCluster(tree))?.config;
  const clusterInfo = changedClusterInfo(tree, changes);
  return applicableActions(
    resourceActions({
      folder: tree.displayPath(folder),
      changes: changes.filter(({ absolutePath }) => absolutePath.startsWith(`${folder}/`)),
      unlistedNamespaces: config ? unlistedNamespaces(config) : [],
    }),
    clusterInfo !== undefined && { action: 'apply-manifests', paths: [clusterInfo] },
  );
}

export function updateClientActions(tree: Tree, changes: TreeWrite[]): RolloutAction[] {
  const files = changedClientFiles(tree, changes);
  return applicableActions(files.length > 0 && { action: 'update-clients', files });
}

/** The changed files that no known component reads, and that are not the CAs' own or kubectl's. */
function changedClientFiles(tree: Tree, changes: TreeWrite[]): string[] {
  const { clusterDir, inventory } = tree;
  const isKeptHere = (name: string): boolean =>
    isStandbyFile(name) ||
    isSignerFile(name) ||
    ['ca', 'resources'].some((folder) => name.startsWith(`${clusterDir}/${folder}/`));
  // A new certificate is of no use without its new key. A CA's key is never handed out.
  const isLeafKey = ({ key }: KeyCopy): boolean => {
    const publicKey = key.load()?.publicKey;
    const owners = publicKey ? certificatesFor(inventory, publicKey) : [];
    return owners.length > 0 && !owners.some(isCA) && !signsTokens(tree, publicKey!);
  };
  const holdsCredential = ({ certificates, keys }: PemContainer): boolean =>
    certificates.length > 0 || keys.some(isLeafKey);
  return changes
    .flatMap(({ file }) => file ?? [])
    .filter(
      ({ node, containers, names, kind }) =>
        !node?.clusterDir &&
        !isKeptHere(names[0]!) &&
        (kind === 'kubeconfig' || containers.some(holdsCredential)) &&
        !containers.some(({ uses }) => uses.some(({ component }) => component)),
    )
    .map(({ path }) => path)
    .sort();
}
