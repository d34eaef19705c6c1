import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { clusterDir } from '../cluster/directory.ts';
import { PkiError } from '../support/errors.ts';
import { option, suggest } from '../support/wording.ts';

/** Where a command that works on any tree is to look. */
export interface PathOptions {
  /** Files and folders. Default: the mounted node if there is one, else the cluster folder. */
  paths?: readonly string[];
  /** The cluster folder. */
  dir?: string;
  /** Where a node is mounted: absolute paths are looked for inside it. */
  rootfs?: string;
}

export function pathsOrDefault({ paths = [], dir, rootfs }: PathOptions): readonly string[] {
  if (paths.length > 0 && dir !== undefined) {
    throw new PkiError(
      'USAGE',
      `${option('dir')} and a PATH both say where to look: give one of them`,
    );
  }
  if (paths.length > 0) return paths;
  if (rootfs !== undefined && dir === undefined) return [rootfs];
  const folder = clusterDir(dir);
  if (existsSync(folder)) return [folder];
  throw new PkiError('NOT_A_CLUSTER', `${folder}: no such cluster folder`, {
    hint: `name a file or a folder, such as /etc/kubernetes; or start a cluster: ${suggest('init')}`,
  });
}

export function nearestFolder(path: string): string {
  try {
    return statSync(path).isDirectory() ? path : dirname(path);
  } catch {
    // The scan reports the unreadable path later.
    return dirname(path);
  }
}
