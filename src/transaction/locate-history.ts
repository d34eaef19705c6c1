import { dirname } from 'node:path';
import { findHistory, type HistoryScope } from '../store/find.ts';
import { checkFormat, isStateFolder } from '../store/layout.ts';
import { realStateDir } from '../store/store.ts';
import { realPath } from '../store/targets.ts';
import { PkiError } from '../support/errors.ts';
import { pathsOrDefault } from './paths.ts';

export interface HistoryOptions {
  /** A folder or a file, such as a kubeconfig. By default, the cluster folder. */
  path?: string;
  /** The cluster folder. */
  dir?: string;
  /** Where the history is, if it was put elsewhere. */
  stateDir?: string;
}

export function locateHistory({ path, dir, stateDir }: HistoryOptions): HistoryScope {
  const named = (): string => pathsOrDefault({ paths: path === undefined ? [] : [path], dir })[0]!;
  const found =
    stateDir === undefined
      ? findHistory(named())
      : historyInStateDir(stateDir, (path ?? dir) && named());
  checkFormat(found.stateDir);
  return found;
}

function historyInStateDir(stateDir: string, path: string | undefined): HistoryScope {
  if (!isStateFolder(stateDir)) throw new PkiError('NOT_FOUND', `${stateDir}: holds no history`);
  const real = realStateDir(stateDir);
  const scope = path === undefined ? undefined : realPath(path);
  return { stateDir: real, scope: scope === dirname(real) ? undefined : scope };
}
