import { isAbsolute, relative, resolve } from 'node:path';
import { clusterAround } from '../inventory/scan/places.ts';
import type { Place } from '../support/command-line.ts';
import { withPlace } from '../support/wording.ts';
import { folderOf } from './paths.ts';

/** Runs `work` so that the commands which it suggests look where these options point. */
export function pointedAt<T>(options: Place, work: () => T): T {
  const { paths, rootfs, stateDir, kubeconfig, file } = options;
  const dir = options.dir ?? impliedFolder(options);
  return withPlace({ dir, paths, rootfs, stateDir, kubeconfig, file }, work);
}

function impliedFolder({ paths: [path] = [], rootfs, file }: Place): string | undefined {
  if (rootfs !== undefined || file !== undefined) return undefined;
  // PKI_DIR may have been set for this run alone, so a suggestion must spell it out.
  if (path === undefined) return process.env.PKI_DIR || undefined;
  const folder = clusterAround(folderOf(resolve(path)));
  return folder === undefined || isAbsolute(path) ? folder : relative('.', folder) || '.';
}
