import { isAbsolute, join, resolve, sep } from 'node:path';
import type { Keyring } from '../signers/keyring.ts';
import { previewKeyring } from '../signers/preview-keyring.ts';
import type { StoreWrite } from '../store/changes.ts';
import { STATE_FOLDER } from '../store/layout.ts';
import { readRecord, type RecordEntry, type RecordEvent } from '../store/record.ts';
import { sameBytes } from '../support/bytes.ts';
import { getOrAdd } from '../support/collections.ts';
import { decodeText, readIfPresent } from '../support/files.ts';
import { holdsIrreplaceableKey } from './layout.ts';

/** A file that a command creates, replaces or deletes. */
export interface ChangedFile {
  path: string;
  action: 'created' | 'updated' | 'deleted';
  reason: string;
}

/** A write for the store, with the reason for it. */
export interface DraftedWrite extends StoreWrite {
  /** The absolute path that the plan used. It differs from `path` if links were followed. */
  absolutePath: string;
  reason: string;
  /** An edit of a scanned file, which is meant for that file under all its names. */
  inPlace: boolean;
}

/** How a file is to be stored. A new file is a secret unless it is given a `mode`. */
export interface WriteOptions extends Pick<StoreWrite, 'mode' | 'precious' | 'attributes'> {
  /** Where a link leads, if the store could not tell: under a mounted root, for example. */
  realPath?: string;
}

interface PendingEdit extends WriteOptions {
  content: string | Buffer | null;
  reason: string;
  differsFromDisk: boolean;
}

/**
 * The one pending change of a command: files as they would be, and events for the record. Each step
 * of a plan reads what the steps before it wrote, and the store commits it all at once.
 *
 * A path is absolute, or relative to `dir`, which is the cluster folder if there is one.
 */
export class Draft {
  /** As it was given, for messages. */
  readonly dir: string;
  readonly keyring: Keyring;
  readonly events: RecordEvent[] = [];
  readonly #prefix: string;
  readonly #alreadyRead: ((absolutePath: string) => Buffer | undefined) | undefined;
  readonly #onDisk = new Map<string, Buffer | undefined>();
  readonly #edits = new Map<string, PendingEdit>();
  readonly #absentFolders: string[] = [];
  #record: Map<string, RecordEntry> | undefined;

  /**
   * Without a `keyring`, the draft is a preview: it signs nothing, and cannot be stored.
   * `alreadyRead` gives the bytes that a scan found, so that the plan and the store see the same.
   */
  constructor(
    dir: string,
    keyring: Keyring = previewKeyring(),
    alreadyRead?: (absolutePath: string) => Buffer | undefined,
  ) {
    this.dir = dir;
    this.keyring = keyring;
    this.#prefix = join(resolve(dir), sep);
    this.#alreadyRead = alreadyRead;
  }

  /** A path in `dir` as messages show it. */
  displayPath(path: string): string {
    return join(this.dir, path);
  }

  /** The issuance record as it is on disk, without the draft's `events`. It is read once. */
  record(): Map<string, RecordEntry> {
    return (this.#record ??= readRecord(this.displayPath(STATE_FOLDER)));
  }

  /** Gives the draft a record that has been read already, perhaps from other folders. */
  useRecord(record: Map<string, RecordEntry>): void {
    this.#record = record;
  }

  /** Skips disk reads in a folder that is known not to exist. */
  assumeAbsent(folder: string): void {
    this.#absentFolders.push(`${folder}/`);
  }

  /** The file as it is on disk, ignoring the draft's changes. */
  original(path: string): Buffer | undefined {
    const key = this.#fileKey(path);
    if (this.#absentFolders.some((folder) => key.startsWith(folder))) return undefined;
    // The state files grow with the cluster, so no size limit may stop them from being read.
    const limit = key.startsWith(STATE_FOLDER) ? Infinity : undefined;
    return getOrAdd(this.#onDisk, key, () => {
      const absolute = this.#absolute(key);
      return this.#alreadyRead?.(absolute) ?? readIfPresent(absolute, limit);
    });
  }

  /** The file as text or bytes, whichever the draft has. This avoids a conversion. */
  content(path: string): string | Buffer | undefined {
    const edit = this.#edits.get(this.#fileKey(path));
    return edit ? (edit.content ?? undefined) : this.original(path);
  }

  read(path: string): Buffer | undefined {
    const content = this.content(path);
    return typeof content === 'string' ? Buffer.from(content) : content;
  }

  readText(path: string): string | undefined {
    const bytes = this.read(path);
    return bytes && decodeText(bytes);
  }

  /** `null` deletes. The options of an earlier write to the same path stay in force. */
  write(
    path: string,
    content: string | Buffer | null,
    reason: string,
    options?: WriteOptions,
  ): void {
    const key = this.#fileKey(path);
    const original = this.original(key);
    const isSame = content === null ? !original : original && sameBytes(original, content);
    const earlier = this.#edits.get(key);
    this.#edits.set(key, { ...earlier, ...options, content, reason, differsFromDisk: !isSame });
  }

  /** Whether a step has said what the file must hold, even if that changes nothing. */
  wasWritten(path: string): boolean {
    return this.#edits.has(this.#fileKey(path));
  }

  /** The files in `dir` that would change, by their paths relative to it. */
  changes(): ChangedFile[] {
    return this.#changedEdits()
      .filter(([key]) => !isAbsolute(key))
      .map(([path, { content, reason }]) => ({
        path,
        action: changeAction({ content, expected: this.original(path) }),
        reason,
      }));
  }

  /** All that the store must write. */
  files(): DraftedWrite[] {
    return this.#changedEdits().map(([key, edit]): DraftedWrite => {
      const { content, reason, mode, attributes, realPath } = edit;
      const absolutePath = this.#absolute(key);
      return {
        absolutePath,
        // Deleting a link must leave the file that it leads to.
        path: content === null ? absolutePath : (realPath ?? absolutePath),
        content,
        reason,
        inPlace: realPath !== undefined,
        mode,
        attributes,
        precious: edit.precious || holdsIrreplaceableKey(key),
        preview: this.keyring.isPreview,
        expected: this.original(key) ?? null,
      };
    });
  }

  /** The absolute paths of the files that the plan has read, and leaves as they are. */
  keptPaths(): string[] {
    return [...this.#onDisk]
      .filter(([key, bytes]) => bytes && !this.#edits.get(key)?.differsFromDisk)
      .map(([key]) => this.#absolute(key));
  }

  #changedEdits(): [string, PendingEdit][] {
    return [...this.#edits].filter(([, edit]) => edit.differsFromDisk);
  }

  /** Each file has one key: its relative path if it is in `dir`, and else its absolute one. */
  #fileKey(path: string): string {
    return path.startsWith(this.#prefix) ? path.slice(this.#prefix.length) : path;
  }

  #absolute(key: string): string {
    return isAbsolute(key) ? key : this.#prefix + key;
  }
}

export function changeAction(
  write: Pick<StoreWrite, 'content' | 'expected'>,
): ChangedFile['action'] {
  return write.content === null ? 'deleted' : write.expected ? 'updated' : 'created';
}
