import { existsSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { STATE_FOLDER } from '../store/layout.ts';
import { groupBy, unique } from '../support/collections.ts';
import { errno, PkiError, errorReason } from '../support/errors.ts';
import { readBytes, STANDARD_INPUT } from '../support/files.ts';
import type { Progress } from '../support/progress.ts';
import { option } from '../support/wording.ts';
import type { Origin } from './scan/collector.ts';
import { findComponents } from './components/components.ts';
import {
  type ClusterNode,
  inScope,
  type Inventory,
  type InventoryFile,
  type Problem,
  type Use,
} from './model.ts';
import { flagValue } from '../kubernetes/flags.ts';
import { enclosingClusterFolder, isWithin, PathResolver } from './scan/path-resolver.ts';
import { Scanner } from './scan/scan.ts';
import { DISTRIBUTIONS } from '../distributions/distributions.ts';
import { COMPONENTS } from '../kubernetes/components.ts';
import { KUBERNETES_DIR } from '../kubernetes/paths.ts';
import { assignTrustDomains } from './trust-domains.ts';
import { UNIT_FOLDERS } from './components/systemd.ts';
import { Linker } from './components/uses.ts';
import { checkpoint } from '../support/abort.ts';

export interface InventoryOptions {
  /** Where a node is mounted. Absolute paths, PATHs among them, are looked for inside it. */
  rootfs?: string;
  /** Also read what lies around the PATHs, to find issuers, keys and flags. Default: true. */
  nearby?: boolean;
  /** Count a PATH that does not exist among the problems, rather than throw. */
  keepGoing?: boolean;
  onProgress?: Progress;
}

/** Where a node keeps credentials, for a PATH that is its whole file system. */
const NODE_FOLDERS = unique(DISTRIBUTIONS.flatMap(({ credentialDirs }) => credentialDirs));

/**
 * Reads files and folders (`-` is standard input), and all that they refer to. Writes nothing.
 * Throws only for a PATH that does not exist; any other fault is among the `problems`.
 */
export async function readInventory(
  paths: readonly string[],
  options: InventoryOptions = {},
): Promise<Inventory> {
  if (options.rootfs !== undefined && !existsSync(options.rootfs)) {
    throw new PkiError('FILE_NOT_FOUND', `${option('rootfs')} ${options.rootfs}: no such folder`);
  }
  const { rootfs, nearby = true } = options;
  const resolver = new PathResolver(rootfs);
  const isTypedRelative = paths.some((path) => !isAbsolute(path) && path !== STANDARD_INPUT);
  const scanner = new Scanner(resolver, isTypedRelative ? process.cwd() : undefined);
  scanner.onProgress = options.onProgress;
  const { inventory } = scanner;
  const folders = new Map<string, Origin['node']>();
  for (const path of paths) {
    await addPath(scanner, path, folders).catch((error: unknown) => {
      if (!options.keepGoing || !(error instanceof PkiError)) throw error;
      inventory.problems.push({
        kind: 'unreadable',
        path,
        message: error.message,
        hint: error.hint,
      });
    });
  }
  for (const [folder, node] of folders) await scanNearby(scanner, folder, node, nearby);

  const linker = new Linker(scanner);
  for (const node of inventory.nodes) {
    await checkpoint();
    await findComponents(scanner, node);
    for (const component of node.components) await linker.linkComponent(component);
  }
  const linkKubeconfigs = async (): Promise<void> => {
    for (const file of inventory.files) {
      await checkpoint();
      await linker.linkKubeconfig(file);
    }
  };
  await linkKubeconfigs();
  if (nearby) await scanBesideReferenced(scanner);
  await linkKubeconfigs();
  assignTrustDomains(inventory);

  for (const { errors, kind, path } of inventory.files.filter(inScope)) {
    for (const { message, hint } of errors) {
      inventory.problems.push({
        kind: kind === 'unreadable' ? kind : 'damaged',
        path,
        message,
        hint,
      });
    }
  }
  for (const use of inventory.uses)
    if (isDangling(use)) inventory.problems.push(danglingProblem(use));
  return inventory;
}

/** A value from within a file, such as a kubeconfig in a Secret. Its references are not followed. */
export async function readValue(label: string, bytes: Buffer): Promise<InventoryFile> {
  const scanner = new Scanner(new PathResolver(undefined));
  const file = await scanner.addBytes(label, bytes);
  await new Linker(scanner).linkKubeconfig(file, { embeddedOnly: true });
  return file;
}

async function addPath(
  scanner: Scanner,
  typed: string,
  folders: Map<string, Origin['node']>,
): Promise<void> {
  if (typed === STANDARD_INPUT)
    return void (await scanner.addBytes('standard input', readBytes(typed)));
  const { resolver } = scanner;
  const mounted =
    resolver.rootfs && isAbsolute(typed) && !isWithin(resolve(typed), resolver.rootfs)
      ? resolve(resolver.rootfs, `.${typed}`)
      : undefined;
  const isUsedAsTyped = !mounted || (!existsSync(mounted) && !/^\/(etc|var\/lib)\//.test(typed));
  const path = isUsedAsTyped ? resolve(typed) : mounted;
  const type = pathType(resolver, path);
  if (type === 'absent')
    throw new PkiError('FILE_NOT_FOUND', `${isUsedAsTyped ? typed : path}: no such file or folder`);
  if (type === 'pipe') return void (await scanner.addBytes(typed, readBytes(path)));

  const folder = type === 'folder' ? path : dirname(path);
  const node = (): ClusterNode => scanner.nodeAt(folder);
  const cluster = enclosingClusterFolder(folder);
  if (cluster) scanner.addCluster(cluster);
  if (type === 'file') {
    folders.set(folder, node);
    const file = await scanner.addFile(path, { foundBy: 'given', node, expected: true });
    if (file) Object.assign(file, { foundBy: 'given', named: true });
    return;
  }
  const isRoot = path === resolver.rootfs || path === '/';
  const credentialFolders = isRoot
    ? NODE_FOLDERS.map((inner) => join(path, inner)).filter(existsSync)
    : [];
  for (const credentialFolder of credentialFolders.length > 0 ? credentialFolders : [path]) {
    await scanner.addFolder(credentialFolder, { foundBy: 'given', node });
    folders.set(credentialFolder, node);
  }
  if (!isRoot && !path.endsWith(KUBERNETES_DIR)) return;
  const root = path.endsWith(KUBERNETES_DIR)
    ? path.slice(0, -KUBERNETES_DIR.length)
    : path.replace(/\/$/, '');
  const wholeNode = (): ClusterNode => scanner.nodeAt(root + KUBERNETES_DIR);
  await addUnits(scanner, root, { foundBy: 'referenced', node: wholeNode });
}

function pathType(resolver: PathResolver, path: string): 'file' | 'folder' | 'pipe' | 'absent' {
  try {
    // What `<(command)` gives has no real path.
    const status = statSync(path.startsWith('/dev/') ? path : resolver.realPath(path));
    return status.isDirectory()
      ? 'folder'
      : status.isFIFO() || path === '/dev/stdin'
        ? 'pipe'
        : 'file';
  } catch (cause) {
    if (errno(cause) === 'ENOENT' || errno(cause) === 'ENOTDIR') return 'absent';
    throw new PkiError('FILE_UNREADABLE', `cannot read ${path}: ${errorReason(cause)}`, { cause });
  }
}

/** Adds a node's systemd units and kubelet configuration, which say how its files are used. */
async function addUnits(scanner: Scanner, root: string, origin: Origin): Promise<void> {
  for (const folder of UNIT_FOLDERS) {
    for (const name of COMPONENTS)
      await scanner.addFile(`${root}${folder}/${name}.service`, origin);
  }
  for (const folder of UNIT_FOLDERS)
    await scanner.addFolder(`${root}${folder}/kubelet.service.d`, origin, 0);
  for (const { kubeletConfig } of DISTRIBUTIONS)
    if (kubeletConfig) await scanner.addFile(root + kubeletConfig, origin);
}

async function scanNearby(
  scanner: Scanner,
  folder: string,
  node: Origin['node'],
  readFiles: boolean,
): Promise<void> {
  const cluster = enclosingClusterFolder(folder);
  const { root } = scanner.resolver.findMachine(folder);
  const nodeDir = scanner.resolver.findNodeDir(folder);
  for (const dir of [cluster, folder, nodeDir, nodeDir && join(nodeDir, 'pki')]) {
    if (dir) scanner.addState(join(dir, STATE_FOLDER));
  }
  if (!readFiles) return;
  const origin: Origin = { foundBy: 'nearby', node };
  await scanner.addFolder(folder, origin, 0);
  if (cluster) await scanner.addFolder(join(cluster, 'ca'), origin, 2);
  if (nodeDir) await scanner.addFolder(nodeDir, origin, 3);
  if (root !== undefined) await addUnits(scanner, root, origin);
  for (const { authorityDirFor } of DISTRIBUTIONS) {
    const authorityDir = authorityDirFor?.(folder);
    if (authorityDir) await scanner.addFolder(authorityDir, origin, 0);
  }
}

/** A kubeconfig names a CA's certificate, but never the key that lies beside it. */
async function scanBesideReferenced(scanner: Scanner): Promise<void> {
  const referenced = scanner.inventory.files.filter(
    ({ foundBy, kind }) => foundBy === 'referenced' && kind === 'credentials',
  );
  for (const [folder, [file]] of groupBy(referenced, ({ names }) => dirname(names[0]!))) {
    await scanner.addFolder(folder, { foundBy: 'nearby', node: () => file!.node }, 0);
  }
}

function isDangling(use: Use): boolean {
  const { component, entry, flag } = use;
  const source = entry?.file ?? component?.source;
  if (use.state !== 'missing' || !source || !inScope(source) || (component && entry)) return false;
  // The kubelet writes its kubeconfig when it joins, and kubeadm then deletes the one it joined with.
  if (component?.name !== 'kubelet' || use.purpose !== 'kubeconfig') return true;
  if (flag === 'bootstrap-kubeconfig') return false;
  return (
    !flagValue(component.flags, 'bootstrap-kubeconfig') ||
    !component.uses.some((other) => other.purpose === 'kubeconfig' && other.file)
  );
}

function danglingProblem(use: Use): Problem {
  const { path } = use.entry?.file ?? use.component!.source!;
  const setting = use.entry ? `${use.flag} of "${use.entry.name}"` : `--${use.flag}`;
  return {
    kind: 'dangling',
    path,
    message: `${path}: ${setting} names ${use.written}, which does not exist`,
    use,
  };
}
