import { join } from 'node:path';
import type { StoreWrite } from './changes.ts';
import { HISTORY_FOLDER, KEYS_FOLDER, LOCK_PREFIX, FORMAT_FILE, FORMAT_VERSION } from './layout.ts';

/** The files that the first change adds. Git must ignore the history, because it holds secrets. */
export function initialStateFiles(stateDir: string): StoreWrite[] {
  const ignored = [`${HISTORY_FOLDER}/`, `${KEYS_FOLDER}/`, 'journal.*', `${LOCK_PREFIX}*`];
  return [
    { path: join(stateDir, FORMAT_FILE), content: `kube-pki ${FORMAT_VERSION}\n` },
    { path: join(stateDir, '.gitignore'), content: `${ignored.join('\n')}\n` },
  ].map((file) => ({ ...file, bookkeeping: true }));
}
