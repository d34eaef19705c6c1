import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { StoreWrite } from './changes.ts';
import { SECRET_MODE } from './create-file.ts';
import { lstatIfPresent, remove, writing } from './disk.ts';
import { assertLockHeld } from './held-lock.ts';
import {
  FORMAT_FILE,
  FORMAT_VERSION,
  GITIGNORE,
  HISTORY_FOLDER,
  KEYS_FOLDER,
  LOCK_PREFIX,
} from './layout.ts';
import { giveToFolderOwner } from './owner.ts';

const IGNORED = [`${HISTORY_FOLDER}/`, `${KEYS_FOLDER}/`, 'journal.*', `${LOCK_PREFIX}*`];

/** The files that the first change adds. */
export function initialStateFiles(stateDir: string): StoreWrite[] {
  const content = `kube-pki ${FORMAT_VERSION}\n`;
  return [{ path: join(stateDir, FORMAT_FILE), content, bookkeeping: true }];
}

/** Git must ignore a journal before it holds a secret, so this file is no part of a change. */
export function hideStateFromGit(stateDir: string): void {
  const path = join(stateDir, GITIGNORE);
  if (lstatIfPresent(path)?.size) return;
  remove(path);
  assertLockHeld();
  writing(path, () => {
    writeFileSync(path, `${IGNORED.join('\n')}\n`, { flag: 'wx', mode: SECRET_MODE });
    giveToFolderOwner(path);
  });
}

/** Removes the journal of a change that did not happen. A first change leaves nothing behind. */
export function dropJournal(stateDir: string, journal: string): void {
  remove(journal);
  if (!existsSync(join(stateDir, FORMAT_FILE))) remove(join(stateDir, GITIGNORE));
}
