import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { mapConcurrently } from '../support/collections.ts';
import { errno, PkiError, errorReason } from '../support/errors.ts';
import { assertLockHeld } from './held-lock.ts';
import { giveToFolderOwner } from './owner.ts';

/**
 * From this many paths on, it is faster to flush the whole file system and to rename in parallel.
 */
const BULK_PATHS = 300;
const CALLS_AT_ONCE = 32;
export const FOLDER_MODE = 0o700;
/** How Windows refuses to open or flush a folder, or to flush a file that is open for reading. */
const NEEDS_WRITE_ACCESS = ['EPERM', 'EISDIR', 'EBADF'];
const OWNER_WRITE = 0o200;
const fsync = promisify(fs.fsync);
const renameAsync = promisify(fs.rename);

const HINTS: Record<string, string> = {
  EACCES: "run as the folder's owner, or with sudo",
  EPERM: "run as the file's owner, or with sudo",
  ENOSPC: 'free some space, then run the command again',
  EDQUOT: 'free some space, then run the command again',
  EBUSY: 'a file that is mounted on its own cannot be replaced: mount its folder',
};

export function toWriteError(path: string, cause: unknown): unknown {
  if (cause instanceof PkiError || errno(cause) === undefined) return cause;
  const hint = HINTS[errno(cause)!];
  return new PkiError('WRITE_FAILED', `cannot write ${path}: ${errorReason(cause)}`, {
    hint,
    cause,
  });
}

/** Runs `work`, and reports a failed system call as a failure to write `path`. */
export function writing<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw toWriteError(path, error);
  }
}

export function lstatIfPresent(path: string): fs.Stats | undefined {
  return fs.lstatSync(path, { throwIfNoEntry: false });
}

/** A file's bytes, or the path that a symbolic link holds. */
export function readFileOrLink(path: string, status: fs.Stats): Buffer {
  return status.isSymbolicLink() ? fs.readlinkSync(path, 'buffer') : fs.readFileSync(path);
}

export function digest(content: string | Uint8Array): string {
  return hash('sha256', content, 'hex');
}

/** The digest of what is at `path` now; `undefined` if nothing is. */
export function digestFile(path: string): string | undefined {
  const status = lstatIfPresent(path);
  if (!status) return undefined;
  return status.isFile() || status.isSymbolicLink()
    ? digest(readFileOrLink(path, status))
    : 'no file';
}

/** Makes `folder` and those above it, where they are missing. Returns how many it made. */
export function makeFolders(folder: string): number {
  if (fs.existsSync(folder)) return 0;
  const above = makeFolders(dirname(folder));
  assertLockHeld();
  try {
    fs.mkdirSync(folder, FOLDER_MODE);
  } catch (error) {
    // Another run may have been quicker.
    if (errno(error) !== 'EEXIST') throw error;
  }
  giveToFolderOwner(folder);
  return above + 1;
}

export function remove(path: string): void {
  assertLockHeld();
  writing(path, () => fs.rmSync(path, { recursive: true, force: true }));
}

export function rename(from: string, to: string): void {
  assertLockHeld();
  writing(to, () => fs.renameSync(from, to));
}

/** Replacing a file waits on the disk, so many renames run in parallel. Waits for all of them. */
export async function renameAll(
  paths: string[],
  sourcePath: (path: string) => string,
): Promise<void> {
  if (paths.length < BULK_PATHS) return paths.forEach((path) => rename(sourcePath(path), path));
  await mapConcurrently(paths, CALLS_AT_ONCE, (path) => {
    assertLockHeld();
    return renameAsync(sourcePath(path), path).catch((error: unknown) => {
      throw toWriteError(path, error);
    });
  });
}

/** Removes `folder` and its parents, up to `levels` of them, while they are empty. */
export function removeEmptyFolders(folder: string, levels: number): void {
  for (; levels > 0; levels--, folder = dirname(folder)) {
    assertLockHeld();
    try {
      fs.rmdirSync(folder);
    } catch (error) {
      // It is harmless to leave a folder that is in use or that we may not remove.
      if (errno(error) !== 'ENOENT') return;
    }
  }
}

/**
 * Makes files and folders durable. Each must be on the same file system as one of `anchors`. Node
 * has no `syncfs`, so large batches use the `sync` program where that can do the same.
 */
export async function flush(
  paths: string[],
  anchors: Iterable<string> = paths,
  earlyFlush?: Promise<boolean>,
): Promise<void> {
  // The kernel reports a write failure only once, so the early flush must have succeeded too.
  const earlyFlushSucceeded = (await earlyFlush) ?? true;
  if (paths.length >= BULK_PATHS && earlyFlushSucceeded && (await flushFileSystems(anchors)))
    return;
  await mapConcurrently(paths, CALLS_AT_ONCE, (path) =>
    flushPath(path).catch((error: unknown) => {
      throw toWriteError(path, error);
    }),
  );
}

async function flushPath(path: string): Promise<void> {
  try {
    await openAndFlush(path, 'r');
  } catch (error) {
    // Some network and virtual file systems cannot flush a folder.
    if (errno(error) === 'EINVAL') return;
    if (!NEEDS_WRITE_ACCESS.includes(errno(error)!)) throw error;
    const status = fs.statSync(path);
    if (status.isDirectory()) return;
    const isReadOnly = !(status.mode & OWNER_WRITE);
    if (isReadOnly) fs.chmodSync(path, status.mode | OWNER_WRITE);
    await openAndFlush(path, 'r+');
    if (isReadOnly) fs.chmodSync(path, status.mode);
  }
}

async function openAndFlush(path: string, flag: 'r' | 'r+'): Promise<void> {
  const descriptor = fs.openSync(path, flag);
  try {
    await fsync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Flushes the file systems that hold `anchors`. Returns whether it succeeded. */
export async function flushFileSystems(anchors: Iterable<string>): Promise<boolean> {
  if (process.platform !== 'linux') return false;
  const { execFile } = process.getBuiltinModule('node:child_process');
  try {
    const devices = new Map([...anchors].map((path) => [fs.statSync(path).dev, path]));
    await promisify(execFile)('/bin/sync', ['-f', ...devices.values()]);
    return true;
  } catch {
    // The caller then flushes each file, which shows whether one cannot be written.
    return false;
  }
}
