import { join, resolve, sep } from 'node:path';
import type { Keyring } from '../signers/keyring.ts';
import type { FileChange } from '../store/changes.ts';
import { STATE_FOLDER } from '../store/layout.ts';
import type { RecordEvent } from '../store/record.ts';
import { sameBytes } from '../support/bytes.ts';
import { getOrAdd } from '../support/collections.ts';
import { decodeText, readIfPresent } from '../support/files.ts';
import { isPrecious } from './layout.ts';

export interface DraftChange {
  /** Relative to the cluster folder. */
  path: string;
  action: 'created' | 'updated' | 'deleted';
  reason: string;
}

interface Edit {
  content: string | Buffer | null;
  mode: number | undefined;
  reason: string;
}

/**
 * A cluster folder as it would be after some changes, none of which is on disk yet. Each step of a
 * command reads what the steps before it wrote, and the store commits them as one.
 */
export class Draft {
  /** As it was given, for messages. */
  readonly dir: string;
  readonly events: RecordEvent[] = [];
  readonly #keyring: Keyring | undefined;
  readonly #prefix: string;
  readonly #onDisk = new Map<string, Buffer | undefined>();
  readonly #edits = new Map<string, Edit>();
  readonly #absentFolders: string[] = [];

  /** A draft that is only read needs no `keyring`. */
  constructor(dir: string, keyring?: Keyring) {
    this.dir = dir;
    this.#keyring = keyring;
    this.#prefix = join(resolve(dir), sep);
  }

  get keyring(): Keyring {
    if (!this.#keyring) throw new Error('this draft was opened without a keyring');
    return this.#keyring;
  }

  /** A path as messages show it. */
  shown(path: string): string {
    return join(this.dir, path);
  }

  /** Saves looking for each file in a folder that is known not to exist. */
  assumeAbsent(folder: string): void {
    this.#absentFolders.push(`${folder}/`);
  }

  /** Saves reading a file again. */
  assumeHolds(path: string, bytes: Buffer): void {
    this.#onDisk.set(path, bytes);
  }

  original(path: string): Buffer | undefined {
    if (this.#absentFolders.some((folder) => path.startsWith(folder))) return undefined;
    // Our own notes grow with the cluster, and must never be too large to read back.
    const limit = path.startsWith(STATE_FOLDER) ? Infinity : undefined;
    return getOrAdd(this.#onDisk, path, () => readIfPresent(this.#prefix + path, limit));
  }

  /** As it was written or read, which saves encoding it. */
  content(path: string): string | Buffer | undefined {
    const edit = this.#edits.get(path);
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

  /** `null` deletes. A new file is a secret unless it is given a `mode`. */
  write(path: string, content: string | Buffer | null, reason: string, mode?: number): void {
    const original = this.original(path);
    const same = content === null ? !original : original && sameBytes(original, content);
    if (same) this.#edits.delete(path);
    else this.#edits.set(path, { content, mode, reason });
  }

  changes(): DraftChange[] {
    return Array.from(this.#edits, ([path, { content, reason }]) => ({
      path,
      action: content === null ? 'deleted' : this.original(path) ? 'updated' : 'created',
      reason,
    }));
  }

  files(): FileChange[] {
    return Array.from(this.#edits, ([path, { content, mode }]) => ({
      path: this.#prefix + path,
      content,
      mode,
      precious: isPrecious(path),
      preview: this.#keyring?.isPreview,
      expected: this.original(path) ?? null,
    }));
  }
}
