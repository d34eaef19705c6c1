import { dirname, join } from 'node:path';
import { findHistory, type HistoryScope } from '../store/find.ts';
import { type PastChange, readHistory, touches } from '../store/history.ts';
import { checkFormat, isStateFolder } from '../store/layout.ts';
import { realStateDir } from '../store/store.ts';
import { realPath } from '../store/targets.ts';
import { unfinishedChange } from '../store/unfinished.ts';
import { PkiError } from '../support/errors.ts';
import { pathsOrDefault } from '../transaction/paths.ts';

export interface HistoryOptions {
  /** A folder or a file, such as a kubeconfig. By default, the cluster folder. */
  path?: string;
  /** The cluster folder. */
  dir?: string;
  /** Where the history is, if it was put elsewhere. */
  stateDir?: string;
}

export interface ChangedFile {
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
  /** The `id` of the change that took it back. */
  undoneBy: number | undefined;
  files: ChangedFile[];
}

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
  const lastFinal = all.find(({ header }) => !header.undoable)?.header.id ?? 0;
  const changes = all
    .filter((change) => touches(change, scope))
    .map((change) => describeChange(change, lastFinal));
  return { stateDir, changes, unfinished: unfinishedChange(stateDir) };
}

export function locateHistory({ path, dir, stateDir }: HistoryOptions): HistoryScope {
  const named = (): string => pathsOrDefault({ paths: path === undefined ? [] : [path], dir })[0]!;
  const found =
    stateDir === undefined ? findHistory(named()) : given(stateDir, (path ?? dir) && named());
  checkFormat(found.stateDir);
  return found;
}

function given(stateDir: string, path: string | undefined): HistoryScope {
  if (!isStateFolder(stateDir)) throw new PkiError('NOT_FOUND', `${stateDir}: holds no history`);
  const real = realStateDir(stateDir);
  const scope = path === undefined ? undefined : realPath(path);
  return { stateDir: real, scope: scope === dirname(real) ? undefined : scope };
}

export function describeChange(change: PastChange, lastFinal: number = 0): ChangeReport {
  const { id = 0, time, command, summary, undoes, root } = change.header;
  const { undoneBy } = change;
  const files = change.files().map(({ entry, path }): ChangedFile => {
    const action = entry.after === undefined ? 'deleted' : entry.before ? 'replaced' : 'created';
    return { path: path ?? join(root, entry.path), action };
  });
  const undoable = id > lastFinal && undoes === undefined && undoneBy === undefined;
  return { id, time, command, summary, undoable, undoneBy, files };
}
