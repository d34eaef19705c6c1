import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { PkiError, errorReason } from '../support/errors.ts';
import type { Progress } from '../support/progress.ts';
import { neighbourTest } from './absent-folders.ts';
import type { Commit, FileAttributes } from './changes.ts';
import { readFileOrLink, digest, flush, makeFolders, rename, writing } from './disk.ts';
import { assertLockHeld } from './held-lock.ts';
import { changeIds, prune, purgeWrites } from './history.ts';
import type { JournalEntry } from './journal.ts';
import { FORMAT_FILE, FORMAT_VERSION, HISTORY_FOLDER, journalPath } from './layout.ts';
import { dropJournal, hideStateFromGit, initialStateFiles } from './initial-files.ts';
import { writeLines } from './json-lines.ts';
import type { Lock } from './lock.ts';
import { type Owner, ownerForNewFiles } from './owner.ts';
import { recordPath, recordSize, type StampedEvent, unshareRecord } from './record.ts';
import { rollBack, closeJournal } from './recover.ts';
import { gainsSecret } from './secrets.ts';
import { ignoredNodesFolder } from './staged-paths.ts';
import { ancestor, checkUntouched, install, planMoves, stage } from './staging.ts';
import { changedMeanwhileError, findTargets, sameContent, type Target } from './targets.ts';
import type { JournalHeader } from './unfinished.ts';
import { checkpoint, ignoreAbortFromNowOn } from '../support/abort.ts';

const WORLD_ACCESS = 0o007;
const WORLD_READ = 0o004;

/**
 * Journals the old contents, stages the new ones, and renames them into place. Renaming the
 * journal from `staging` to `installing` is the moment at which the change takes effect.
 */
export async function commit(
  stateDir: string,
  changes: Commit,
  lock: Lock,
  onProgress: Progress | undefined,
): Promise<void> {
  const { files, events = [], purge } = changes;
  refuseUnsigned(changes);
  if (files.length === 0 && events.length === 0 && !purge) return;
  await checkpoint();
  const isFirstChange = !existsSync(join(stateDir, FORMAT_FILE));
  const initialFiles = isFirstChange ? initialStateFiles(stateDir) : [];
  const candidates = findTargets([
    ...initialFiles,
    ...files,
    ...(purge ? purgeWrites(stateDir, purge) : []),
  ]);
  const header = buildHeader(stateDir, changes);
  const journal = journalPath(stateDir, 'staging');
  const names = { token: header.token, ignoredFolder: ignoredNodesFolder(header.root) };

  await checkpoint();
  try {
    writing(journal, () => writeLines(journal, 'wx', [], journalOwner(stateDir, candidates)));
    hideStateFromGit(stateDir);
    const targets = writeJournal(journal, header, candidates, changes, lock);
    const changesNothing =
      events.length === 0 && targets.every(({ write }) => initialFiles.includes(write));
    if (changesNothing) return dropJournal(stateDir, journal);
    // On the first change, the folders above the state folder may be new too.
    const parents = isFirstChange ? [1, 2, 3].map((levels) => ancestor(stateDir, levels)) : [];
    await flush([journal, stateDir]);
    await flush(parents).catch(() => {});

    if (header.id !== undefined) {
      const folder = join(stateDir, HISTORY_FOLDER);
      writing(folder, () => makeFolders(folder));
    }
    if (events.length > 0) await unshareRecord(stateDir);
    await stage(targets, {
      ...names,
      inherit: closeToWorldForNewSecret,
      staysWithRoot: keyAmongRootFilesTest(targets),
      alsoFlush: [stateDir, ...appendEvents(stateDir, changes, header.time)],
      onProgress(...progress) {
        lock.heartbeat();
        onProgress?.(...progress);
      },
    });
    await checkpoint();
    checkUntouched(targets);

    ignoreAbortFromNowOn();
    rename(journal, journalPath(stateDir, 'installing'));
    await flush([stateDir]);
    await install(planMoves(targets, names));
    await closeJournal(stateDir, header);
  } catch (error) {
    ignoreAbortFromNowOn();
    // If another run took the lock, it has recovered our journal and may have begun its own.
    assertLockHeld();
    await rollBack(stateDir).catch((cause: unknown) => {
      throw new PkiError('WRITE_FAILED', `${errorReason(error)}; the change is unfinished`, {
        hint: 'remove the cause; the next command that writes then restores a whole state',
        cause,
      });
    });
    throw error;
  }
  // The change is made, so a failure to prune is no error. The next change tries again.
  await prune(stateDir).catch(() => {});
}

