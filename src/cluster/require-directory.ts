import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { option } from '../support/wording.ts';
import { CLUSTER_FILE, clusterDir } from './directory.ts';
import { PkiError } from '../support/errors.ts';

/**
 * Returns the cluster folder, which must exist. The error suggests `flags`, with which the command
 * works without one.
 */
export function requireClusterDir(dir: string | undefined, flags: string): string {
  const folder = clusterDir(dir);
  const file = join(folder, CLUSTER_FILE);
  if (existsSync(file)) return folder;
  throw new PkiError('NOT_A_CLUSTER', `${file}: no such file`, {
    hint: `name a cluster folder with ${option('dir')}; for other trees, such as kubeadm's, give ${flags} instead`,
  });
}
