import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { getOrAdd, unique } from '../support/collections.ts';
import type { Progress } from '../support/progress.ts';
import type { FileAttributes, StoreWrite } from './changes.ts';
import { createFile, SECRET_MODE } from './create-file.ts';
import {
  FOLDER_MODE,
  flush,
  flushFileSystems,
  remove,
  removeEmptyFolders,
  renameAll,
  lstatIfPresent,
  writing,
} from './disk.ts';
import { FileCreator } from './file-creator.ts';
import { assertLockHeld } from './held-lock.ts';
import { GITIGNORE } from './layout.ts';
import { giveTo, type Owner, ownerForNewFiles } from './owner.ts';
import { findStaged, type StagedNames, stagedPath, stagingFolder } from './staged-paths.ts';
import { changedMeanwhileError, findTargets, type Target } from './targets.ts';
import { checkpoint } from '../support/abort.ts';

/**
 * A large change starts to flush when this many files are left, so the disk works while they are
 * created.
 */
const FILES_AFTER_EARLY_FLUSH = 5000;

/** What makes staged files visible: a rename for each file or wholly new folder, and deletions. */
export interface Moves {
  token: string;
  /** Where each path is staged. */
  renames: Map<string, string>;
  /** With the levels of folders that may go too. */
  deletions: Map<string, number>;
}

/** The folder `levels` above `path`. */
export function ancestor(path: string, levels: number): string {
  return levels === 0 ? path : ancestor(dirname(path), levels - 1);
}

export function planMoves(targets: readonly Target[], names: StagedNames): Moves {
  const moves: Moves = { token: names.token, renames: new Map(), deletions: new Map() };
  for (const { path, write, missingFolders } of targets) {
    const top = ancestor(path, missingFolders);
    if (write.content === null) moves.deletions.set(path, write.folders ?? 0);
    else getOrAdd(moves.renames, top, () => stagedPath(top, names));
  }
  return moves;
}

export interface StagingOptions extends StagedNames {
  /** Other paths to flush in the same batch. */
  alsoFlush?: string[];
  /** Chooses the mode and owner of a replaced or restored file. By default they stay the same. */
  inherit?: (target: Target, old: FileAttributes) => FileAttributes;
  /** Whether a new file stays root's, even in a user's folder. */
  staysWithRoot?: (target: Target) => boolean;
}

/**
 * Writes and flushes, under a temporary name, the new content of each target that `produce` adds.
 * Nothing visible changes. Writing has stopped by the time that this settles, even if it fails.
 */
export async function stageFrom(
  expectedFiles: number,
  produce: (add: (target: Target) => void) => void | Promise<void>,
  options: StagingOptions,
): Promise<void> {
  const { token, alsoFlush = [], inherit, staysWithRoot } = options;
  const owners = new Map<string, { owner: Owner | undefined }>();
  const anchors = new Set(alsoFlush);
  const folders = new Set<string>();
  const files: string[] = [];
  const creator = new FileCreator(expectedFiles);
  let earlyFlush: Promise<boolean> | undefined;
  const makeFolders = (folder: string, levels: number, owner: Owner | undefined): void => {
    if (levels === 0 || folders.has(folder)) return;
    makeFolders(dirname(folder), levels - 1, owner);
    assertLockHeld();
    fs.mkdirSync(folder, FOLDER_MODE);
    giveTo(owner, folder);
    folders.add(folder);
  };
  const makeStagingFolder = (folder: string, owner: Owner | undefined): void => {
    if (folders.has(folder)) return;
    makeFolders(folder, 1, owner);
    const path = join(folder, GITIGNORE);
    assertLockHeld();
    createFile({
      path,
      displayPath: path,
      content: '*\n',
      mode: SECRET_MODE,
      attributes: undefined,
      owner,
    });
    files.push(path);
  };
  const add = (target: Target): void => {
    const { path, write, status, missingFolders } = target;
    const { content, mode = SECRET_MODE } = write;
    if (content === null) return;
    const top = ancestor(path, missingFolders);
    const anchor = dirname(top);
    const stagedTop = stagedPath(top, options);
    const staged = stagedTop + path.slice(top.length);
    const { owner } = getOrAdd(owners, anchor, () => ({ owner: ownerForNewFiles(anchor) }));
    anchors.add(anchor);
    writing(write.path, () => {
      if (dirname(stagedTop) !== anchor) makeStagingFolder(stagingFolder(anchor, token), owner);
      makeFolders(dirname(staged), missingFolders, owner);
      if (!write.link) return;
      assertLockHeld();
      fs.symlinkSync(Buffer.from(content), staged);
      giveTo(owner, staged);
    });
    if (write.link) return;
    const old = status ?? write.attributes;
    const kept = old && (inherit?.(target, old) ?? old);
    creator.create({
      path: staged,
      displayPath: write.path,
      content,
      mode,
      attributes: kept && { mode: kept.mode, uid: kept.uid, gid: kept.gid },
      owner: owner && staysWithRoot?.(target) ? undefined : owner,
    });
    files.push(staged);
    if (
      expectedFiles > FILES_AFTER_EARLY_FLUSH &&
      files.length >= expectedFiles - FILES_AFTER_EARLY_FLUSH
    )
      earlyFlush ??= flushFileSystems(anchors);
  };
  try {
    await produce(add);
    await creator.finish();
  } finally {
    await creator.stop();
  }
  await flush([...files, ...folders, ...anchors], anchors, earlyFlush);
}

