import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { CLUSTER_FILE } from '../cluster/directory.ts';
import { ancestorFolders, chooseStateFolder } from '../store/find.ts';
import { isStateFolder, STATE_FOLDER } from '../store/store.ts';
import { realPath } from '../store/targets.ts';
import { PkiError } from '../support/errors.ts';
import { STANDARD_INPUT } from '../support/files.ts';

// For commands that edit one file of credentials, wherever it lies.

/**
 * The state folder is beside the file. A file in a cluster folder shares that folder's lock and
 * history.
 */
export function stateDirForFile(file: string): string {
  const folders = ancestorFolders(realPath(file));
  const cluster = folders.find(
    (folder) => existsSync(join(folder, CLUSTER_FILE)) && isStateFolder(join(folder, STATE_FOLDER)),
  );
  return chooseStateFolder(cluster ?? folders[0]!);
}

export function refuseSpecialFile(path: string): void {
  if (path !== STANDARD_INPUT && (!existsSync(path) || statSync(path).isFile())) return;
  throw new PkiError('WRITE_FAILED', `cannot edit ${path}: it is not a regular file`);
}
