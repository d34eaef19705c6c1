import { join } from 'node:path';
import type { PastChange } from '../store/history.ts';

export interface PastFileChange {
  /** Absolute. */
  path: string;
  action: 'created' | 'replaced' | 'deleted';
}

export interface ChangeReport {
  id: number;
  /** ISO 8601. */
  time: string;
  command: string;
  summary: string;
  /** False for an undo, and for a change that is final or came before one that is. */
  undoable: boolean;
  /** The `id` of the change that undid it. */
  undoneBy: number | undefined;
  files: PastFileChange[];
}

export function describeChange(change: PastChange, lastFinal: number = 0): ChangeReport {
  const { id = 0, time, command, summary, undoes, root } = change.header;
  const { undoneBy } = change;
  const files = change.files().map(({ entry, path }): PastFileChange => {
    const action = entry.after === undefined ? 'deleted' : entry.before ? 'replaced' : 'created';
    return { path: path ?? join(root, entry.path), action };
  });
  const undoable = id > lastFinal && undoes === undefined && undoneBy === undefined;
  return { id, time, command, summary, undoable, undoneBy, files };
}
