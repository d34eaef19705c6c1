import { statSync } from 'node:fs';
import type { ChangeSet } from '../store/changes.ts';
import { readHistory } from '../store/history.ts';
import { transact } from '../store/store.ts';
import { planUndo } from '../store/undo.ts';
import type { Progress } from '../support/progress.ts';
import { type ChangeReport, describeChange } from '../inspect/past-changes.ts';
import { type HistoryOptions, locateHistory } from '../transaction/locate-history.ts';
import type { Abortable } from '../support/abort.ts';
import type { Rollout } from '../rollout/model.ts';
import { undoRollout } from '../rollout/undo.ts';
import { dirname, join } from 'node:path';
import { lstatIfPresent } from '../store/disk.ts';
import { irreplaceablePaths, refuseHarmToKeptFiles } from '../transaction/kept-files.ts';
import { HISTORY_FOLDER } from '../store/layout.ts';
import { refuseLinkOutOfCopy } from '../transaction/reach.ts';

export interface UndoOptions extends HistoryOptions, Abortable {
  dryRun?: boolean;
  onProgress?: Progress;
}

export interface UndoReport {
  stateDir: string;
  dryRun: boolean;
  /** The change that was taken back, with its files as it had changed them. */
  undone: ChangeReport | undefined;
  /**
   * Set instead of `undone` if the last change was interrupted and is now discarded: its command.
   */
  discarded: string | undefined;
  rollout: Rollout;
}

const NO_CHANGES: ChangeSet = { command: 'undo', summary: '', files: [] };

/**
 * Takes back the last change to a folder or a file; called again, the one before.
 *
 * @throws `UNDO_REFUSED` if one of its files has changed since, if it is final, or if undoing it
 * would delete the last copy of a CA, signing or encryption key.
 */
export async function undo(options: UndoOptions = {}): Promise<UndoReport> {
  const location = locateHistory(options);
  const { stateDir } = location;
  refuseLinkOutOfCopy(join(stateDir, HISTORY_FOLDER), 'for a rehearsal, copy with cp -aL');
  const { path } = options;
  const kubeconfigs = path && statSync(path, { throwIfNoEntry: false })?.isFile() ? [path] : [];
  const emptyReport = {
    stateDir,
    dryRun: options.dryRun ?? false,
    undone: undefined,
    discarded: undefined,
    rollout: [],
  };
  const reportUndone = (undone: ChangeReport): UndoReport => ({
    ...emptyReport,
    undone,
    rollout: undoRollout(undone.command),
  });
  return transact<UndoReport>(stateDir, { ...options, kubeconfigs }, async (recovery) => {
    // Whoever runs undo after a crash means the change that crashed, not the one before it.
    if (recovery?.outcome === 'discarded' && recovery.command !== 'undo') {
      return { changes: NO_CHANGES, result: { ...emptyReport, discarded: recovery.command } };
    }
    if (recovery?.outcome === 'completed' && recovery.command === 'undo') {
      const [last, ...earlier] = readHistory(stateDir);
      const past = earlier.find(({ header }) => header.id === last?.header.undoes);
      return {
        changes: NO_CHANGES,
        result: past ? reportUndone(describeChange(past)) : emptyReport,
      };
    }
    const { past, undo: changes } = planUndo(location);
    // A key may have become a link to a copy that the change made.
    refuseHarmToKeptFiles(
      changes.files.filter(({ content }) => content === null),
      irreplaceablePaths(dirname(stateDir)).filter((key) => lstatIfPresent(key)?.isSymbolicLink()),
    );
    return { changes, result: reportUndone(describeChange(past)) };
  });
}
