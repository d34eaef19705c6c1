import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { CLUSTER_FILE, clusterDir } from '../../cluster/directory.ts';
import { Draft } from '../../cluster/draft.ts';
import { enclosingClusterFolder } from '../../inventory/scan/path-resolver.ts';
import { realPath } from '../../store/targets.ts';
import { unique } from '../../support/collections.ts';
import { refuseRevokedKey } from './revoked-keys.ts';

/**
 * The gate for a CA that is named by its files. It refuses the keys that were revoked in the cluster
 * folder that those files lie in or lead to, or in the one at `dir`.
 */
export function revokedKeyGate(
  caPaths: string[],
  dir: string = clusterDir(),
): (publicKey: Buffer, place: string) => void {
  const folders = caPaths
    .filter((path) => existsSync(path))
    .flatMap((path) => [resolve(path), realPath(path)])
    .flatMap((path) => enclosingClusterFolder(dirname(path)) ?? []);
  if (existsSync(join(dir, CLUSTER_FILE))) folders.push(resolve(dir));
  const drafts = unique(folders).map((folder) => new Draft(folder));
  return (publicKey, place) => {
    for (const draft of drafts) refuseRevokedKey(draft, publicKey, place);
  };
}
