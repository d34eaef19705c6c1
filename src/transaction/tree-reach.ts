import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { Inventory, InventoryFile } from '../inventory/model.ts';
import { isWithin, NODE_DIRS, PathResolver } from '../inventory/scan/path-resolver.ts';
import { realPath } from '../store/targets.ts';
import { nearestFolder } from './paths.ts';
import type { Reach } from './reach.ts';

/** The folders of a copy of /etc/kubernetes. */
const COPY_FOLDERS = ['.', 'manifests', 'pki', 'pki/etcd'];

interface NamedPlaces {
  /** The PATHs, absolute. */
  paths: string[];
  rootfs: string | undefined;
  kubeconfig: string | undefined;
  clusterDir: string | undefined;
}

/** Where `renew` and `rotate` may write, given what was named. */
export function treeReach(inventory: Inventory, named: NamedPlaces): Reach {
  const { clusterDir } = named;
  const isInCluster = (path: string): boolean => !!clusterDir && isWithin(path, clusterDir);
  // In a cluster folder, the name of a link does not show that its target was meant.
  const paths = named.paths.filter((path) => !isInCluster(path));
  const resolver = new PathResolver(named.rootfs);
  const reaches = paths.flatMap((path) => [
    pathReach(inventory, path),
    nodeReach(inventory, resolver, path),
  ]);
  const kubeconfigs = [
    named.kubeconfig === undefined ? [] : resolve(named.kubeconfig),
    paths.filter((path) => path === join(homedir(), '.kube/config')),
  ].flat();
  const isInNamedFolder = (file: string): boolean =>
    isInCluster(file) || paths.some((path) => path !== file && isWithin(file, path));
  return {
    clusterDir,
    paths: [
      ...reaches.flatMap((reach) => reach.paths),
      ...(resolver.rootfs ? [resolver.rootfs] : []),
      ...kubeconfigs
        .filter((path) => !isInNamedFolder(path))
        .flatMap((path) => kubeconfigAndItsFiles(inventory, path))
        .map((file) => file.realPath),
    ],
    flatFolders: reaches.flatMap((reach) => reach.flatFolders ?? []),
  };
}

/** The kubeconfig at an absolute path, and the files that it names. None if it is no kubeconfig. */
export function kubeconfigAndItsFiles({ files }: Inventory, path: string): InventoryFile[] {
  const file = files.find(({ names }) => names.includes(path));
  return file?.kubeconfig ? [file, ...file.references.flatMap((use) => use.file ?? [])] : [];
}

/** A file's key, and its copies in kubeconfigs, lie beside it. */
function pathReach({ files }: Inventory, path: string): Reach {
  const file = files.find(({ names }) => names.includes(path));
  return file
    ? { paths: [], flatFolders: [dirname(path), dirname(file.realPath)] }
    : { paths: [path] };
}

/**
 * A node's files are one whole, spread over its file system. A folder that nothing on the node
 * uses, such as /etc/kubernetes/pki.bak, is no part of it.
 */
function nodeReach({ uses }: Inventory, resolver: PathResolver, path: string): Reach {
  const folder = nearestFolder(path);
  const { root, copy } = resolver.findMachine(folder);
  const isUsed = uses.some(
    ({ component, file }) => component && file?.names.some((name) => isWithin(name, path)),
  );
  if (root !== undefined) {
    const isNodeFolder = NODE_DIRS.some((dir) => root + dir === folder);
    return { paths: isNodeFolder || isUsed ? [root || '/'] : [] };
  }
  if (copy === undefined) return { paths: [] };
  // A link among these would lead out of the copy.
  const own = COPY_FOLDERS.filter(
    (name) => realPath(join(copy, name)) === join(realPath(copy), name),
  );
  return { paths: [], flatFolders: own.map((name) => join(copy, name)) };
}
