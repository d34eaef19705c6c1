import * as fs from 'node:fs';
import { basename, dirname } from 'node:path';
import { unique } from '../support/collections.ts';
import type { Progress } from '../support/progress.ts';
import type { FileAttributes, StoreWrite } from './changes.ts';
import { SECRET_MODE } from './create-file.ts';
import {
  digest,
  flush,
  flushFileSystems,
  remove,
  removeEmptyFolders,
  renameAll,
  lstatIfPresent,
  writing,
} from './disk.ts';
import { FileCreator } from './file-creator.ts';
import { changedMeanwhileError, findTargets, type Target } from './targets.ts';
import { checkpoint } from '../support/abort.ts';

export const FOLDER_MODE = 0o700;
/** Leaves room for the rest of a temporary name within 255 bytes. */
const LONGEST_NAME_BYTES = 200;
/**
 * A large change starts to flush when this many files are left, so the disk works while they are
 * created.
 */
const FILES_AFTER_EARLY_FLUSH = 5000;

/** What makes staged files visible: a rename for each file or wholly new folder, and deletions. */
export interface Moves {
  token: string;
  renames: Set<string>;
  /** With the levels of folders that may go too. */
  deletions: Map<string, number>;
}

/** The folder `levels` above `path`. */
export function ancestor(path: string, levels: number): string {
  return levels === 0 ? path : ancestor(dirname(path), levels - 1);
}

/**
 * The path is beside `path`, to be on its file system. It is hidden, or a kubelet would run it as a
 * manifest.
 */
export function temporaryPath(path: string, token: string): string {
  const name = basename(path);
  const short = Buffer.byteLength(name) > LONGEST_NAME_BYTES ? digest(name) : name;
  return `${path.slice(0, -name.length)}.${short}.pki-${token}.tmp`;
}

export function planMoves(targets: readonly Target[], token: string): Moves {
  const moves: Moves = { token, renames: new Set(), deletions: new Map() };
  for (const { path, write, missingFolders } of targets) {
    if (write.content === null) moves.deletions.set(path, write.folders ?? 0);
    else moves.renames.add(ancestor(path, missingFolders));
  }
  return moves;
}

export interface StagingOptions {
  token: string;
  /** Other paths to flush in the same batch. */
  alsoFlush?: string[];
  /** Chooses the mode and owner of a file that replaces another. By default they stay the same. */
  inherit?: (target: Target, old: FileAttributes) => FileAttributes;
  /** The owner of new files and folders; by default the current user. */
  owner?: Pick<FileAttributes, 'uid' | 'gid'>;
}

/**
 * Writes and flushes, under a temporary name, the new content of each target that `produce` adds.
 * Nothing visible changes. Writing has stopped by the time that this settles, even if it fails.
 */
export async function stageFrom(
  expectedFiles: number,
  produce: (add: (target: Target) => void) => void | Promise<void>,
  { token, alsoFlush = [], inherit, owner }: StagingOptions,
): Promise<void> {
  const anchors = new Set(alsoFlush);
  const folders = new Set<string>();
  const files: string[] = [];
  const creator = new FileCreator(expectedFiles);
  let earlyFlush: Promise<boolean> | undefined;
  const makeFolders = (folder: string, levels: number): void => {
    if (levels === 0 || folders.has(folder)) return;
    makeFolders(dirname(folder), levels - 1);
    fs.mkdirSync(folder, FOLDER_MODE);
    if (owner) fs.lchownSync(folder, owner.uid, owner.gid);
    folders.add(folder);
  };
  const add = (target: Target): void => {
    const { path, write, status, missingFolders } = target;
    const { content, mode = SECRET_MODE } = write;
    if (content === null) return;
    const top = ancestor(path, missingFolders);
    const staged = temporaryPath(top, token) + path.slice(top.length);
    anchors.add(dirname(top));
    writing(write.path, () => makeFolders(dirname(staged), missingFolders));
    if (write.link) return writing(write.path, () => fs.symlinkSync(Buffer.from(content), staged));
    const old = status ? (inherit?.(target, status) ?? status) : write.attributes;
    const fileOwner = old ?? owner;
    const attributes = fileOwner && {
      mode: old?.mode ?? mode,
      uid: fileOwner.uid,
      gid: fileOwner.gid,
    };
    creator.create({ path: staged, displayPath: write.path, content, mode, attributes });
    files.push(staged);
    if (files.length === expectedFiles - FILES_AFTER_EARLY_FLUSH)
      earlyFlush = flushFileSystems(anchors);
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
  await renameAll([...moves.renames], (path) => temporaryPath(path, moves.token));
  for (const path of moves.deletions.keys()) remove(path);
  for (const [path, levels] of moves.deletions) removeEmptyFolders(dirname(path), levels);
  await flushParents([...moves.renames, ...moves.deletions.keys(), ...earlier]);
}

/** Removes whatever is still staged. */
export async function discard({ renames, token }: Moves): Promise<void> {
  const staged = [...renames].map((path) => temporaryPath(path, token));
  const left = staged.filter((path) => writing(path, () => lstatIfPresent(path)));
  for (const path of left) remove(path);
  await flushParents(left);
}

/** Rolls back a failed change with `writes`. First removes what an earlier attempt left staged. */
export async function putBack(writes: StoreWrite[], token: string): Promise<void> {
  const targets = findTargets(writes);
  const moves = planMoves(targets, token);
  await discard(moves);
  await stage(targets, { token, inherit: ({ write }, now) => write.attributes ?? now });
  await install(moves);
}

function flushParents(paths: string[]): Promise<void> {
  const surviving = (folder: string): string =>
    fs.existsSync(folder) ? folder : surviving(dirname(folder));
  return flush(unique(unique(paths.map((path) => dirname(path))).map(surviving)));
}
