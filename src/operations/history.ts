import { readHistory, touches } from '../store/history.ts';
import { findUnfinishedChange } from '../store/unfinished.ts';
import { type ChangeReport, describeChange } from '../inspect/past-changes.ts';
import { type HistoryOptions, locateHistory } from '../transaction/locate-history.ts';

export interface HistoryReport {
  stateDir: string;
  /** Newest first. */
  changes: ChangeReport[];
  /** A change that is under way, or was interrupted. */
  unfinished: { command: string } | undefined;
}

/** Lists the changes made to a folder or a file, as far back as they are kept. */
export function history(options: HistoryOptions = {}): HistoryReport {
  const { stateDir, scope } = locateHistory(options);
  const all = readHistory(stateDir);
  const lastIrreversibleId = all.find(({ header }) => !header.undoable)?.header.id ?? 0;
  const changes = all
    .filter((change) => touches(change, scope))
    .map((change) => describeChange(change, lastIrreversibleId));
  return { stateDir, changes, unfinished: findUnfinishedChange(stateDir) };
}
