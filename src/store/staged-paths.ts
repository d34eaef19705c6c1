import { readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { digest, lstatIfPresent } from './disk.ts';
import { GITIGNORE } from './layout.ts';

// A file is staged in its target's folder, to be on the same file system. It is hidden, or a kubelet
// would run it as a manifest. A kill leaves it behind, so git must not see it either.

/** Leaves room for the rest of a temporary name within 255 bytes. */
const LONGEST_NAME_BYTES = 200;

/** The temporary folder in `folder` that holds staged files, and a .gitignore for all of them. */
export function stagingFolder(folder: string, token: string): string {
  return join(folder, `.pki-${token}.tmp`);
}

export function pathInStagingFolder(path: string, token: string): string {
  return join(stagingFolder(dirname(path), token), basename(pathBeside(path, token)));
}

export function pathBeside(path: string, token: string): string {
  const name = basename(path);
  const short = Buffer.byteLength(name) > LONGEST_NAME_BYTES ? digest(name) : name;
  return `${path.slice(0, -name.length)}.${short}.pki-${token}.tmp`;
}

/** Where an interrupted run left the new content of `path`, if it is still staged. */
export function findStaged(path: string, token: string): string | undefined {
  return [pathInStagingFolder(path, token), pathBeside(path, token)].find(lstatIfPresent);
}

/** What interrupted runs left staged in `folder`, whatever their tokens. */
export function listStaged(folder: string): string[] {
  return readdirSync(folder)
    .filter((name) => /^(\..+)?\.pki-[^.]+\.tmp$/.test(name))
    .map((name) => join(folder, name));
}

/** How one change names its staged files. */
export interface StagedNames {
  token: string;
  /** Files in here need no staging folder, as git ignores them. That spares thousands of folders. */
  ignoredFolder?: string;
}

export function stagedPath(path: string, { token, ignoredFolder }: StagedNames): string {
  const isIgnored = ignoredFolder !== undefined && path.startsWith(ignoredFolder + sep);
  return isIgnored ? pathBeside(path, token) : pathInStagingFolder(path, token);
}

/** The folder of the nodes in `root`, if the .gitignore there surely covers it. */
export function ignoredNodesFolder(root: string): string | undefined {
  try {
    const rules = readFileSync(join(root, GITIGNORE), 'utf8').split('\n');
    const isIgnored = rules.includes('/nodes/') && !rules.some((rule) => rule.startsWith('!'));
    return isIgnored ? join(root, 'nodes') : undefined;
  } catch {
    // Git takes a file that it cannot read as empty, too.
    return undefined;
  }
}
