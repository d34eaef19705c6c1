import { accessSync, constants, existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { unique } from '../support/collections.ts';
import { pkiCommand } from '../support/command-line.ts';
import { PkiError } from '../support/errors.ts';
import { lstatIfPresent } from './disk.ts';
import { readHistory, touches } from './history.ts';
import { isForeignFolder, isStateFolder, listFolder, STATE_FOLDER } from './layout.ts';
import { ownerForNewFiles } from './owner.ts';
import { realPath } from './targets.ts';
import { findUnfinishedChange } from './unfinished.ts';

/**
 * A state folder, and the file or folder whose history was asked for. No `scope` means all of it.
 */
export interface HistoryScope {
  stateDir: string;
  scope?: string;
}

/**
 * The state folder to use in `folder`: `.pki`, or `.pki-UID` if `.pki` belongs to another program
 * or user. In a home folder, `.pki` is left to the NSS library even if it does not exist yet.
 */
export function chooseStateFolder(folder: string): string {
  const usual = join(folder, STATE_FOLDER);
  const own = perUserStateFolder(folder);
  // Under sudo the home folder is root's, so only the user's state shows that this is a home.
  if (existsSync(own) && !existsSync(usual)) return own;
  const free = realPath(folder) !== realPath(homedir()) && isUsableFolder(usual);
  return free ? usual : own;
}

/** The history that covers `path`: a state folder, a folder that holds one, or anything below. */
export function findHistory(path: string): HistoryScope {
  const real = realPath(path);
  if (basename(real).startsWith(STATE_FOLDER) && isStateFolder(real)) return { stateDir: real };
  const [own] = existingStateFolders(real);
  if (own) return { stateDir: own };

  // Several may cover it, such as a kubeconfig's own and that of the tree in which it was renewed.
  const around = ancestorFolders(real).flatMap((folder) => existingStateFolders(folder));
  // /etc/kubernetes keeps its state in pki/, if that was the path that held the CA key.
  const near = lstatIfPresent(real)?.isDirectory() ? real : dirname(real);
  const below = listFolder(near).flatMap((name) => existingStateFolders(join(near, name)));
  const [latest] = [...around, ...below]
    .map((stateDir) => ({ stateDir, time: lastChangeTime(real, stateDir) }))
    .filter(({ time }) => time !== undefined)
    .sort((a, b) => b.time!.localeCompare(a.time!));
  const stateDir = latest?.stateDir ?? around.find((folder) => findUnfinishedChange(folder));
  if (stateDir) return { stateDir, scope: real };

  if (!existsSync(real)) throw new PkiError('FILE_NOT_FOUND', `${path}: no such file or folder`);
  throw new PkiError('NOT_FOUND', `${path}: pki has made no change here`, {
    hint: `if its history is kept elsewhere: ${pkiCommand({ paths: [path], stateDir: 'DIR' }, 'history')}`,
  });
}

function lastChangeTime(path: string, stateDir: string): string | undefined {
  return readHistory(stateDir).find((change) => touches(change, path))?.header.time;
}

function existingStateFolders(folder: string): string[] {
  const perUser = [perUserStateFolder(folder), perUserStateFolder(folder, process.geteuid?.())];
  return unique([join(folder, STATE_FOLDER), ...perUser]).filter(
    (path) => existsSync(path) && isUsableFolder(path) && isStateFolder(path),
  );
}

/** Under sudo, root shares the lock and history of the folder's owner. */
function perUserStateFolder(
  folder: string,
  uid: number | undefined = ownerForNewFiles(folder)?.uid ?? process.geteuid?.(),
): string {
  return join(folder, `${STATE_FOLDER}-${uid ?? 'state'}`);
}

function isUsableFolder(path: string): boolean {
  try {
    if (existsSync(path)) accessSync(path, constants.R_OK | constants.X_OK);
    return !isForeignFolder(path);
  } catch {
    return false;
  }
}

/** The folders around `path`, nearest first. */
export function ancestorFolders(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [parent, ...ancestorFolders(parent)];
}
