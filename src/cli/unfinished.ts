import { join } from 'node:path';
import { clusterDir } from '../cluster/directory.ts';
import { STATE_FOLDER } from '../store/layout.ts';
import { findUnfinishedChange } from '../store/unfinished.ts';
import type { Terminal } from './terminal.ts';
import { showNotices } from './views/notices.ts';

/** Warns of an unfinished change, for commands that only read and so cannot complete it. */
export function warnIfUnfinished(dir: string | undefined, terminal: Terminal): void {
  const folder = clusterDir(dir);
  const change = findUnfinishedChange(join(folder, STATE_FOLDER));
  showNotices({ problems: [], unfinished: change ? [{ folder, ...change }] : [] }, terminal);
}
