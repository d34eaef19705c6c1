import { rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../support/duration.ts';
import { errno, PkiError } from '../support/errors.ts';
import { readIfPresent } from '../support/files.ts';
import { shellQuote } from '../support/text.ts';
import { SECRET_MODE } from './create-file.ts';
import { remove, toWriteError } from './disk.ts';
import { assertLockHeld } from './held-lock.ts';
import { giveToFolderOwner } from './owner.ts';
import { throwIfAborted } from '../support/abort.ts';

/** kubectl holds its lock for a few milliseconds. */
const LOCK_TIMEOUT = 2 * SECOND;
/** A file that cannot be locked for one of these reasons cannot be written either. */
const UNWRITABLE = ['ENOENT', 'EACCES', 'EPERM', 'EROFS'];

/**
 * Creates `FILE.lock` for each file, in kubectl's order, and returns a function that removes them.
 * Each names `ownLock`, which the caller holds. So one that names another lock of the same state
 * folder was left by a run that has died or lost its lock.
 */
export async function lockLikeKubectl(files: string[], ownLock: string): Promise<() => void> {
  const firstLine = `pki ${dirname(ownLock)}\n`;
  const signature = `${firstLine}${basename(ownLock)}\n`;
  const held: string[] = [];
  const release = (): void => {
    for (const path of held) if (readSignature(path) === signature) rmSync(path, { force: true });
  };
  try {
    for (const path of files.toSorted().map((file) => `${file}.lock`)) {
      if (await createLockFile(path, signature, firstLine)) held.push(path);
    }
  } catch (error) {
    release();
    throw error;
  }
  return release;
}

async function createLockFile(
  path: string,
  signature: string,
  firstLine: string,
): Promise<boolean> {
  for (const deadline = Date.now() + LOCK_TIMEOUT; Date.now() < deadline; await sleep(20)) {
    throwIfAborted();
    assertLockHeld();
    try {
      writeFileSync(path, signature, { flag: 'wx', mode: SECRET_MODE });
      giveToFolderOwner(path);
      return true;
    } catch (error) {
      if (UNWRITABLE.includes(errno(error)!)) return false;
      if (errno(error) !== 'EEXIST') {
        // A full disk leaves an empty file, which would later be taken for kubectl's lock.
        rmSync(path, { force: true });
        throw toWriteError(path, error);
      }
    }
    if (readSignature(path)?.startsWith(firstLine)) remove(path);
  }
  throw new PkiError('LOCKED', `${path}: another program is editing this kubeconfig`, {
    hint: `if none is, one that crashed left its lock: rm ${shellQuote(path)}`,
  });
}

function readSignature(path: string): string | undefined {
  // kubectl's lock file is empty and has mode 0, so check the size before reading.
  const isSigned = statSync(path, { throwIfNoEntry: false })?.size;
  return isSigned ? readIfPresent(path)?.toString() : undefined;
}
