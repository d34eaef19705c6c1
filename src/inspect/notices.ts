import { dirname } from 'node:path';
import { findUnfinishedChange } from '../store/unfinished.ts';
import type { Inventory, Problem } from '../inventory/model.ts';

/** A file that could not be read, in part or at all, or a reference to one that is not there. */
export interface FileProblem {
  kind: 'unreadable' | 'damaged' | 'dangling';
  /** The file at fault; for a dangling reference, the one that makes it. */
  path: string;
  /** Names the path too. */
  message: string;
  hint?: string;
}

/** A change that is under way or was interrupted, so that the files may be half old and half new. */
export interface UnfinishedChange {
  folder: string;
  command: string;
}

export const plainProblem = ({ kind, path, message, hint }: Problem): FileProblem => ({
  kind,
  path,
  message,
  hint,
});

export function unfinishedChanges({ stateDirs }: Inventory): UnfinishedChange[] {
  return stateDirs.flatMap((stateDir) => {
    const change = findUnfinishedChange(stateDir);
    return change ? { folder: dirname(stateDir), command: change.command } : [];
  });
}
