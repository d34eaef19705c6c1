import type { RecordEvent } from './record.ts';

export interface FileChange {
  /** Absolute. A symbolic link is written through, but deleting one deletes the link alone. */
  path: string;
  /** `null` deletes the file, and then the folders that this leaves empty. */
  content: string | Uint8Array | null;
  /** The mode of a new file; 0o600 by default. An existing file keeps its mode and owner. */
  mode?: number;
  /** Holds or held a CA, signing or encryption key, whose last copy undo and pruning must keep. */
  precious?: boolean;
  /**
   * What the plan read here, or `null` for no file. Other content on disk gives
   * `CHANGED_MEANWHILE`.
   */
  expected?: string | Uint8Array | null;
  /** Drafted by a preview, so it may hold what nobody signed. The store never writes it. */
  preview?: boolean;
}

/** What one command changes: all of it happens, or none. */
export interface ChangeSet {
  /** Such as `apply`. */
  command: string;
  summary: string;
  files: FileChange[];
  events?: RecordEvent[];
  /** If false, neither this change nor any before it can be undone. */
  undoable?: boolean;
  /** What to do instead of undoing it. */
  undoHint?: string;
  /** Picks former file contents to erase from the history. Such a change cannot be undone. */
  purge?: (content: Buffer) => boolean;
}

export interface FileAttributes {
  mode: number;
  uid: number;
  gid: number;
}

/** A file change with the extra details that the store needs to restore a file exactly. */
export interface StoreWrite extends FileChange {
  /** The mode and owner with which to restore a deleted file. */
  attributes?: FileAttributes;
  /** Makes a symbolic link, to `content`. */
  link?: boolean;
  /** How many levels of folders a deletion may remove. */
  folders?: number;
  /** One of the store's own files, which history and undo pass over. */
  bookkeeping?: boolean;
}

export interface Commit extends ChangeSet {
  files: StoreWrite[];
  /** The number of the change that this one takes back. */
  undoes?: number;
}
