import { closeSync, openSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { errno } from '../support/errors.ts';
import type { StoreWrite } from './changes.ts';
import { remove } from './disk.ts';
import { type JournalEntry, entryLocator, oldContent, readEntries, readHeader } from './journal.ts';
import { keepKeys, type KeyFileContent, findLastCopies } from './kept-keys.ts';
import { FORMAT_VERSION, HISTORY_FOLDER, historyPath, KEYS_FOLDER, listFolder } from './layout.ts';
import { toLine } from './json-lines.ts';
import type { JournalHeader } from './unfinished.ts';

const MAX_CHANGES = 50;
const MAX_HISTORY_BYTES = 64 * 1024 * 1024;

/** The numbers of the changes in the history, newest first. */
export function changeIds(stateDir: string): number[] {
  return listFolder(join(stateDir, HISTORY_FOLDER))
    .filter((name) => /^\d+\.jsonl$/.test(name))
    .map((name) => parseInt(name, 10))
    .sort((a, b) => b - a);
}

/** A change in the history. */
export interface PastChange {
  header: JournalHeader;
  /** The number of the change that took it back. */
  undoneBy: number | undefined;
  /** Reads its files. In a copied folder, a file that belongs to the original has no `path`. */
  files(): { entry: JournalEntry; path: string | undefined }[];
}

/** Newest first. */
export function readHistory(stateDir: string): PastChange[] {
  const undoneByChange = new Map<number | undefined, number>();
  return changeIds(stateDir).map((id) => {
    const historyFile = historyPath(stateDir, id);
    if (isWithheld(historyFile)) return withheldChange(stateDir, id);
    const header = { ...readHeader(historyFile), id };
    undoneByChange.set(header.undoes, id);
    const locate = entryLocator(stateDir, header);
    const files = (): ReturnType<PastChange['files']> =>
      [...readEntries(historyFile)]
        .filter(({ bookkeeping }) => !bookkeeping)
        .map((entry) => ({ entry, path: locate(entry) }));
    return { header, undoneBy: undoneByChange.get(id), files };
  });
}

function isWithheld(historyFile: string): boolean {
  try {
    closeSync(openSync(historyFile, 'r'));
    return false;
  } catch (error) {
    return errno(error) === 'EACCES';
  }
}

/** Stands for a change that root made to files whose secrets this user may not see. */
function withheldChange(stateDir: string, id: number): PastChange {
  const header: JournalHeader = {
    format: FORMAT_VERSION,
    id,
    token: '',
    time: statSync(historyPath(stateDir, id)).mtime.toISOString(),
    command: 'unknown',
    summary: 'made by another user, who alone may read it',
    root: dirname(stateDir),
    recordSize: 0,
    events: 0,
    undoable: false,
    undoHint: 'run the command with sudo',
  };
  return { header, undoneBy: undefined, files: () => [] };
}

/** Whether the change wrote `scope`, or a file in it. Without a scope, every change counts. */
export function touches(change: PastChange, scope: string | undefined): boolean {
  if (scope === undefined) return true;
  return change.files().some(({ path }) => path === scope || path?.startsWith(scope + sep));
}

/** Drops the oldest changes beyond the limits. The newest stays, whatever its size. */
export async function prune(stateDir: string): Promise<void> {
  let bytes = 0;
  const surplus = changeIds(stateDir)
    .map((id) => historyPath(stateDir, id))
    .filter((path, index) => {
      bytes += statSync(path).size;
      return index >= MAX_CHANGES || (index > 0 && bytes > MAX_HISTORY_BYTES);
    });
  for (const path of surplus.reverse().filter((file) => !isWithheld(file))) {
    const keys: KeyFileContent[] = [];
    for (const entry of readEntries(path)) {
      const content = entry.precious && !entry.before?.link && oldContent(entry);
      if (content) keys.push({ path: entry.path, content });
    }
    await keepKeys(stateDir, findLastCopies(stateDir, keys), path);
    remove(path);
  }
}

export function withoutOldContent(entry: JournalEntry): JournalEntry {
  return { ...entry, before: entry.before && { ...entry.before, content: undefined } };
}

/** The writes that erase all content that matches `isSecret` from the history and the kept keys. */
export function purgeWrites(
  stateDir: string,
  isSecret: (content: Buffer) => boolean,
): StoreWrite[] {
  const writes: StoreWrite[] = [];
  const holdsSecret = (entry: JournalEntry): boolean => {
    const content = oldContent(entry);
    return content !== undefined && isSecret(content);
  };
  for (const path of changeIds(stateDir).map((id) => historyPath(stateDir, id))) {
    const entries = [...readEntries(path)];
    const clean = entries.map((entry) => (holdsSecret(entry) ? withoutOldContent(entry) : entry));
    if (clean.every((entry, index) => entry === entries[index])) continue;
    const content = [readHeader(path), ...clean].map(toLine).join('');
    writes.push({ path, content, bookkeeping: true });
  }
  const keysFolder = join(stateDir, KEYS_FOLDER);
  for (const path of listFolder(keysFolder).map((name) => join(keysFolder, name))) {
    if (isSecret(readFileSync(path))) writes.push({ path, content: null, bookkeeping: true });
  }
  return writes;
}
