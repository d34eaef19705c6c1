import { readFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { type CommandName, pkiCommand, LOCATION_KEYS } from '../support/command-line.ts';
import { PkiError } from '../support/errors.ts';
import { abridge } from '../support/text.ts';
import { suggest } from '../support/wording.ts';
import { isEncryptedKey } from '../x509/keys.ts';
import type { Commit, StoreWrite } from './changes.ts';
import { readFileOrLink, digestFile, lstatIfPresent } from './disk.ts';
import type { HistoryScope } from './find.ts';
import { type PastChange, readHistory, touches } from './history.ts';
import { inverseWrite } from './journal.ts';
import { findLastCopies } from './kept-keys.ts';
import { readLines } from './json-lines.ts';
import { readRecordUpTo, type RecordEvent, recordPath, type StampedEvent } from './record.ts';
import { realPath } from './targets.ts';
import type { JournalHeader } from './unfinished.ts';

/** The latest change that has not been undone, and the commit that undoes it. */
export function planUndo({ stateDir, scope }: HistoryScope): { past: PastChange; undo: Commit } {
  const past = latestUndoable(stateDir, scope);
  const { header } = past;
  const files = past.files().map(({ entry, path }) => {
    if (path !== undefined) return { entry, path };
    throw undoRefusedError(
      header,
      `it changed ${entry.path}, which belongs to the folder's original`,
      {
        hint: `undo it in ${header.root}`,
      },
    );
  });

  // If a folder has become a link, the path leads to another file, even if the content is equal.
  const folders = new Set(files.map(({ path }) => dirname(path)));
  const edited = [
    ...[...folders].filter((folder) => realPath(folder) !== folder),
    ...files.filter(({ entry, path }) => digestFile(path) !== entry.after).map(({ path }) => path),
  ];
  if (edited.length > 0) {
    throw undoRefusedError(header, `changed since: ${shortNames(stateDir, edited)}`, {
      hint: 'undoing would lose those edits; take them back first, or make a new change instead',
    });
  }

  const writes = files.map(({ entry, path }): StoreWrite => {
    const status = lstatIfPresent(path);
    return { ...inverseWrite(entry, path), expected: status ? readFileOrLink(path, status) : null };
  });
  refuseEncryptingKeys(header, writes);
  refuseLosingKeys(stateDir, header, writes);
  const undo = {
    command: 'undo',
    summary: `took back change ${header.id} (${header.command})`,
    files: writes,
    events: reversingEvents(stateDir, header),
    undoes: header.id,
  };
  return { past, undo };
}

function latestUndoable(stateDir: string, scope: string | undefined): PastChange {
  const notUndone = readHistory(stateDir).filter(
    ({ header, undoneBy }) => header.undoes === undefined && undoneBy === undefined,
  );
  const index = notUndone.findIndex((change) => touches(change, scope));
  const past = notUndone[index];
  if (!past) {
    throw new PkiError('UNDO_REFUSED', `${scope ?? dirname(stateDir)}: no change is left to undo`);
  }
  const finalChange = notUndone
    .slice(0, index + 1)
    .findLast(({ header }) => !header.undoable)?.header;
  if (!finalChange) return past;
  const cause =
    finalChange === past.header
      ? 'it'
      : `change ${finalChange.id} (${finalChange.command}) after it`;
  throw undoRefusedError(past.header, `${cause} is final`, { hint: undoAlternative(finalChange) });
}

/**
 * Adds the current location to the hint's last command. It is stored without one, since a folder
 * may be moved.
 */
function undoAlternative({ undoHint }: JournalHeader): string | undefined {
  for (const name of Object.keys(LOCATION_KEYS) as CommandName[]) {
    const stored = pkiCommand({}, name);
    if (undoHint?.endsWith(stored)) return undoHint.slice(0, -stored.length) + suggest(name);
  }
  return undoHint;
}

/** Only `ca encrypt` checks that the passphrase is known, and erases plain keys from the history. */
function refuseEncryptingKeys(header: JournalHeader, writes: StoreWrite[]): void {
  const isEncrypted = (content: string | Uint8Array): boolean =>
    isEncryptedKey(Buffer.from(content).toString());
  const encrypts = writes.some(
    ({ precious, content, expected }) =>
      precious && content && expected && isEncrypted(content) && !isEncrypted(expected),
  );
  if (!encrypts) return;
  throw undoRefusedError(header, 'the plain keys would stay in the history', {
    hint: `to encrypt them again: ${suggest('ca encrypt')}`,
  });
}

function refuseLosingKeys(stateDir: string, header: JournalHeader, writes: StoreWrite[]): void {
  const restored = writes.filter(({ precious, content }) => precious && content !== null);
  const keys = writes
    .filter(({ precious, path }) => precious && lstatIfPresent(path)?.isFile())
    .map(({ path }) => ({ path, content: readFileSync(path) }))
    .filter((key) => !restored.some(({ content }) => key.content.equals(Buffer.from(content!))));
  const last = findLastCopies(stateDir, keys, new Set(writes.map(({ path }) => path)));
  if (last.length === 0) return;
  const names = shortNames(
    stateDir,
    last.map(({ path }) => path),
  );
  throw undoRefusedError(header, `that would delete the last copy of a key: ${names}`, {
    hint:
      undoAlternative(header) ?? 'what it signed or encrypted needs it: make a new change instead',
  });
}

/** The record only grows: these events return each certificate to its state before the change. */
function reversingEvents(stateDir: string, header: JournalHeader): RecordEvent[] {
  if (header.events === 0) return [];
  const events = new Map<string, StampedEvent>();
  const issued = new Set<string>();
  let read = 0;
  for (const event of readLines<StampedEvent>(recordPath(stateDir), header.recordSize)) {
    events.set(event.sha256, event);
    if (event.event === 'issued') issued.add(event.sha256);
    if (++read === header.events) break;
  }
  const before = readRecordUpTo(stateDir, header.recordSize);
  // An undone renewal may be installed somewhere, and its holder has not lost access. So it counts
  // as superseded, not removed.
  const renewed = [...events.values()].some(({ event }) => event === 'superseded');
  const withdrawn = renewed ? 'superseded' : 'removed';
  return [...events.values()].flatMap(({ event, sha256, serial }): RecordEvent[] => {
    // A certificate that the change both issued and retired was never in a file.
    if (issued.has(sha256) && event !== 'issued' && !before.has(sha256)) return [];
    const state = before.get(sha256)?.state ?? (event === 'issued' ? withdrawn : 'current');
    if (state === 'revoked') return [];
    return [{ event: state === 'current' ? 'reinstated' : state, sha256, serial }];
  });
}

function shortNames(stateDir: string, paths: string[]): string {
  return abridge(paths.map((path) => relative(dirname(stateDir), path)));
}

function undoRefusedError(
  { id, command }: JournalHeader,
  cause: string,
  options: { hint?: string },
): PkiError {
  return new PkiError('UNDO_REFUSED', `cannot undo change ${id} (${command}): ${cause}`, options);
}
