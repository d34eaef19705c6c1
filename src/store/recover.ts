import { statSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PkiError } from '../support/errors.ts';
import { refuseAbsentFolders } from './absent-folders.ts';
import type { StoreWrite } from './changes.ts';
import {
  readFileOrLink,
  digestFile,
  flush,
  remove,
  removeEmptyFolders,
  rename,
  lstatIfPresent,
  writing,
} from './disk.ts';
import { assertLockHeld } from './held-lock.ts';
import { withoutOldContent } from './history.ts';
import { dropJournal } from './initial-files.ts';
import {
  type JournalEntry,
  inverseWrite,
  entryLocator,
  oldDigest,
  readEntries,
  readHeader,
} from './journal.ts';
import { discardStagedKeys, keepKeys, type KeyFileContent, findLastCopies } from './kept-keys.ts';
import { HISTORY_FOLDER, historyPath, journalPath } from './layout.ts';
import { writeLines } from './json-lines.ts';
import { recordPath, recordSize, unshareRecord } from './record.ts';
import { findStaged } from './staged-paths.ts';
import { ancestor, discard, install, type Moves, putBack } from './staging.ts';
import { type JournalHeader, pendingJournal } from './unfinished.ts';

// Every step here can be interrupted, and run again.

export interface Recovery {
  command: string;
  outcome: 'completed' | 'discarded';
}

/**
 * Recovers from an interrupted change. If it had begun to install files, it is completed, since
 * they may be in use by now. Otherwise it is discarded.
 */
export async function recover(stateDir: string): Promise<Recovery | undefined> {
  const recovery = await recoverJournal(stateDir);
  discardStagedKeys(stateDir);
  return recovery;
}

async function recoverJournal(stateDir: string): Promise<Recovery | undefined> {
  const journal = pendingJournal(stateDir);
  if (!journal) return undefined;
  const command = journal.header?.command ?? 'unknown';
  if (journal.phase === 'installing' && (await completeChange(stateDir, journal.path))) {
    return { command, outcome: 'completed' };
  }
  await rollBack(stateDir, { keysMayBeInUse: journal.phase === 'installing' });
  return { command, outcome: 'discarded' };
}

/** Returns false if a staged file has been lost, so that the change can only be rolled back. */
async function completeChange(stateDir: string, journal: string): Promise<boolean> {
  const header = readHeader(journal);
  refuseAbsentFolders(stateDir, header, 'installing', journalFiles(stateDir, journal));
  const moves: Moves = { token: header.token, renames: new Map(), deletions: new Map() };
  const earlier: string[] = [];
  for (const [entry, path] of journalFiles(stateDir, journal)) {
    const top = ancestor(path, entry.folders ?? 0);
    const now = digestFile(path);
    const untouched = now === undefined || now === oldDigest(entry);
    const staged = findStaged(top, header.token);
    if (entry.after === undefined) {
      if (untouched) moves.deletions.set(path, entry.folders ?? 0);
    } else if (staged) {
      if (!untouched && now !== entry.after) throw editedSinceError(path, header);
      moves.renames.set(top, staged);
    } else if (untouched && now !== undefined) {
      return false;
    } else {
      earlier.push(top);
    }
  }
  await install(moves, earlier);
  await closeJournal(stateDir, header);
  return true;
}

/**
 * Ends an installed change. No flush is needed: if a crash brings the journal back, recovery
 * completes it again.
 */
export async function closeJournal(stateDir: string, header: JournalHeader): Promise<void> {
  const journal = journalPath(stateDir, 'installing');
  if (header.id === undefined) return remove(journal);
  const kept = historyPath(stateDir, header.id);
  if (!header.purges) return rename(journal, kept);

  function* purged(): Generator<JournalHeader | JournalEntry> {
    yield header;
    for (const entry of readEntries(journal)) {
      if (!entry.bookkeeping) yield entry.purge ? withoutOldContent(entry) : entry;
    }
  }
  writing(kept, () => writeLines(kept, 'w', purged(), statSync(journal)));
  await flush([kept, dirname(kept)]);
  remove(journal);
}

