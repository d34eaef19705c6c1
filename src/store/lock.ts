import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../support/duration.ts';
import { errno, PkiError } from '../support/errors.ts';
import { SECRET_MODE } from './create-file.ts';
import {
  digest,
  makeFolders,
  remove,
  removeEmptyFolders,
  lstatIfPresent,
  toWriteError,
} from './disk.ts';
import { LOCK_PREFIX, listFolder } from './layout.ts';
import { giveToFolderOwner } from './owner.ts';
import { throwIfAborted } from '../support/abort.ts';

// Each run creates an empty file whose name identifies it, then looks for the files of other runs.
// It holds the lock if none of those runs is alive. No name is ever used twice, so removing a dead
// run's file can never remove a live run's.

const LOCK_TIMEOUT = 30 * SECOND;
/** A run whose process we cannot see counts as dead after this long without a heartbeat. */
const STALE_AFTER = 20 * SECOND;
const HEARTBEAT = SECOND;

export interface Lock {
  /** Another run removes it if it judges this one dead. */
  file: string;
  /** Shows other machines that we are alive. Cheap enough to call for each file. */
  heartbeat(): void;
  release(): void;
}

/** Locks `stateDir`, making it if need be. Releasing removes folders made for the lock alone. */
export async function acquireLock(stateDir: string, timeout: number = LOCK_TIMEOUT): Promise<Lock> {
  const machine = machineId();
  const identity = `${LOCK_PREFIX}${machine}.${process.pid}.${processStartTime(process.pid) ?? ''}`;
  const deadline = Date.now() + timeout;
  let madeLevels = 0;
  for (let attempt = 1; ; attempt++) {
    const name = `${identity}.${randomBytes(4).toString('hex')}`;
    const lockFile = join(stateDir, name);
    const release = (): void => {
      ignoreErrors(() => remove(lockFile));
      removeEmptyFolders(stateDir, madeLevels);
    };
    try {
      throwIfAborted();
      madeLevels = Math.max(madeLevels, makeFolders(stateDir));
      fs.writeFileSync(lockFile, '', { flag: 'wx', mode: SECRET_MODE });
      giveToFolderOwner(lockFile);
      const otherLock = findOtherLiveLock(stateDir, name, machine);
      if (!otherLock) return startHeartbeat(lockFile, release);
      remove(lockFile);
      if (Date.now() >= deadline) throw lockedError(stateDir, otherLock, machine);
    } catch (error) {
      release();
      // A run that wrote nothing has just removed the folder.
      if (errno(error) !== 'ENOENT' || attempt > 100) throw toWriteError(stateDir, error);
    }
    await sleep(Math.random() * Math.min(5 * attempt, 100));
  }
}

function startHeartbeat(lockFile: string, release: () => void): Lock {
  let lastBeat = Date.now();
  const heartbeat = (): void => {
    if (Date.now() - lastBeat < HEARTBEAT) return;
    lastBeat = Date.now();
    ignoreErrors(() => fs.utimesSync(lockFile, new Date(), new Date()));
  };
  const timer = setInterval(heartbeat, HEARTBEAT).unref();
  return {
    heartbeat,
    file: lockFile,
    release() {
      clearInterval(timer);
      release();
    },
  };
}

/** The name of another live run's lock file. Removes the lock files of dead runs. */
function findOtherLiveLock(stateDir: string, own: string, machine: string): string | undefined {
  for (const name of listFolder(stateDir)) {
    if (!name.startsWith(LOCK_PREFIX) || name === own) continue;
    if (isAlive(stateDir, name, machine)) return name;
    remove(join(stateDir, name));
  }
  return undefined;
}

function isAlive(stateDir: string, name: string, ownMachine: string): boolean {
  const [, machine, pid, start] = name.split('.');
  if (machine === ownMachine) {
    if (!processExists(Number(pid))) return false;
    const actual = processStartTime(Number(pid));
    if (start && actual) return actual === start;
  }
  const lastBeat = lstatIfPresent(join(stateDir, name))?.mtimeMs ?? 0;
  return Math.abs(Date.now() - lastBeat) < STALE_AFTER;
}

function processExists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errno(error) === 'EPERM';
  }
}

/** The start time distinguishes a process from an earlier one with the same PID. Linux only. */
function processStartTime(pid: number): string | undefined {
  const stat = ignoreErrors(() => fs.readFileSync(`/proc/${pid}/stat`, 'utf8'));
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields?.[0] === 'Z' ? 'zombie' : fields?.[19];
}

/** Equal for two processes only if they see the same PIDs: the same host, boot and container. */
function machineId(): string {
  const boot = ignoreErrors(() => fs.readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'));
  const namespace = ignoreErrors(() => fs.readlinkSync('/proc/self/ns/pid'));
  return digest([hostname(), boot, namespace].join()).slice(0, 12);
}

function lockedError(stateDir: string, lockFile: string, ownMachine: string): PkiError {
  const [, machine, pid] = lockFile.split('.');
  const where = machine === ownMachine ? '' : ' of another machine or container';
  return new PkiError('LOCKED', `${stateDir}: locked by pki, process ${pid}${where}`, {
    hint: 'wait for it to end, or stop it; the lock goes with it',
  });
}

function ignoreErrors<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
