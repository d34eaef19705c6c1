import { existsSync } from 'node:fs';
import { journalPath, type Phase, PHASES } from './layout.ts';
import { readLines } from './json-lines.ts';

/** The first line of a journal, and so of a change in the history. */
export interface JournalHeader {
  format: number;
  /** Its number in the history; absent if it only adds to the issuance record. */
  id?: number;
  /** Part of each temporary name. */
  token: string;
  time: string;
  command: string;
  summary: string;
  /** The path of the folder that held the state. A different path today shows a move or a copy. */
  root: string;
  /** The size of the issuance record before, and the number of events added. */
  recordSize: number;
  events: number;
  undoable: boolean;
  undoHint?: string;
  undoes?: number;
  purges?: boolean;
}

export interface PendingJournal {
  path: string;
  phase: Phase;
  /** Absent if the journal was cut short in its first line. */
  header: JournalHeader | undefined;
}

export function pendingJournal(stateDir: string): PendingJournal | undefined {
  const phase = PHASES.find((name) => existsSync(journalPath(stateDir, name)));
  if (!phase) return undefined;
  const path = journalPath(stateDir, phase);
  try {
    const [header] = readLines<JournalHeader>(path);
    return { path, phase, header };
  } catch {
    // Recovery reads it again, and reports what is wrong with it.
    return { path, phase, header: undefined };
  }
}

/** The change that is under way or was interrupted. Read-only commands warn about it. */
export function findUnfinishedChange(stateDir: string): { command: string } | undefined {
  const journal = pendingJournal(stateDir);
  return journal && { command: journal.header?.command ?? 'unknown' };
}
