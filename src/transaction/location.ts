import { isAbsolute, relative, resolve } from 'node:path';
import { enclosingClusterFolder } from '../inventory/scan/path-resolver.ts';
import { unique } from '../support/collections.ts';
import type { ClusterLocation } from '../support/command-line.ts';
import { withLocation } from '../support/wording.ts';
import { nearestFolder } from './paths.ts';

/** The options of any call that say where to look. `history` and `undo` take one `path`. */
export type LocationOptions = ClusterLocation & { path?: string };

/** Runs `work` so that the commands which it suggests look where these options point. */
export function withLocationOptions<T>(options: LocationOptions | undefined, work: () => T): T {
  const { dir, path, paths, rootfs, stateDir, kubeconfig, alsoWrite, file } = options ?? {};
  const location = {
    paths: path === undefined ? paths : [path],
    rootfs,
    stateDir,
    kubeconfig,
    alsoWrite,
    file,
  };
  return withLocation({ ...location, dir: dir ?? impliedFolder(location) }, work);
}

function impliedFolder({
  paths = [],
  rootfs,
  stateDir,
  file,
}: ClusterLocation): string | undefined {
  if ((rootfs ?? stateDir ?? file) !== undefined) return undefined;
  // PKI_DIR may have been set for this run alone, so a suggestion must spell it out.
  if (paths.length === 0) return process.env.PKI_DIR || undefined;
  const [folder, another] = unique(
    paths.flatMap((path) => enclosingClusterFolder(nearestFolder(resolve(path))) ?? []),
  );
  if (folder === undefined || another !== undefined) return undefined;
  return paths.every((path) => isAbsolute(path)) ? folder : relative('.', folder) || '.';
}
