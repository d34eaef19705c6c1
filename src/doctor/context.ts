import { relative, resolve } from 'node:path';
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
import { findPrivateKey, keyBeside } from '../inventory/pairing.ts';
import { isWithin } from '../inventory/scan/path-resolver.ts';
import { type Conflict, findConflicts } from '../lifecycle/rotate/detect/conflicts.ts';
import {
  findRotations,
  findSites,
  type FoundRotation,
} from '../lifecycle/rotate/detect/rotations.ts';
import { draftFromScan } from '../lifecycle/apply/scanned-draft.ts';
import type { TlsProbeResult } from '../remote/tls.ts';
import { previewKeyring } from '../signers/preview-keyring.ts';
import { readRecord, type RecordEntry } from '../store/record.ts';
import { PkiError, unlessDamaged } from '../support/errors.ts';
import { memoized } from '../support/memoized.ts';
import { withLocation } from '../support/wording.ts';

/** Everything that the rules examine. No file is read after it is built. */
export interface DoctorContext {
  inventory: Inventory;
  now: Date;
  /** As they were typed, for the commands that we suggest. */
  paths: readonly string[];
  rootfs: string | undefined;
  /** The files in scope, without the dated files that a kubelet has left behind. */
  files: InventoryFile[];
  /** One copy of each certificate in `files`: the one that findings refer to. */
  certificates: CertificateCopy[];
  /** The components whose flags are known, and not guessed from file names. */
  components: RunningComponent[];
  folders: ClusterFolder[];
  /** The issuance record, by SHA-256 fingerprint. */
  record: Map<string, RecordEntry>;
  rotations: FoundRotation[];
  rotationConflicts: Conflict[];
  /** What `--live` found, by URL. */
  served: Map<string, TlsProbeResult | PkiError>;
  /** The files that the errors found so far explain. */
  filesWithErrors: Set<InventoryFile>;
}

/** What `pki apply` would do to a cluster folder. */
export interface ClusterFolder {
  dir: string;
  /** The path to display. */
  path: string;
  /** The reason for each change, by absolute path. */
  changes: Map<string, string>;
  refusal?: PkiError;
  config?: ClusterConfig;
}

export async function readDoctorContext(
  inventory: Inventory,
  { now, paths, rootfs }: Pick<DoctorContext, 'now' | 'paths' | 'rootfs'>,
): Promise<DoctorContext> {
  const isExamined = (file: InventoryFile): boolean => inScope(file) && !isSuperseded(file);
  const folders: ClusterFolder[] = [];
  for (const dir of inventory.clusterDirs)
    folders.push(await readFolder(inventory, dir, paths, now));
  const sites = findSites(inventory);
  return {
    inventory,
    now,
    paths,
    rootfs,
    files: inventory.files.filter(isExamined),
    certificates: inventory.certificates.flatMap(
      (found) => [mainCopy(found), ...found.copies].find(({ file }) => isExamined(file)) ?? [],
    ),
    components: inventory.nodes
      .flatMap(activeComponents)
      .filter(({ source }) => source && inScope(source)),
    folders,
    // The files are judged even if the state is damaged; `apply` names what is wrong with that.
    record: new Map(
      inventory.stateDirs.flatMap((stateDir) => [
        ...(unlessDamaged(() => readRecord(stateDir)) ?? []),
      ]),
    ),
    rotations: findRotations(inventory, sites),
    rotationConflicts: findConflicts(sites),
    served: new Map(),
    filesWithErrors: new Set(),
  };
}

/**
 * A node's components, without the backup manifests that `kubeadm upgrade` keeps outside
 * manifests/.
 */
export function activeComponents({ components }: ClusterNode): RunningComponent[] {
  const isRun = ({ source }: RunningComponent): boolean =>
    /\/manifests\/[^/]+$/.test(source!.names[0]!);
  const pods = components.filter(({ runBy }) => runBy === 'static-pod');
  if (!pods.some(isRun)) return components;
  return components.filter((component) => component.runBy !== 'static-pod' || isRun(component));
}

export function findClusterFolder(
  { folders }: DoctorContext,
  file: InventoryFile,
): ClusterFolder | undefined {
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
    const { files } = await withLocation({ dir: path }, () => {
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

/** The first certificate of each container in scope. Only these can have a key beside them. */
export const firstCopies = memoized(({ files }: DoctorContext): CertificateCopy[] =>
  files.flatMap(({ containers }) =>
    containers.flatMap(({ certificates }) => certificates[0] ?? []),
  ),
);

/** The first certificates with no matching key beside them. Only their keys need to be loaded. */
export const unpairedCopies = memoized((context: DoctorContext): CertificateCopy[] =>
  firstCopies(context).filter((copy) => keyBeside(context.inventory, copy).state !== 'present'),
);

/** Caches `findPrivateKey` for each CA, since a missing key is searched for beside every copy. */
export const caKeys = memoized(({ inventory }: DoctorContext) =>
  memoized((ca: FoundCertificate) => findPrivateKey(inventory, ca)),
);
