import { existsSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve } from 'node:path';
import { readInventory } from '../inventory/inventory.ts';
import { inScope, type Inventory, type InventoryFile } from '../inventory/model.ts';
import { readRevocationLists } from '../inventory/revocation-lists.ts';
import { enclosingClusterFolder, isWithin } from '../inventory/scan/path-resolver.ts';
import { draftFromScan } from '../lifecycle/apply/scanned-draft.ts';
import type { Tree } from '../lifecycle/reissue/tree.ts';
import { proveRotations } from '../lifecycle/rotate/detect/rotations.ts';
import { chooseKeyring } from '../signers/choose.ts';
import type { ChangeSet } from '../store/changes.ts';
import { readRecord } from '../store/record.ts';
import { realStateDir, STATE_FOLDER, transact } from '../store/store.ts';
import { unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { STANDARD_INPUT } from '../support/files.ts';
import { option } from '../support/wording.ts';
import type { ChangeOptions } from './change-cluster.ts';
import { nearestFolder, type PathOptions, pathsOrDefault } from './paths.ts';
import { chooseStateDir } from './tree-state.ts';
import { chooseStateFolder } from '../store/find.ts';
import { irreplaceablePaths, refuseHarmToKeptFiles } from './kept-files.ts';
import { reachMatcher, refuseOutOfReach } from './reach.ts';
import { kubeconfigAndItsFiles, treeReach } from './tree-reach.ts';

/** What every function that changes any cluster's files takes. */
export interface TreeOptions extends ChangeOptions, PathOptions {
  /** Where the lock and history live. Default: the `.pki` among the paths, or beside the CA key. */
  stateDir?: string;
  /** A kubeconfig whose entries for this cluster are brought up to date too, and no others. */
  kubeconfig?: string;
}

/** Locks the files of one cluster, reads them, lets `plan` work out a change, and commits it. */
export async function changeTree<T>(
  options: TreeOptions,
  { movesKeys }: { movesKeys: boolean },
  plan: (tree: Tree) => Promise<{ changes: ChangeSet; result: T }>,
): Promise<T> {
  const { rootfs, kubeconfig, onProgress } = options;
  const paths = pathsOrDefault(options);
  if ([...paths, kubeconfig].includes(STANDARD_INPUT))
    throw new PkiError('USAGE', 'standard input cannot be changed in place: name a file');
  const displayPath = paths.some((path) => !isAbsolute(path))
    ? (path: string): string => relative('.', path) || '.'
    : (path: string): string => path;
  const absolute = paths.map((path) => resolveInRootfs(path, rootfs));

  // A cluster folder says where its state is. Any other tree must be read to tell.
  const enclosingClusters = absolute.map((path) => enclosingClusterFolder(nearestFolder(path)));
  const firstScan = enclosingClusters.includes(undefined)
    ? await readInventory(paths, { rootfs, onProgress })
    : undefined;
  const clusterDir = requireSingleCluster(
    firstScan?.clusterDirs ?? (enclosingClusters as string[]),
    displayPath,
  );
  if (clusterDir && options.stateDir)
    throw new PkiError(
      'USAGE',
      `${option('stateDir')} is for other trees: a cluster folder has its own`,
    );
  const named = { paths: absolute, rootfs, kubeconfig, clusterDir };
  // A CA that a file only refers to may be the original's, whose history a copy must not join.
  const chooseStateDirInReach = (inventory: Inventory): string => {
    const preferred = chooseStateDir(inventory, absolute, movesKeys);
    const isInReach = reachMatcher(treeReach(inventory, named), options);
    return isInReach(realStateDir(preferred))
      ? preferred
      : chooseStateFolder(absolute.map(nearestFolder).sort()[0]!);
  };
  const stateDir = clusterDir
    ? resolve(clusterDir, STATE_FOLDER)
    : resolve(options.stateDir ?? chooseStateDirInReach(firstScan!));

  // Read the whole cluster folder even if only a part was named, so that all copies stay equal.
  const partlyNamedCluster =
    clusterDir && !absolute.some((path) => isWithin(clusterDir, path)) && clusterDir;
  const extra = [partlyNamedCluster && displayPath(partlyNamedCluster), kubeconfig].filter(
    (path) => typeof path === 'string',
  );
  const kubeconfigs = kubeconfig === undefined ? [] : [kubeconfig];
  return transact(
    displayPath(stateDir),
    { ...options, guardsNewSecrets: !clusterDir, kubeconfigs },
    async () => {
      const inventory = await readInventory([...paths, ...extra], { rootfs, onProgress });
      const isGiven = ({ names }: InventoryFile): boolean =>
        names.some((name) => absolute.some((path) => isWithin(name, path)));
      const refreshOnlyFiles = new Set(
        requireKubeconfigFiles(inventory, kubeconfig).filter((file) => !isGiven(file)),
      );
      const isSelected = (file: InventoryFile): boolean =>
        inScope(file) &&
        !refreshOnlyFiles.has(file) &&
        (!partlyNamedCluster || !isWithin(file.names[0]!, partlyNamedCluster) || isGiven(file));
      const otherStateDirs = clusterDir
        ? []
        : inventory.stateDirs.filter((other) => other !== stateDir);
      const keyring = chooseKeyring(options);
      const draft = draftFromScan(inventory, displayPath(dirname(stateDir)), keyring);
      const record = otherStateDirs.reduce(
        (all, other) => new Map([...readRecord(other), ...all]),
        readRecord(stateDir),
      );
      draft.useRecord(record);
      const planned = await plan({
        inventory,
        draft,
        paths,
        stateDir,
        record,
        rotations: await proveRotations(inventory, { stateDir, clusterDir }, keyring),
        revocationLists: clusterDir ? [] : await readRevocationLists(inventory),
        clusterDir,
        isSelected,
        refreshOnlyFiles,
        displayPath,
        // Certificates count in whole seconds.
        now: new Date(Math.floor(+(options.now ?? new Date()) / 1000) * 1000),
        keyring,
        onProgress,
      });
      const reach = treeReach(inventory, named);
      // Any other state folder was named, or chosen within reach.
      if (!clusterDir) reach.paths = [...reach.paths, stateDir];
      refuseOutOfReach(planned.changes, reach, options);
      refuseHarmToKeptFiles(planned.changes.files, [
        ...(clusterDir ? irreplaceablePaths(clusterDir) : []),
        ...draft.keptPaths(),
      ]);
      return planned;
    },
  );
}

function resolveInRootfs(path: string, rootfs: string | undefined): string {
  const mounted = rootfs !== undefined && isAbsolute(path) && resolve(rootfs, `.${path}`);
  return mounted && existsSync(mounted) ? mounted : resolve(path);
}

function requireSingleCluster(
  found: string[],
  displayPath: Tree['displayPath'],
): string | undefined {
  const [firstScan, second] = unique(found);
  if (second === undefined) return firstScan;
  throw new PkiError(
    'AMBIGUOUS',
    `${displayPath(firstScan!)} and ${displayPath(second)} are two clusters`,
    {
      hint: 'change one cluster at a time',
    },
  );
}

function requireKubeconfigFiles(
  inventory: Inventory,
  kubeconfig: string | undefined,
): InventoryFile[] {
  if (kubeconfig === undefined) return [];
  const path = resolve(kubeconfig);
  const files = kubeconfigAndItsFiles(inventory, path);
  if (files.length > 0) return files;
  const file = inventory.files.find(({ names }) => names.includes(path));
  throw file?.errors[0] ?? new PkiError('INVALID_KUBECONFIG', `${kubeconfig}: not a kubeconfig`);
}
