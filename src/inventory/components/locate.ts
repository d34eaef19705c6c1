import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { ClusterNode, InventoryFile, RunningComponent } from '../model.ts';
import type { Origin } from '../scan/collector.ts';
import { isWithin } from '../scan/path-resolver.ts';
import type { Scanner } from '../scan/scan.ts';

/** The origin of a file that `source` refers to. It is in scope only if `source` is. */
export function referenceOrigin(
  source: InventoryFile | undefined,
  node: ClusterNode | undefined,
): Origin {
  return {
    foundBy: source?.foundBy === 'nearby' ? 'nearby' : 'referenced',
    node: () => node,
    expected: true,
  };
}

/** What a path among a component's flags is on this machine. */
export function locateFlag(
  scanner: Scanner,
  component: Pick<RunningComponent, 'mounts' | 'source' | 'node'>,
  written: string,
): string | undefined {
  const mount = component.mounts?.find(({ mountPath }) => isWithin(written, mountPath));
  const onHost = mount ? join(mount.hostPath, written.slice(mount.mountPath.length)) : written;
  return locateFrom(scanner, onHost, dirname(component.source!.names[0]!), component.node);
}

/**
 * Finds a file that a unit or a manifest names. Setup guides generate these in a working folder,
 * with the paths of the node that they will be copied to. The files are then in that same folder.
 */
export function locateFrom(
  { resolver, byName }: Scanner,
  written: string,
  folder: string,
  node: ClusterNode,
): string | undefined {
  const path = resolver.locate(written, folder);
  if (path === undefined || !resolver.isOnOtherMachine(path, folder) || byName.has(path))
    return path;
  // kubeadm gives etcd's CA the same name as the cluster's.
  const name = /\/pki\/(etcd\/[^/]+)$/.exec(path)?.[1] ?? basename(path);
  return [folder, node.dir].map((dir) => join(dir, name)).find((beside) => existsSync(beside));
}
