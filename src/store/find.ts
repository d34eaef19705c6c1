import { accessSync, constants, existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { pkiCommand } from '../support/command-line.ts';
import { PkiError } from '../support/errors.ts';
import { statusOf } from './disk.ts';
import { readHistory, touches } from './history.ts';
import { isForeignFolder, isStateFolder, namesIn, STATE_FOLDER } from './layout.ts';
import { realPath } from './targets.ts';
import { unfinishedChange } from './unfinished.ts';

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
export function stateFolderIn(folder: string): string {
  const usual = join(folder, STATE_FOLDER);
  const free = realPath(folder) !== realPath(homedir()) && isOpenToUs(usual);
  return free ? usual : spareStateFolder(folder);
}

/** The history that covers `path`: a state folder, a folder that holds one, or anything below. */
export function findHistory(path: string): HistoryScope {
  const real = realPath(path);
  if (basename(real).startsWith(STATE_FOLDER) && isStateFolder(real)) return { stateDir: real };
  const [own] = stateFoldersIn(real);
  if (own) return { stateDir: own };

  // Several may cover it, such as a kubeconfig's own and that of the tree in which it was renewed.
  const around = ancestorsOf(real).flatMap((folder) => stateFoldersIn(folder));
  // /etc/kubernetes keeps its state in pki/, if that was the path that held the CA key.
  const near = statusOf(real)?.isDirectory() ? real : dirname(real);
  const below = namesIn(near).flatMap((name) => stateFoldersIn(join(near, name)));
  const [latest] = [...around, ...below]
    .map((stateDir) => ({ stateDir, time: lastChangeTo(real, stateDir) }))
    .filter(({ time }) => time !== undefined)
    .sort((a, b) => b.time!.localeCompare(a.time!));
  const stateDir = latest?.stateDir ?? around.find((folder) => unfinishedChange(folder));
  if (stateDir) return { stateDir, scope: real };

  if (!existsSync(real)) throw new PkiError('FILE_NOT_FOUND', `${path}: no such file or folder`);
  throw new PkiError('NOT_FOUND', `${path}: pki has made no change here`, {
    hint: `if its history is kept elsewhere: ${pkiCommand({ paths: [path], stateDir: 'DIR' }, 'history')}`,
  });
}

function lastChangeTo(path: string, stateDir: string): string | undefined {
  return readHistory(stateDir).find((change) => touches(change, path))?.header.time;
}

function stateFoldersIn(folder: string): string[] {
  return [join(folder, STATE_FOLDER), spareStateFolder(folder)].filter(
    (path) => existsSync(path) && isOpenToUs(path) && isStateFolder(path),
  );
}

function spareStateFolder(folder: string): string {
  return join(folder, `${STATE_FOLDER}-${process.geteuid?.() ?? 'state'}`);
}

function isOpenToUs(path: string): boolean {
  try {
    if (existsSync(path)) accessSync(path, constants.R_OK | constants.X_OK);
    return !isForeignFolder(path);
  } catch {
    return false;
  }
}

/** The folders around `path`, nearest first. */
export function ancestorsOf(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [parent, ...ancestorsOf(parent)];
}
