import { existsSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import type { FileAttributes, StoreWrite } from './changes.ts';
import { digest } from './disk.ts';
import {
  checkVersion,
  stateDamagedError,
  isStateFolder,
  listFolder,
  STATE_FOLDER,
} from './layout.ts';
import { readLines } from './json-lines.ts';
import { ancestor } from './staging.ts';
import type { JournalHeader } from './unfinished.ts';
import { realPath } from './targets.ts';

/** One file of a change: a line of the journal. */
export interface JournalEntry {
  /** Free of symbolic links, and relative to the folder that holds the state. */
  path: string;
  /** Absent for a new file. `content`, in base64, is absent once purged. */
  before?: FileAttributes & { content?: string; link?: boolean };
  /** The SHA-256 of the new content; absent for a deletion. */
  after?: string;
  /** The levels of folders made for a new file, or removable with a deleted one. */
  folders?: number;
  /** For a new or deleted file: its folder holds others, which stay. */
  neighbours?: boolean;
  precious?: boolean;
  bookkeeping?: boolean;
  /** Its old content must not reach the history. */
  purge?: boolean;
}

export function readHeader(path: string): JournalHeader {
  const [header] = readLines<JournalHeader>(path);
  checkVersion(Number(header?.format), path);
  return header!;
}

export function* readEntries(path: string): Generator<JournalEntry, void> {
  let first = true;
  for (const entry of readLines<JournalEntry>(path)) {
    if (first) first = false;
    else if (typeof entry.path === 'string') yield entry;
    else throw stateDamagedError(path, 'an entry has no path');
  }
}

export function oldContent({ before }: JournalEntry): Buffer | undefined {
  return before?.content === undefined ? undefined : Buffer.from(before.content, 'base64');
}

export function oldDigest(entry: JournalEntry): string | undefined {
  const content = oldContent(entry);
  return content && digest(content);
}

/** The write that puts back what was at `path` before `entry`. */
export function inverseWrite(entry: JournalEntry, path: string): StoreWrite {
  const { before, folders, precious } = entry;
  if (!before) return { path, content: null, folders, precious };
  const content = oldContent(entry);
  if (!content) throw stateDamagedError(path, 'the history does not hold its old content');
  return { path, content, attributes: before, link: before.link, precious };
}

/** Whether the change was made in another folder that is still there, even without its state. */
export function wasCopied(stateDir: string, { root }: JournalHeader): boolean {
  const [here, name] = [dirname(stateDir), basename(stateDir)];
  if (root === here || !existsSync(root) || realPath(root) === here) return false;
  // A state folder of another name was put apart from its files, so its parent says nothing.
  return name.startsWith(STATE_FOLDER)
    ? listFolder(root).length > 0
    : isStateFolder(join(root, name));
}

/**
 * Finds an entry's file, even if the folder has been moved or copied since. A file outside the
 * folder may have been moved or copied with it. If not, a moved folder still uses the file at its
 * old path. A copied folder gets `undefined`, because the file belongs to the original.
 */
export function entryLocator(
  stateDir: string,
  header: JournalHeader,
): (entry: JournalEntry) => string | undefined {
  const root = dirname(stateDir);
  const copied = wasCopied(stateDir, header);
  return (entry) => {
    const here = join(root, entry.path);
    if (root === header.root || !entry.path.startsWith(`..${sep}`)) return here;
    const original = join(header.root, entry.path);
    const hasFolder = (path: string): boolean =>
      existsSync(ancestor(path, 1 + (entry.folders ?? 0)));
    if (copied) return here !== original && hasFolder(here) ? here : undefined;
    return [original, here].find(existsSync) ?? (hasFolder(original) ? original : here);
  };
}