/** A file keeps its mode, except that a new secret is never put where every user can read it. */
function closeToWorldForNewSecret(
  { path, status, write }: Target,
  old: FileAttributes,
): FileAttributes {
  const { mode, uid, gid } = old;
  if (!(mode & WORLD_ACCESS)) return old;
  const before = status && writing(path, () => readFileSync(path));
  return gainsSecret(before, Buffer.from(write.content!))
    ? { mode: mode & ~WORLD_ACCESS, uid, gid }
    : old;
}

/** The journal stays root's if it would show the folder's owner a file that they may not read. */
function journalOwner(stateDir: string, targets: Target[]): Owner | undefined {
  const owner = ownerForNewFiles(stateDir);
  const mayRead = ({ status }: Target): boolean =>
    !status || status.uid === owner?.uid || (status.mode & WORLD_READ) !== 0;
  return owner && targets.every(mayRead) ? owner : undefined;
}

/** A service may own a folder in which root keeps a CA. It must not get that CA's next key. */
function keyAmongRootFilesTest(targets: Target[]): (target: Target) => boolean {
  const folders = new Set(
    targets.filter(({ status }) => status?.uid === 0).map(({ path }) => dirname(path)),
  );
  return ({ path, write }) => !!write.precious && folders.has(dirname(path));
}

/** A preview marks its files, and gives a certificate that nobody signed no fingerprint. */
function refuseUnsigned({ files, events = [] }: Commit): void {
  if (files.some(({ preview }) => preview) || events.some(({ sha256 }) => sha256 === ''))
    throw new Error('a preview must never be stored');
}

function buildHeader(stateDir: string, changes: Commit): JournalHeader {
  const { command, summary, files, events = [], undoHint, undoes, purge } = changes;
  const revokes = events.some(({ event }) => event === 'revoked');
  const undoable = changes.undoable !== false && !purge && !revokes;
  return {
    format: FORMAT_VERSION,
    id: files.length > 0 || !undoable ? (changeIds(stateDir)[0] ?? 0) + 1 : undefined,
    token: randomBytes(4).toString('hex'),
    time: new Date().toISOString(),
    command,
    summary,
    root: dirname(stateDir),
    recordSize: recordSize(stateDir),
    events: events.length,
    undoable,
    undoHint,
    undoes,
    purges: purge && true,
  };
}

/** Returns the targets that really change. Old contents pass through memory one at a time. */
function writeJournal(
  journal: string,
  header: JournalHeader,
  candidates: Target[],
  { purge }: Commit,
  lock: Lock,
): Target[] {
  const targets: Target[] = [];
  const hasNeighbours = neighbourTest(candidates);
  function* lines(): Generator<JournalHeader | JournalEntry> {
    yield header;
    for (const target of candidates) {
      lock.heartbeat();
      const { path, write, status } = target;
      const old = status ? writing(path, () => readFileOrLink(path, status)) : null;
      const link = status?.isSymbolicLink() || undefined;
      if (write.expected !== undefined && !link && !sameContent(write.expected, old)) {
        throw changedMeanwhileError(write.path);
      }
      if (sameContent(write.content, old)) continue;

      const name = relativeTo(header.root, path);
      const deleted = write.content === null;
      const folders = deleted
        ? (write.folders ?? removableFolderLevels(name))
        : target.missingFolders;
      targets.push(deleted ? { ...target, write: { ...write, folders } } : target);
      yield {
        path: name,
        before: status && {
          content: old!.toString('base64'),
          mode: status.mode & 0o7777,
          uid: status.uid,
          gid: status.gid,
          link,
        },
        after: write.content === null ? undefined : digest(write.content),
        folders: folders || undefined,
        neighbours: ((deleted || !status) && hasNeighbours(target)) || undefined,
        precious: write.precious || undefined,
        bookkeeping: write.bookkeeping,
        purge: (old && purge?.(old)) || undefined,
      };
    }
  }
  writing(journal, () => writeLines(journal, 'a', lines(), undefined));
  return targets;
}

/** Returns the paths to flush. */
function appendEvents(stateDir: string, { events = [] }: Commit, time: string): string[] {
  if (events.length === 0) return [];
  function* stamped(): Generator<StampedEvent> {
    for (const event of events) yield { time, ...event };
  }
  const path = recordPath(stateDir);
  writing(path, () => writeLines(path, 'a', stamped(), ownerForNewFiles(stateDir)));
  return [path];
}

/** Avoids `relative` where it can, because that call takes a tenth of a large commit's time. */
function relativeTo(root: string, path: string): string {
  return path.startsWith(root + sep) ? path.slice(root.length + 1) : relative(root, path);
}

/** Only folders inside the one that holds the state may be removed. */
function removableFolderLevels(name: string): number {
  return name.startsWith(`..${sep}`) ? 0 : name.split(sep).length - 1;
}
