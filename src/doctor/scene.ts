import { dirname, relative, resolve } from 'node:path';
import type { ClusterConfig } from '../cluster/config/config.ts';
import { isSuperseded } from '../inventory/roles.ts';
import {
  type CertificateCopy,
  type ClusterNode,
  type FoundCertificate,
  inScope,
  type Inventory,
  type InventoryFile,
  mainCopy,
  type RunningComponent,
} from '../inventory/model.ts';
import { keyOf, matchesBeside } from '../inventory/pairing.ts';
import { isWithin } from '../inventory/scan/places.ts';
import { readRotations, type Rotation } from '../lifecycle/rotate/state.ts';
import { draftFromScan } from '../lifecycle/apply/scanned-draft.ts';
import type { Served } from '../remote/tls.ts';
import { previewKeyring } from '../signers/preview-keyring.ts';
import { readRecord, type RecordEntry } from '../store/record.ts';
import { PkiError, unlessDamaged } from '../support/errors.ts';
import { memoized } from '../support/memoized.ts';
import { withPlace } from '../support/wording.ts';

/** All that the rules judge. Nothing is read after it is made. */
export interface Scene {
  inventory: Inventory;
  now: Date;
  /** As they were typed, for the commands that we suggest. */
  paths: readonly string[];
  rootfs: string | undefined;
  /** Those in scope, less the dated files that a kubelet has left behind. */
  files: InventoryFile[];
  /** Of each certificate in `files`, the copy to speak of. */
  certificates: CertificateCopy[];
  /** Those whose flags are known, and not guessed from file names. */
  components: RunningComponent[];
  folders: ClusterFolder[];
  /** By SHA-256. */
  record: Map<string, RecordEntry>;
  rotations: (Rotation & { folder: string })[];
  /** What `--live` found, by URL. */
  served: Map<string, Served | PkiError>;
  /** The files that the errors so far account for. */
  blamed: Set<InventoryFile>;
}

/** What `pki apply` would do to a cluster folder. */
export interface ClusterFolder {
  dir: string;
  /** For people. */
  path: string;
  /** The reason for each change, by absolute path. */
  changes: Map<string, string>;
  refusal?: PkiError;
  config?: ClusterConfig;
}

export async function readScene(
  inventory: Inventory,
  { now, paths, rootfs }: Pick<Scene, 'now' | 'paths' | 'rootfs'>,
): Promise<Scene> {
  const isJudged = (file: InventoryFile): boolean => inScope(file) && !isSuperseded(file);
  const folders: ClusterFolder[] = [];
  for (const dir of inventory.clusterDirs)
    folders.push(await readFolder(inventory, dir, paths, now));
  return {
    inventory,
    now,
    paths,
    rootfs,
    files: inventory.files.filter(isJudged),
    certificates: inventory.certificates.flatMap(
      (found) => [mainCopy(found), ...found.copies].find(({ file }) => isJudged(file)) ?? [],
    ),
    components: inventory.nodes
      .flatMap(runningOn)
      .filter(({ source }) => source && inScope(source)),
    folders,
    // The files are judged even if the state is damaged; `apply` names what is wrong with that.
    record: new Map(
      inventory.stateDirs.flatMap((stateDir) => [
        ...(unlessDamaged(() => readRecord(stateDir)) ?? []),
      ]),
    ),
    rotations: inventory.stateDirs.flatMap((stateDir) =>
      (unlessDamaged(() => readRotations(stateDir)) ?? []).map((rotation) => ({
        ...rotation,
        folder: dirname(stateDir),
      })),
    ),
    served: new Map(),
    blamed: new Set(),
  };
}

/** Less the old manifests that each `kubeadm upgrade` keeps, outside the folder that is run. */
export function runningOn({ components }: ClusterNode): RunningComponent[] {
  const isRun = ({ source }: RunningComponent): boolean =>
    /\/manifests\/[^/]+$/.test(source!.names[0]!);
  const pods = components.filter(({ runBy }) => runBy === 'static-pod');
  if (!pods.some(isRun)) return components;
  return components.filter((component) => component.runBy !== 'static-pod' || isRun(component));
}

export function folderOf({ folders }: Scene, file: InventoryFile): ClusterFolder | undefined {
  return folders.findLast(({ dir }) => isWithin(file.names[0]!, dir));
}

async function readFolder(
  inventory: Inventory,
  dir: string,
  paths: readonly string[],
  now: Date,
): Promise<ClusterFolder> {
  const isTypedInFull = paths.every((typed) => typed.startsWith('/'));
  const path = isTypedInFull ? dir : relative('.', dir) || '.';
  const folder: ClusterFolder = { dir, path, changes: new Map() };
  const [{ openCluster }, { planApply }] = await Promise.all([
    import('../cluster/cluster.ts'),
    import('../lifecycle/apply/plan.ts'),
  ]);
  try {
    // Several clusters may be examined at once, and a refusal's hint is about this one.
    const { files } = await withPlace({ dir: path }, () => {
      const cluster = openCluster(draftFromScan(inventory, path, previewKeyring()));
      folder.config = cluster.config;
      return planApply(cluster, { now });
    });
    for (const change of files) folder.changes.set(resolve(dir, change.path), change.reason);
  } catch (error) {
    if (!(error instanceof PkiError)) throw error;
    folder.refusal = error;
  }
  return folder;
}

/** Each certificate in scope that is the first in its place, and so may have a key beside it. */
export const leadingCopies = memoized(({ files }: Scene): CertificateCopy[] =>
  files.flatMap(({ holders }) => holders.flatMap(({ certificates }) => certificates[0] ?? [])),
);

/** Those of them that are not plainly with their own key. Only these keys need to be loaded. */
export const unpairedCopies = memoized((scene: Scene): CertificateCopy[] =>
  leadingCopies(scene).filter((copy) => !matchesBeside(scene.inventory, copy)),
);

/** `keyOf`, worked out once for each CA: one that is absent is sought beside each of its copies. */
export const caKeys = memoized(({ inventory }: Scene) =>
  memoized((ca: FoundCertificate) => keyOf(inventory, ca)),
);