/** `stageFrom` for targets that are all known. */
export async function stage(
  targets: readonly Target[],
  options: StagingOptions & { onProgress?: Progress },
): Promise<void> {
  await stageFrom(
    targets.length,
    async (add) => {
      for (const [index, target] of targets.entries()) {
        await checkpoint();
        options.onProgress?.('Writing', index, targets.length);
        add(target);
      }
    },
    options,
  );
  options.onProgress?.('Writing', targets.length, targets.length);
}

/** Refuses to go on if another program has touched a target since it was looked at. */
export function checkUntouched(targets: readonly Target[]): void {
  const absent = new Set<string>();
  for (const { path, status, missingFolders } of targets) {
    const top = ancestor(path, missingFolders);
    if (absent.has(top)) continue;
    const now = writing(top, () => lstatIfPresent(top));
    const fields = ['ino', 'size', 'ctimeMs'] as const;
    if (fields.some((field) => now?.[field] !== status?.[field])) throw changedMeanwhileError(top);
    if (missingFolders > 0) absent.add(top);
  }
}

/** Puts staged files in place, durably. `earlier` are paths that an interrupted run moved. */
export async function install(moves: Moves, earlier: string[] = []): Promise<void> {
  const { renames, deletions, token } = moves;
  // In a new cluster folder, git must ignore the keys before they show.
  const paths = [...renames.keys()];
  const sourcePath = (path: string): string => renames.get(path)!;
  await renameAll(paths.filter(isGitignore), sourcePath);
  await renameAll(
    paths.filter((path) => !isGitignore(path)),
    sourcePath,
  );
  for (const path of deletions.keys()) if (!isGitignore(path)) remove(path);
  for (const path of deletions.keys()) if (isGitignore(path)) remove(path);
  const changed = [...paths, ...deletions.keys(), ...earlier];
  removeStagingFolders(changed, token);
  for (const [path, levels] of deletions) removeEmptyFolders(dirname(path), levels);
  await flushParents(changed);
}

const isGitignore = (path: string): boolean => basename(path) === GITIGNORE;

/** Removes whatever is still staged for `paths`. */
export async function discard(paths: Iterable<string>, token: string): Promise<void> {
  const all = [...paths];
  const left = all.flatMap((path) => writing(path, () => findStaged(path, token)) ?? []);
  for (const path of left) remove(path);
  await flushParents([...left, ...removeStagingFolders(all, token)]);
}

/** Returns those that were there. */
function removeStagingFolders(paths: string[], token: string): string[] {
  const folders = unique(paths.map((path) => dirname(path)))
    .map((folder) => stagingFolder(folder, token))
    .filter((folder) => fs.existsSync(folder));
  for (const folder of folders) remove(folder);
  return folders;
}

/** Rolls back a failed change with `writes`. First removes what an earlier attempt left staged. */
export async function putBack(writes: StoreWrite[], token: string): Promise<void> {
  const targets = findTargets(writes);
  const moves = planMoves(targets, { token });
  await discard(moves.renames.keys(), token);
  await stage(targets, { token, inherit: ({ write }, now) => write.attributes ?? now });
  await install(moves);
}

function flushParents(paths: string[]): Promise<void> {
  const surviving = (folder: string): string =>
    fs.existsSync(folder) ? folder : surviving(dirname(folder));
  return flush(unique(unique(paths.map((path) => dirname(path))).map(surviving)));
}
