import { type Dirent, readdirSync, type Stats, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { isStateFolder, STATE_FOLDER, TEMPORARY_NAME } from '../store/layout.ts';
import { getOrAdd } from '../support/collections.ts';
import { errno, PkiError, reasonOf } from '../support/errors.ts';
import { readBytes } from '../support/files.ts';
import { ContentReader, type Contents, CREDENTIAL_NAME } from './contents.ts';
import type {
  ClusterNode,
  FoundCertificate,
  Holder,
  Inventory,
  InventoryFile,
  Reach,
} from './model.ts';
import { isClusterFolder, isWithin, KUBERNETES_DIR, type Places } from './places.ts';

/** In a folder, a larger file is taken for a program or a database, unless its name says otherwise. */
export const MAX_SCANNED_BYTES = 4 * 1024 * 1024;
export const MAX_FOLDER_DEPTH = 32;
const SKIPPED = new Set(['.git', 'node_modules']);
/** The kubelet keeps its pods' volumes beside its own files. */
const SKIPPED_PATH = /\/var\/lib\/kubelet\/(pods|plugins)$|^\/(proc|sys|dev)$/;
const NO_STATUS = { mode: 0, uid: 0, gid: 0 };

/** How a search came to a file. */
export interface Origin {
  reach: Reach;
  /** The node of files that belong to no other. */
  node: () => ClusterNode | undefined;
  /** Someone named the file, so it is kept whatever it holds. */
  named?: boolean;
}

/** Reads files and folders into an inventory, each real file once. */
export class Scanner {
  readonly inventory: Inventory = {
    files: [],
    certificates: [],
    keys: [],
    publicKeys: [],
    nodes: [],
    uses: [],
    problems: [],
    clusterDirs: [],
    stateDirs: [],
  };
  readonly places: Places;
  /** By each of a file's absolute names, and by its real path. */
  readonly byName: Map<string, InventoryFile> = new Map();
  readonly #reader = new ContentReader();
  readonly #certificates = new Map<string, FoundCertificate>();
  readonly #nodes = new Map<string, ClusterNode>();
  readonly #visited = new Set<string>();
  readonly #relative: boolean;

  /** `relativePaths`: show paths below the working folder from there, as the PATHs were typed. */
  constructor(places: Places, relativePaths: boolean) {
    this.places = places;
    this.#relative = relativePaths;
  }

  shown(path: string): string {
    if (!this.#relative) return path;
    const here = process.cwd();
    return isWithin(path, here) && here !== '/'
      ? path.slice(here.length + 1) || '.'
      : relative(here, path).startsWith('../../')
        ? path
        : relative(here, path);
  }

  async addFolder(
    path: string,
    origin: Origin,
    depth: number = MAX_FOLDER_DEPTH,
    real?: string,
  ): Promise<void> {
    let entries: Dirent[];
    try {
      real ??= this.places.realPath(path);
      if (this.#visited.has(real)) return;
      if (depth > 0) this.#visited.add(real);
      entries = readdirSync(real, { withFileTypes: true });
    } catch (cause) {
      if (origin.reach !== 'nearby' && errno(cause) !== 'ENOENT')
        this.#report('unreadable', path, reasonOf(cause));
      return;
    }
    if (entries.some(({ name }) => name === 'cluster.yaml') && isClusterFolder(path))
      this.addCluster(path);
    // Links first: theirs is the name that people and components know a file by.
    entries.sort(
      (a, b) =>
        Number(b.isSymbolicLink()) - Number(a.isSymbolicLink()) ||
        Number(a.name.startsWith('.')) - Number(b.name.startsWith('.')) ||
        (a.name < b.name ? -1 : 1),
    );
    const folders: [string, string][] = [];
    for (const entry of entries) {
      const [inner, innerReal] = [
        `${path}/${entry.name}`.replace('//', '/'),
        `${real}/${entry.name}`.replace('//', '/'),
      ];
      if (entry.name.startsWith(STATE_FOLDER)) this.addState(innerReal);
      else if (SKIPPED.has(entry.name) || TEMPORARY_NAME.test(entry.name)) continue;
      else if (entry.isFile()) await this.addFile(inner, origin, innerReal);
      else if (entry.isDirectory()) folders.push([inner, innerReal]);
      else if (entry.isSymbolicLink()) await this.#followLink(inner, origin, folders);
    }
    for (const [inner, innerReal] of folders) {
      if (SKIPPED_PATH.test(innerReal)) continue;
      if (depth > 0) await this.addFolder(inner, origin, depth - 1, innerReal);
      else if (origin.reach === 'given')
        this.#report('unreadable', inner, `over ${MAX_FOLDER_DEPTH} folders deep`);
    }
  }

  async #followLink(path: string, origin: Origin, folders: [string, string][]): Promise<void> {
    try {
      const real = this.places.realPath(path);
      if (!statSync(real).isDirectory()) await this.addFile(path, origin, real);
      // A link to a folder above would widen the search to all that lies around it.
      else if (!isWithin(this.places.realPath(dirname(path)), real)) folders.push([path, real]);
    } catch (cause) {
      if (origin.reach === 'nearby' || !CREDENTIAL_NAME.test(basename(path))) return;
      if (errno(cause) === 'ENOENT') this.#report('dangling', path, 'the link leads to no file');
      else this.#report('unreadable', path, reasonOf(cause));
    }
  }

  /** The file at the absolute `path`; nothing if it is absent, or holds nothing of interest. */
  async addFile(path: string, origin: Origin, real?: string): Promise<InventoryFile | undefined> {
    let status: Stats | undefined;
    let bytes: Buffer;
    const known = this.byName.get(path);
    if (known) return known;
    const promised = origin.named || CREDENTIAL_NAME.test(basename(path));
    try {
      real ??= this.places.realPath(path);
      const same = this.byName.get(real);
      if (same) {
        same.names.push(path);
        this.byName.set(path, same);
        return same;
      }
      status = statSync(real);
      if (!status.isFile()) throw new Error('not a regular file');
      if (!promised && (status.size === 0 || status.size > MAX_SCANNED_BYTES)) return undefined;
      bytes = readBytes(real);
    } catch (cause) {
      if (['ENOENT', 'ENOTDIR'].includes(errno(cause) ?? '')) return undefined;
      if (status?.isFile() === false && !origin.named) return undefined;
      const error = cause instanceof PkiError ? cause : unreadable(this.shown(path), cause);
      const contents: Contents = { kind: 'unreadable', parts: [], errors: [error] };
      return this.#keep(path, real ?? path, status ?? NO_STATUS, Buffer.alloc(0), contents, origin);
    }
    const contents = await this.#reader.read(bytes, this.shown(path), origin.named ?? false);
    if (contents.kind === 'other' && contents.errors.length === 0 && !origin.named)
      return undefined;
    return this.#keep(path, real, status, bytes, contents, origin);
  }

  /** What came from standard input or a pipe. Paths in it count from the working folder. */
  async addBytes(label: string, bytes: Buffer): Promise<InventoryFile> {
    const contents = await this.#reader.read(bytes, label, true);
    const path = resolve(basename(label));
    const file = this.#keep(path, label, NO_STATUS, bytes, contents, {
      reach: 'given',
      node: () => undefined,
    });
    return Object.assign(file, { path: label, named: true });
  }

  addCluster(folder: string): void {
    if (!this.inventory.clusterDirs.includes(folder)) this.inventory.clusterDirs.push(folder);
  }

  addState(folder: string): void {
    try {
      if (isStateFolder(folder) && !this.inventory.stateDirs.includes(folder))
        this.inventory.stateDirs.push(folder);
    } catch {
      // Another user's state is theirs to see.
    }
  }

  nodeAt(dir: string, name: string = this.shown(dir), clusterDir?: string): ClusterNode {
    return getOrAdd(this.#nodes, dir, () => {
      const node = { name, dir, clusterDir, components: [], files: [] };
      this.inventory.nodes.push(node);
      return node;
    });
  }

  #nodeOf(path: string, origin: Origin): ClusterNode | undefined {
    const cluster = this.inventory.clusterDirs.findLast((dir) => isWithin(path, dir));
    if (cluster) {
      const name = /^\/nodes\/([^/]+)\//.exec(path.slice(cluster.length))?.[1];
      return name === undefined
        ? undefined
        : this.nodeAt(`${cluster}/nodes/${name}`, name, cluster);
    }
    if (origin.reach === 'referenced') return origin.node();
    const { root, copy } = this.places.machineOf(dirname(path));
    const dir = root === undefined ? copy : join(root, KUBERNETES_DIR);
    return dir ? this.nodeAt(dir) : origin.node();
  }

  #keep(
    path: string,
    realPath: string,
    { mode, uid, gid }: typeof NO_STATUS,
    bytes: Buffer,
    { kind, parts, errors, kubeconfig, documents }: Contents,
    origin: Origin,
  ): InventoryFile {
    const node = this.#nodeOf(path, origin);
    const file: InventoryFile = {
      path: this.shown(path),
      realPath,
      names: [path],
      mode: mode & 0o7777,
      uid,
      gid,
      bytes,
      kind,
      reach: origin.reach,
      named: false,
      node,
      holders: [],
      uses: [],
      references: [],
      kubeconfig,
      documents,
      errors,
    };
    file.holders = parts.map((part) => this.#hold(file, part));
    // Copies of one file share their bytes.
    if (kind === 'credentials' && !parts[0]!.base64) file.bytes = parts[0]!.bytes;
    this.byName.set(path, file).set(realPath, file);
    this.inventory.files.push(file);
    node?.files.push(file);
    return file;
  }

  #hold(
    file: InventoryFile,
    { embedded, bytes, encoding, base64, blocks }: Contents['parts'][number],
  ): Holder {
    const uses = embedded ? [] : file.uses;
    const holder: Holder = {
      file,
      embedded,
      bytes,
      encoding,
      base64,
      blocks,
      certificates: [],
      keys: [],
      uses,
    };
    for (const block of blocks) {
      const { start, end, line } = block;
      if (block.kind === 'certificate') {
        const found = getOrAdd(this.#certificates, block.certificate.sha256, () => {
          this.inventory.certificates.push({ certificate: block.certificate, copies: [] });
          return this.inventory.certificates.at(-1)!;
        });
        const copy = { holder, file, start, end, line, certificate: found.certificate, found };
        found.copies.push(copy);
        holder.certificates.push(copy);
      } else if (block.kind === 'private-key') {
        const copy = { holder, file, start, end, line, key: block.key };
        this.inventory.keys.push(copy);
        holder.keys.push(copy);
      } else if (block.kind === 'public-key') {
        this.inventory.publicKeys.push({
          holder,
          file,
          start,
          end,
          line,
          publicKey: block.publicKey,
        });
      }
    }
    return holder;
  }

  #report(kind: 'unreadable' | 'dangling', path: string, cause: string): void {
    const shown = this.shown(path);
    this.inventory.problems.push({ kind, path: shown, message: `cannot read ${shown}: ${cause}` });
  }
}

function unreadable(path: string, cause: unknown): PkiError {
  const hint = errno(cause) === 'EACCES' ? "run as the file's owner, or with sudo" : undefined;
  return new PkiError('FILE_UNREADABLE', `cannot read ${path}: ${reasonOf(cause)}`, {
    cause,
    hint,
  });
}
