import { AsyncLocalStorage } from 'node:async_hooks';
import { existsSync } from 'node:fs';
import { PkiError } from '../support/errors.ts';
import { suggest } from '../support/wording.ts';

// A run can be paused at any step, for so long that another takes its lock over and recovers its
// change. So each write first checks that the lock is still there.

const lockFiles = new AsyncLocalStorage<string>();

/** Runs `work` so that it writes only while `lockFile` exists. */
export function underLock<T>(lockFile: string, work: () => T): T {
  return lockFiles.run(lockFile, work);
}

export function currentLockFile(): string | undefined {
  return lockFiles.getStore();
}

/** Throws if this run had a lock, and another run has judged it dead and removed that lock. */
export function assertLockHeld(): void {
  const lockFile = currentLockFile();
  if (lockFile === undefined || existsSync(lockFile)) return;
  throw new PkiError('LOCKED', `${lockFile}: the lock was taken over while this run stalled`, {
    hint: `the other run completed or discarded this change; to see which: ${suggest('history')}`,
  });
}
