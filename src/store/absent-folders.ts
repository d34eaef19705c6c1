import { dirname, join, sep } from 'node:path';
import { getOrAdd, groupBy } from '../support/collections.ts';
import { shellLine } from '../support/command-line.ts';
import { PkiError } from '../support/errors.ts';
import { abridge } from '../support/text.ts';
import { lstatIfPresent } from './disk.ts';
import type { JournalEntry } from './journal.ts';
import { listFolder, type Phase } from './layout.ts';
import { findStaged, stagingFolder } from './staged-paths.ts';
import { ancestor } from './staging.ts';
import type { Target } from './targets.ts';
import type { JournalHeader } from './unfinished.ts';

// After a reboot, a volume may not be mounted yet. Its folder is then missing or empty, and its
// files would pass for deleted ones. Recovery must wait for it.

interface ChangedPath {
  entry: JournalEntry;
  /** The file, or the topmost folder that is made for it. */
  top: string;
}

/**
 * Returns a test of whether the folder in which a file is made or deleted also holds something that
 * the change leaves there. Such a folder can never be empty.
 */
export function neighbourTest(targets: readonly Target[]): (target: Target) => boolean {
  const mayVanish = new Set<string>();
  for (const { path, write } of targets) {
    if (write.content !== null) continue;
    for (let above = path; !mayVanish.has(above); above = dirname(above)) mayVanish.add(above);
  }
  const answers = new Map<string, boolean>();
  return ({ path, missingFolders }) => {
    const folder = ancestor(path, missingFolders + 1);
    // Hidden files come and go.
    const stays = (name: string): boolean =>
      !name.startsWith('.') && !mayVanish.has(join(folder, name));
    return getOrAdd(answers, folder, () => listFolder(folder).some(stays));
  };
}

/** Refuses to recover while a folder of the change shows no sign of what it must hold. */
export function refuseAbsentFolders(
  stateDir: string,
  { command, token }: JournalHeader,
  phase: Phase,
  files: Iterable<[JournalEntry, string]>,
): void {
  const changed = Array.from(files, ([entry, path]): ChangedPath => {
    return { entry, top: entry.before ? path : ancestor(path, entry.folders ?? 0) };
  });
  const absent = [...groupBy(changed, ({ top }) => dirname(top))]
    // The journal itself shows that these are there.
    .filter(
      ([folder]) => folder !== dirname(stateDir) && !(folder + sep).startsWith(stateDir + sep),
    )
    .filter(([folder, paths]) => isAbsent(folder, paths, phase, token))
    .map(([folder]) => folder);
  if (absent.length === 0) return;
  const giveUp = shellLine(['mkdir', '-p', ...absent.map((path) => stagingFolder(path, token))]);
  throw new PkiError(
    'STATE_DAMAGED',
    `${abridge(absent)}: the files are not there, and an interrupted change (${command}) needs them`,
    {
      hint: `mount or restore them, and run the command again; if they are lost, first: ${giveUp}`,
    },
  );
}

function isAbsent(folder: string, paths: ChangedPath[], phase: Phase, token: string): boolean {
  if (paths.some(({ top }) => lstatIfPresent(top) ?? findStaged(top, token))) return false;
  if (lstatIfPresent(stagingFolder(folder, token))) return false;
  return paths.some(({ entry: { before, after, folders = 0, neighbours } }) => {
    const isDeletion = after === undefined;
    // A replaced file is there at every moment, and a deleted one until the change takes effect.
    if (before && (!isDeletion || phase === 'staging')) return true;
    const mustHoldFiles = neighbours || (!isDeletion && phase === 'installing');
    if (mustHoldFiles) return listFolder(folder).every((name) => name === 'lost+found');
    return !lstatIfPresent(ancestor(folder, isDeletion ? folders : 0));
  });
}