/** Brings back the state before the pending change, however far it got. */
export async function rollBack(stateDir: string, { keysMayBeInUse = false } = {}): Promise<void> {
  const pending = pendingJournal(stateDir);
  if (!pending) return;
  let journal = pending.path;
  if (pending.phase === 'staging' && isPartlyWritten(journal))
    return dropJournal(stateDir, journal);
  const header = readHeader(journal);
  refuseAbsentFolders(stateDir, header, pending.phase, journalFiles(stateDir, journal));
  if (pending.phase === 'installing') {
    if (keysMayBeInUse) await keepNewKeys(stateDir, journal);
    rename(journal, (journal = journalPath(stateDir, 'reverting')));
    await flush([stateDir]);
  }

  const staged = new Set<string>();
  for (const [{ before, folders = 0 }, path] of journalFiles(stateDir, journal)) {
    // A deleted file is staged when it is restored, with as many folders as have gone.
    for (let level = before ? 0 : folders; level <= folders; level++)
      staged.add(ancestor(path, level));
  }
  await discard(staged, header.token);
  await truncateRecord(stateDir, header.recordSize);
  if (pending.phase !== 'staging') await restore(stateDir, journal, header);
  removeEmptyFolders(join(stateDir, HISTORY_FOLDER), 1);
  dropJournal(stateDir, journal);
}

/**
 * A journal is flushed before anything is staged, so a partly written one means that nothing
 * changed.
 */
function isPartlyWritten(journal: string): boolean {
  try {
    readHeader(journal);
    for (const entry of readEntries(journal)) void entry;
    return false;
  } catch (error) {
    if (error instanceof PkiError && error.code === 'STATE_DAMAGED') return true;
    throw error;
  }
}

async function restore(
  stateDir: string,
  journal: string,
  { id, token }: JournalHeader,
): Promise<void> {
  if (id !== undefined) remove(historyPath(stateDir, id));
  const writes: StoreWrite[] = [];
  for (const [entry, path] of journalFiles(stateDir, journal)) {
    const now = digestFile(path);
    // A new file that is gone already may have left its folders.
    if (now === entry.after || (now === undefined && !entry.before)) {
      writes.push(inverseWrite(entry, path));
    }
  }
  await putBack(writes, token);
}

async function keepNewKeys(stateDir: string, journal: string): Promise<void> {
  const keys: KeyFileContent[] = [];
  const changedPaths = new Set<string>();
  for (const [entry, path] of journalFiles(stateDir, journal)) {
    changedPaths.add(path);
    const status = entry.precious && digestFile(path) === entry.after && lstatIfPresent(path);
    if (status) keys.push({ path, content: readFileOrLink(path, status) });
  }
  await keepKeys(stateDir, findLastCopies(stateDir, keys, changedPaths), journal);
}

/** Drops events that never took effect. */
async function truncateRecord(stateDir: string, size: number): Promise<void> {
  const path = recordPath(stateDir);
  if (size === 0) return remove(path);
  if (recordSize(stateDir) <= size) return;
  await unshareRecord(stateDir);
  assertLockHeld();
  writing(path, () => truncateSync(path, size));
  await flush([path]);
}

function* journalFiles(stateDir: string, journal: string): Generator<[JournalEntry, string]> {
  const locate = entryLocator(stateDir, readHeader(journal));
  for (const entry of readEntries(journal)) {
    const path = locate(entry);
    if (path !== undefined) yield [entry, path];
  }
}

function editedSinceError(path: string, { command }: JournalHeader): PkiError {
  const message = `${path}: edited since pki ${command} was interrupted, which has yet to replace it`;
  return new PkiError('CHANGED_MEANWHILE', message, {
    hint: 'move the file aside, run the command again, then repeat your edit',
  });
}
