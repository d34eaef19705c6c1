import { type Dirent, readdirSync, statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { STATE_FOLDER, TEMPORARY_NAME } from '../../store/layout.ts';
import { errno, PkiError, errorReason } from '../../support/errors.ts';
import { readBytes } from '../../support/files.ts';
import type { Progress } from '../../support/progress.ts';
import { Collector, type Origin, type ReadFile } from './collector.ts';
import { ContentReader, CREDENTIAL_NAME } from './contents.ts';
import type { InventoryFile } from '../model.ts';
import { isClusterFolder, isWithin } from './path-resolver.ts';
import { checkpoint } from '../../support/abort.ts';

/** In a folder, a larger file is taken for a program or a database, unless its name says otherwise. */
const MAX_SCANNED_BYTES = 4 * 1024 * 1024;
const MAX_FOLDER_DEPTH = 32;
/** Progress is shown for a folder with this many subfolders, such as a large cluster's `nodes/`. */
const MANY_FOLDERS = 100;
const SKIPPED = new Set(['.git', 'node_modules']);
/** The kubelet keeps its pods' volumes beside its own files. */
const SKIPPED_PATH = /\/var\/lib\/kubelet\/(pods|plugins)$|^\/(proc|sys|dev)$/;
const NO_BYTES = Buffer.alloc(0);

type Subfolder = [path: string, real: string];

/** Reads files and folders into an inventory, each real file once. */
export class Scanner extends Collector {
  onProgress: Progress | undefined;
  readonly #reader = new ContentReader();
  readonly #visited = new Set<string>();

  async addFolder(
    path: string,
    origin: Origin,
    depth: number = MAX_FOLDER_DEPTH,
    real?: string,
  ): Promise<void> {
    let entries: Dirent[];
    try {
      real ??= this.resolver.realPath(path);
      if (this.#visited.has(real)) return;
      if (depth > 0) this.#visited.add(real);
      entries = readdirSync(real, { withFileTypes: true });
    } catch (cause) {
      if (errno(cause) !== 'ENOENT') this.#report(origin, 'unreadable', path, cause);
      return;
    }
    if (entries.some(({ name }) => name === 'cluster.yaml') && isClusterFolder(path))
      this.addCluster(path);

    const folders: Subfolder[] = [];
    for (const entry of entries.sort(byPreferredName)) {
      await checkpoint();
      const { name } = entry;
      if (name.startsWith(STATE_FOLDER)) this.addState(childPath(real, name));
      else if (SKIPPED.has(name) || TEMPORARY_NAME.test(name)) continue;
      else if (entry.isFile())
        await this.addFile(childPath(path, name), origin, childPath(real, name));
      else if (entry.isDirectory()) folders.push([childPath(path, name), childPath(real, name)]);
      else if (entry.isSymbolicLink())
        await this.#followLink(childPath(path, name), origin, folders);
    }
    const onProgress = depth > 0 && folders.length >= MANY_FOLDERS ? this.onProgress : undefined;
    for (const [index, [inner, innerReal]] of folders.entries()) {
      onProgress?.('Reading', index, folders.length);
      if (SKIPPED_PATH.test(innerReal)) continue;
      if (depth > 0) await this.addFolder(inner, origin, depth - 1, innerReal);
      else if (origin.foundBy === 'given')
        this.#report(origin, 'unreadable', inner, `over ${MAX_FOLDER_DEPTH} folders deep`);
    }
    onProgress?.('Reading', folders.length, folders.length);
  }

  async #followLink(path: string, origin: Origin, folders: Subfolder[]): Promise<void> {
    try {
      const real = this.resolver.realPath(path);
      if (!statSync(real).isDirectory()) await this.addFile(path, origin, real);
      // A link to a folder above would widen the search to all that lies around it.
      else if (!isWithin(this.resolver.realPath(dirname(path)), real)) folders.push([path, real]);
    } catch (cause) {
      if (!CREDENTIAL_NAME.test(basename(path))) return;
      if (errno(cause) === 'ENOENT')
        this.#report(origin, 'dangling', path, 'the link leads to no file');
      else await this.addFile(path, origin);
    }
  }

  /** The file at the absolute `path`; nothing if it is absent, or holds nothing of interest. */
  async addFile(path: string, origin: Origin, real?: string): Promise<InventoryFile | undefined> {
    const known = this.byName.get(path);
    if (known) return known;
    const { expected = false } = origin;
    const read: ReadFile = { path, realPath: path, status: undefined };
    let bytes: Buffer = NO_BYTES;
    try {
      read.realPath = real ?? this.resolver.realPath(path);
      const same = this.byName.get(read.realPath);
      if (same) {
        same.names.push(path);
        this.byName.set(path, same);
        return same;
      }
      const status = (read.status = statSync(read.realPath));
      // Opening a pipe or a device may block, or have side effects.
      if (!status.isFile() && !expected) return undefined;
      if (!status.isFile()) throw new Error('not a regular file');
      if (status.size > MAX_SCANNED_BYTES && !expected && !CREDENTIAL_NAME.test(basename(path)))
        return undefined;
      // The kernel's own files claim to be empty, and some never end.
      if (status.size > 0) bytes = readBytes(read.realPath);
    } catch (cause) {
      if (errno(cause) === 'ENOENT' || errno(cause) === 'ENOTDIR') return undefined;
      const errors = [unreadableError(this.displayPath(path), cause)];
      return this.recordFile(read, { kind: 'unreadable', bytes, containers: [], errors }, origin);
    }
    const contents = await this.#reader.read(bytes, this.displayPath(path), expected);
    const isRelevant = expected || contents.kind !== 'other' || contents.errors.length > 0;
    return isRelevant ? this.recordFile(read, contents, origin) : undefined;
  }

  /** What came from standard input or a pipe. Paths in it count from the working folder. */
  async addBytes(label: string, bytes: Buffer): Promise<InventoryFile> {
    const read = { path: resolve('(input)'), realPath: label, status: undefined };
    const contents = await this.#reader.read(bytes, label, true);
    const file = this.recordFile(read, contents, { foundBy: 'given', node: () => undefined });
    return Object.assign(file, { path: label, named: true });
  }

  #report(
    { foundBy }: Origin,
    kind: 'unreadable' | 'dangling',
    path: string,
    cause: unknown,
  ): void {
    if (foundBy === 'nearby') return;
    const { message, hint } = unreadableError(this.displayPath(path), cause);
    this.inventory.problems.push({ kind, path: this.displayPath(path), message, hint });
  }
}

const childPath = (folder: string, name: string): string =>
  `${folder === '/' ? '' : folder}/${name}`;

/** A file is known by the first name that leads to it: a link's, unless that is hidden or a hash. */
function byPreferredName(a: Dirent, b: Dirent): number {
  const rank = (entry: Dirent): number =>
    /^\.|^[\da-f]{8}\.\d+$/.test(entry.name) ? 2 : Number(!entry.isSymbolicLink());
  return rank(a) - rank(b) || (a.name < b.name ? -1 : 1);
}

function unreadableError(path: string, failure: unknown): PkiError {
  if (failure instanceof PkiError && !failure.cause) return failure;
  const cause = failure instanceof PkiError ? failure.cause : failure;
  const hint = errno(cause) === 'EACCES' ? "run as the file's owner, or with sudo" : undefined;
  return new PkiError('FILE_UNREADABLE', `cannot read ${path}: ${errorReason(cause)}`, {
    cause,
    hint,
  });
}
