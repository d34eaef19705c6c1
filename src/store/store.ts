import { basename, dirname, join, resolve } from 'node:path';
import { PkiError } from '../support/errors.ts';
import type { Progress } from '../support/progress.ts';
import { option } from '../support/wording.ts';
import type { ChangeSet, FileChange } from './changes.ts';
import { commit } from './commit.ts';
import { toWriteError, writing } from './disk.ts';
import { assertLockHeld, underLock } from './held-lock.ts';
import { lockLikeKubectl } from './kubectl-lock.ts';
import { checkFormat, isForeignFolder } from './layout.ts';
import { acquireLock } from './lock.ts';
import { recover, type Recovery } from './recover.ts';
import { gainsSecret } from './secrets.ts';
import { findTargets, realPath } from './targets.ts';
import { findUnfinishedChange } from './unfinished.ts';
import { announceWriting, withSignal } from '../support/abort.ts';
import { keepingOutOfGit } from './gitignore.ts';

export { isStateFolder, STATE_FOLDER } from './layout.ts';

export interface TransactOptions {
  /** Plans, but takes no lock and writes nothing. */
  dryRun?: boolean;
  onProgress?: Progress;
  /** How long to wait for another run, in milliseconds. */
  lockTimeout?: number;
  /** Kubeconfigs to lock against kubectl meanwhile. */
  kubeconfigs?: string[];
  /** Keeps new secret files out of git. A cluster folder has its own `.gitignore` for that. */
  guardsNewSecrets?: boolean;
}

/**
 * Takes the lock, recovers from any interrupted change, runs `plan`, and commits its changes: all
 * of them or none. `plan` is told what was recovered.
 */
export async function transact<T>(
  stateDir: string,
  options: TransactOptions,
  plan: (recovery: Recovery | undefined) => Promise<{ changes: ChangeSet; result: T }>,
): Promise<T> {
  const folder = realStateDir(stateDir);
  if (writing(stateDir, () => isForeignFolder(folder))) {
    throw new PkiError('STATE_DAMAGED', `${stateDir}: belongs to another program or user`, {
      hint: "if it is pki's and you trust it, give it to the owner of the folder around it; else move it aside",
    });
  }
  checkFormat(folder);
  if (options.dryRun) {
    refuseUnfinished(stateDir);
    return (await plan(undefined)).result;
  }

  announceWriting();
  const lock = await acquireLock(folder, options.lockTimeout);
  const failed = (error: unknown): never => {
    // What fails after the lock is lost only follows from that.
    assertLockHeld();
    throw toWriteError(stateDir, error);
  };
  let unlockKubeconfigs: (() => void) | undefined;
  try {
    return await underLock(lock.file, async () => {
      unlockKubeconfigs = await lockLikeKubectl(options.kubeconfigs ?? [], lock.file);
      // An abort must not interrupt the repair of an interrupted change.
      const recovery = await withSignal(undefined, () => recover(folder)).catch(failed);
      const { changes, result } = await plan(recovery);
      const exposed = options.guardsNewSecrets ? changes.files.filter(isNewOrGainsFirstSecret) : [];
      // A folder such as /etc/kubernetes/pki or ~/.kube gets no .gitignore on a mere chance.
      const isWorkingFolder = (path: string): boolean => path === process.cwd();
      await keepingOutOfGit(findTargets(exposed), isWorkingFolder, () =>
        commit(folder, changes, lock, options.onProgress),
      ).catch(failed);
      return result;
    });
  } finally {
    try {
      unlockKubeconfigs?.();
    } finally {
      lock.release();
    }
  }
}

function isNewOrGainsFirstSecret({ expected, content }: FileChange): boolean {
  if (expected === null) return true;
  const holdsSecret = (bytes: string | Uint8Array): boolean =>
    gainsSecret(undefined, Buffer.from(bytes));
  return (
    expected !== undefined && content !== null && !holdsSecret(expected) && holdsSecret(content)
  );
}

/** The state folder under its parent's real path, against which the journal names files. */
export function realStateDir(stateDir: string): string {
  const absolute = resolve(stateDir);
  return join(realPath(dirname(absolute)), basename(absolute));
}

function refuseUnfinished(stateDir: string): void {
  const change = findUnfinishedChange(stateDir);
  if (!change) return;
  throw new PkiError('STATE_DAMAGED', `${stateDir}: a change (${change.command}) is unfinished`, {
    hint: `run the command without ${option('dryRun')}, which first completes or discards that change`,
  });
}
