import { existsSync } from 'node:fs';

export const CLUSTER_FILE = 'cluster.yaml';

/** The cluster folder: `dir`, else `$PKI_DIR`, else `.` if it holds cluster.yaml, else `cluster`. */
export function clusterDir(dir?: string): string {
  return dir ?? (process.env.PKI_DIR || (existsSync(CLUSTER_FILE) ? '.' : 'cluster'));
}
