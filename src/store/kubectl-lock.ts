import { rmSync, statSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../support/duration.ts';
import { errno, PkiError } from '../support/errors.ts';
import { readIfPresent } from '../support/files.ts';
import { shellQuote } from '../support/text.ts';
import { SECRET_MODE } from './create-file.ts';
import { toWriteError } from './disk.ts';
import { throwIfAborted } from '../support/abort.ts';

/** kubectl holds its lock for a few milliseconds. */
const LOCK_TIMEOUT = 2 * SECOND;
/** A file that cannot be locked for one of these reasons cannot be written either. */
const UNWRITABLE = ['ENOENT', 'EACCES', 'EPERM', 'EROFS'];

/**
 * Creates `FILE.lock` for each file, in kubectl's order, and returns a function that removes them.
 * The caller holds the lock of `stateDir`, so a lock file that names `stateDir` was left by a dead
 * run.
 */
export async function lockLikeKubectl(files: string[], stateDir: string): Promise<() => void> {
  const held: string[] = [];
  const release = (): void => held.forEach((path) => rmSync(path, { force: true }));
  try {
    for (const path of files.toSorted().map((file) => `${file}.lock`)) {
      if (await createLockFile(path, `pki ${stateDir}\n`)) held.push(path);
    }
  } catch (error) {
    release();
    throw error;
  }
  return release;
}

async function createLockFile(path: string, signature: string): Promise<boolean> {
  for (const deadline = Date.now() + LOCK_TIMEOUT; Date.now() < deadline; await sleep(20)) {
    throwIfAborted();
    try {
      writeFileSync(path, signature, { flag: 'wx', mode: SECRET_MODE });
      return true;
    } catch (error) {
      if (UNWRITABLE.includes(errno(error)!)) return false;
      if (errno(error) !== 'EEXIST') {
        // A full disk leaves an empty file, which would later be taken for kubectl's lock.
        rmSync(path, { force: true });
        throw toWriteError(path, error);
      }
    }
    // kubectl's lock file is empty and has mode 0, so check the size before reading.
    if (statSync(path, { throwIfNoEntry: false })?.size && `${readIfPresent(path)}` === signature)
      return true;
  }
  throw new PkiError('LOCKED', `${path}: another program is editing this kubeconfig`, {
    hint: `if none is, one that crashed left its lock: rm ${shellQuote(path)}`,
  });
}
