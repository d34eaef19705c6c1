import { lstatSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { errno, PkiError, errorReason } from '../support/errors.ts';
import { readIfPresent } from '../support/files.ts';

export const STATE_FOLDER = '.pki';
export const FORMAT_VERSION = 1;
export const FORMAT_FILE = 'format';
export const RECORD_FILE = 'issued.jsonl';
/** A copy of the record's revocations, beside the state folder. It is backed up with the CAs. */
export const REVOCATIONS_FILE = 'ca/revoked.jsonl';
export const HISTORY_FOLDER = 'history';
export const KEYS_FOLDER = 'keys';
export const GITIGNORE = '.gitignore';
export const LOCK_PREFIX = 'lock.';
/** Matches the name of a file or folder that is being staged. */
export const TEMPORARY_NAME = /^(\..*)?\.pki-[0-9a-f]{8}\.tmp$/s;

/** The journal's name says how far its change got, and so what recovery must do. */
export const PHASES = ['staging', 'installing', 'reverting'] as const;
export type Phase = (typeof PHASES)[number];

export function journalPath(stateDir: string, phase: Phase): string {
  return join(stateDir, `journal.${phase}`);
}

export function historyPath(stateDir: string, id: number): string {
  return join(stateDir, HISTORY_FOLDER, `${String(id).padStart(6, '0')}.jsonl`);
}

/** The names in a folder; none if it is absent. */
export function listFolder(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (cause) {
    if (errno(cause) === 'ENOENT' || errno(cause) === 'ENOTDIR') return [];
    throw new PkiError('FILE_UNREADABLE', `cannot read ${folder}: ${errorReason(cause)}`, {
      cause,
    });
  }
}

const OWN_NAMES = [FORMAT_FILE, RECORD_FILE, ...PHASES.map((phase) => journalPath('', phase))];

/** Whether `path` holds our state. The name alone does not say: NSS and Chrome own `~/.pki`. */
export function isStateFolder(path: string): boolean {
  return listFolder(path).some((name) => OWN_NAMES.includes(name));
}

/** Whether `path` is another program's, or was planted by another user, as one can in `/tmp`. */
export function isForeignFolder(path: string): boolean {
  const [owner, parentOwner] = [path, dirname(path)].map(
    (folder) => lstatSync(folder, { throwIfNoEntry: false })?.uid,
  );
  if (![undefined, 0, parentOwner, process.geteuid?.()].includes(owner)) return true;
  const names = listFolder(path).filter(
    (name) => !name.startsWith(LOCK_PREFIX) && name !== GITIGNORE,
  );
  return names.length > 0 && !names.some((name) => OWN_NAMES.includes(name));
}

/** Refuses a state folder whose format this version does not support. */
export function checkFormat(stateDir: string): void {
  const path = join(stateDir, FORMAT_FILE);
  const text = readIfPresent(path)?.toString();
  if (text !== undefined) checkVersion(Number(/^kube-pki (\d+)\s*$/.exec(text)?.[1]), path);
}

export function checkVersion(version: number, path: string): void {
  if (version > FORMAT_VERSION) {
    const message = `${path}: format ${version} is newer than this pki's ${FORMAT_VERSION}`;
    throw new PkiError('STATE_TOO_NEW', message, { hint: 'upgrade pki' });
  }
  if (version !== FORMAT_VERSION) throw stateDamagedError(path, 'no format version');
}

export function stateDamagedError(place: string, cause: string): PkiError {
  return new PkiError('STATE_DAMAGED', `${place}: damaged: ${cause}`, {
    hint: 'restore the file from a backup; docs/store.md says what is lost without it',
  });
}
