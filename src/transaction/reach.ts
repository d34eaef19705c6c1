import { dirname, join, resolve } from 'node:path';
import type { DraftedWrite } from '../cluster/draft.ts';
import { isClusterFolder, isWithin } from '../inventory/scan/path-resolver.ts';
import type { ChangeSet, FileChange } from '../store/changes.ts';
import { changeIds } from '../store/history.ts';
import { readHeader, wasCopied } from '../store/journal.ts';
import { HISTORY_FOLDER, historyPath, RECORD_FILE, STATE_FOLDER } from '../store/layout.ts';
import { realStateDir } from '../store/store.ts';
import { pathResolver, realPath } from '../store/targets.ts';
import { unique } from '../support/collections.ts';
import { pathArgument } from '../support/command-line.ts';
import { PkiError } from '../support/errors.ts';
import { memoized } from '../support/memoized.ts';
import { abridge, shellQuote } from '../support/text.ts';
import { option } from '../support/wording.ts';
import { ancestorFolders } from '../store/find.ts';

// A copy keeps the links and absolute paths of its original. So each write is judged by where it
// really lands, and a change that would leave what was named is refused whole.

export interface ReachOptions {
  /** Folders outside what was named, where links and paths in files may lead the change. */
  alsoWrite?: readonly string[];
}

/** Where a change may write. */
export interface Reach {
  /** Files, and folders with all that is below them. */
  paths: readonly string[];
  /** Folders without their subfolders. */
  flatFolders?: readonly string[];
  /** A cluster folder. Its links are followed too, unless it may be a copy. */
  clusterDir?: string;
}

/** Any write, with the further facts that a drafted one has. */
export type PlannedWrite = FileChange & Partial<Pick<DraftedWrite, 'absolutePath' | 'inPlace'>>;

const MAX_SUGGESTED_FOLDERS = 3;

/** Returns a test for whether a path that is free of links lies in `reach`. */
export function reachMatcher(
  { paths, flatFolders = [], clusterDir }: Reach,
  { alsoWrite = [] }: ReachOptions,
): (real: string) => boolean {
  const whole = [...paths, ...alsoWrite, clusterDir ?? []].flat().map((path) => realPath(path));
  const flat = new Set(flatFolders.map((folder) => realPath(folder)));
  return (real) => flat.has(dirname(real)) || whole.some((path) => isWithin(real, path));
}

/** Throws `OUT_OF_REACH` if `changes` would write, or keep their history, outside `reach`. */
export function refuseOutOfReach(
  { command, files, events = [] }: ChangeSet,
  reach: Reach,
  options: ReachOptions,
): void {
  if (files.length === 0 && events.length === 0) return;
  const cluster = reach.clusterDir === undefined ? undefined : { dir: resolve(reach.clusterDir) };
  const writes: PlannedWrite[] = cluster
    ? [
        ...files,
        ...[RECORD_FILE, HISTORY_FOLDER].map((name) => ({
          path: join(cluster.dir, STATE_FOLDER, name),
          content: '',
        })),
      ]
    : files;
  const isInReach = reachMatcher(reach, options);
  const find = pathResolver();
  const outside = writes.flatMap(({ path, absolutePath = resolve(path), content }) => {
    const target = find(path, content !== null);
    if (isInReach(target.path)) return [];
    // A new cluster has no history yet, and its first files replace nothing.
    const isOwnLink =
      cluster &&
      isWithin(absolutePath, cluster.dir) &&
      ((command === 'init' && !target.status) || isOriginal(cluster));
    return isOwnLink ? [] : target.path;
  });
  if (outside.length > 0) throw outOfReachError(unique(outside));
}

/** A file that is named may be a link, unless it leads out of a copy of a cluster folder. */
export function refuseLinkOutOfCopy(path: string, hint?: string): void {
  const dir = ancestorFolders(resolve(path)).find(isClusterFolder);
  const real = realPath(path);
  if (dir === undefined || isWithin(real, realPath(dir)) || isOriginal({ dir })) return;
  throw new PkiError('OUT_OF_REACH', `${path}: a link leads out of the cluster folder`, {
    hint: hint ?? `to change the file that it leads to, name that: ${shellQuote(real)}`,
  });
}

/**
 * Whether the history shows that the cluster was made in this folder, or has been moved here. A
 * history that began later shows nothing: it may have begun in a copy.
 */
const isOriginal = memoized(({ dir }: { dir: string }): boolean => {
  const stateDir = realStateDir(join(dir, STATE_FOLDER));
  const headers = changeIds(stateDir).map((id) => readHeader(historyPath(stateDir, id)));
  const firstChanges = headers.filter(({ id }) => id === 1);
  return (
    headers.length > 0 &&
    firstChanges.every(({ command }) => command === 'init') &&
    !headers.some((header) => wasCopied(stateDir, header))
  );
});

function outOfReachError(paths: string[]): PkiError {
  const flags = coveringFolders(paths).map((folder) =>
    option('alsoWrite', shellQuote(pathArgument(folder))),
  );
  return new PkiError(
    'OUT_OF_REACH',
    `a link or a path in a file leads outside what was named, to ${abridge(paths)}; nothing was written`,
    {
      hint: `for a rehearsal, copy with cp -aL and point the copy's paths at its own files. To change the files outside too, add ${unique(flags).join(' ')}`,
    },
  );
}

/** A few folders that together hold all of `paths`. */
function coveringFolders(paths: string[]): string[] {
  const parents = unique(paths.map((path) => dirname(path)));
  const all = new Set(parents);
  const hasListedAncestor = (folder: string): boolean =>
    folder !== dirname(folder) && (all.has(dirname(folder)) || hasListedAncestor(dirname(folder)));
  const folders = parents.filter((folder) => !hasListedAncestor(folder));
  return folders.length > MAX_SUGGESTED_FOLDERS ? coveringFolders(folders) : folders;
}
