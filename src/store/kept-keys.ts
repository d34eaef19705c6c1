import { readdirSync, statSync, type Dirent } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { SECRET_MODE } from './create-file.ts';
import { digest, digestFile, remove, lstatIfPresent } from './disk.ts';
import { KEYS_FOLDER, listFolder, TEMPORARY_NAME } from './layout.ts';
import { writeOutput } from './output.ts';

/** As deep as `nodes/NAME/pki/etcd/ca.key`. */
const SEARCH_DEPTH = 5;

export interface KeyFileContent {
  path: string;
  content: Buffer;
}

/**
 * The `keys` that have no copy in the folder that holds the state. Files in `ignoredPaths` do not
 * count.
 */
export function findLastCopies(
  stateDir: string,
  keys: KeyFileContent[],
  ignoredPaths: Set<string> = new Set(),
): KeyFileContent[] {
  const wanted = new Map(keys.toReversed().map((key) => [digest(key.content), key]));
  const sizes = new Set(keys.map(({ content }) => content.length));
  let folders = [dirname(stateDir)];
  for (let depth = 0; depth < SEARCH_DEPTH && wanted.size > 0; depth++) {
    const below: string[] = [];
    for (const folder of folders) {
      for (const item of listIfReadable(folder)) {
        const path = join(folder, item.name);
        // A hidden file may be temporary and the history gets pruned, so neither is a safe copy.
        if (item.name.startsWith('.') || ignoredPaths.has(path) || path === stateDir) continue;
        if (item.isDirectory()) below.push(path);
        else if (item.isFile() && sizes.has(lstatIfPresent(path)!.size))
          wanted.delete(digestFile(path)!);
      }
      if (wanted.size === 0) break;
    }
    folders = below;
  }
  return [...wanted.values()].reverse();
}

/** Saves keys under `keys/`, which nothing prunes. Each is as private as the `journal` that names it. */
export async function keepKeys(
  stateDir: string,
  keys: KeyFileContent[],
  journal: string,
): Promise<void> {
  const { uid, gid } = statSync(journal);
  const files = keys.map(({ path, content }) => ({
    path: keptKeyPath(stateDir, { path, content }),
    content,
    attributes: { mode: SECRET_MODE, uid, gid },
  }));
  await writeOutput(files, { overwrite: true });
}

/** Removes the temporary files of an interrupted `keepKeys`. The keys are still in their change. */
export function discardStagedKeys(stateDir: string): void {
  for (const folder of [stateDir, join(stateDir, KEYS_FOLDER)]) {
    const staged = listFolder(folder).filter((name) => TEMPORARY_NAME.test(name));
    for (const name of staged) remove(join(folder, name));
  }
}

function listIfReadable(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    // A copy that we cannot see does not count.
    return [];
  }
}

export function keptKeyPath(stateDir: string, { path, content }: KeyFileContent): string {
  return join(stateDir, KEYS_FOLDER, `${digest(content).slice(0, 16)}-${basename(path)}`);
}
