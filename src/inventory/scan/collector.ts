import type { Stats } from 'node:fs';
import { dirname, relative } from 'node:path';
import { isStateFolder } from '../../store/layout.ts';
import { getOrAdd } from '../../support/collections.ts';
import type { Contents } from './contents.ts';
import type {
  ClusterNode,
  FoundCertificate,
  PemContainer,
  Inventory,
  InventoryFile,
  FoundBy,
} from '../model.ts';
import { isWithin, type PathResolver } from './path-resolver.ts';

/** How the scan found a file. */
export interface Origin {
  foundBy: FoundBy;
  /** The node of files that belong to no other. */
  node: () => ClusterNode | undefined;
  /** Something names the file, so it is kept whatever it holds. */
  expected?: boolean;
}

export interface ReadFile {
  /** Absolute. */
  path: string;
  realPath: string;
  status: Pick<Stats, 'mode' | 'uid' | 'gid'> | undefined;
}

/** Builds an inventory from files that have been read. */
export class Collector {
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
  readonly resolver: PathResolver;
  /** By each of a file's absolute names, and by its real path. */
  readonly byName: Map<string, InventoryFile> = new Map();
  readonly #certificates = new Map<string, FoundCertificate>();
  readonly #nodes = new Map<string, ClusterNode>();
  readonly #displayBase: string | undefined;

  /** `displayBase` is the working folder, if the PATHs were typed relative to it. */
  constructor(resolver: PathResolver, displayBase?: string) {
    this.resolver = resolver;
    this.#displayBase = displayBase;
  }

  displayPath(path: string): string {
    const here = this.#displayBase;
    if (here === undefined) return path;
    if (path.startsWith(`${here}/`)) return path.slice(here.length + 1);
    const short = relative(here, path) || '.';
    return short.startsWith('..') && short.length > path.length ? path : short;
  }

  addCluster(folder: string): void {
    if (!this.inventory.clusterDirs.includes(folder)) this.inventory.clusterDirs.push(folder);
  }

  addState(folder: string): void {
    const { stateDirs } = this.inventory;
    try {
      if (!stateDirs.includes(folder) && isStateFolder(folder)) stateDirs.push(folder);
    } catch {
      // A state folder that only another user can read is skipped.
    }
  }

  nodeAt(dir: string, name: string = this.displayPath(dir), clusterDir?: string): ClusterNode {
    return getOrAdd(this.#nodes, dir, () => {
      const node = { name, dir, clusterDir, components: [], files: [] };
      this.inventory.nodes.push(node);
      return node;
    });
  }

  protected recordFile(
    { path, realPath, status }: ReadFile,
    { kind, bytes, containers, errors, kubeconfig, documents }: Contents,
    origin: Origin,
  ): InventoryFile {
    const file: InventoryFile = {
      path: this.displayPath(path),
      realPath,
      names: [path],
      mode: (status?.mode ?? 0) & 0o7777,
      uid: status?.uid ?? 0,
      gid: status?.gid ?? 0,
      bytes,
      kind,
      foundBy: origin.foundBy,
      named: false,
      node: this.#findNode(path, origin),
      containers: [],
      uses: [],
      references: [],
      kubeconfig,
      documents,
      errors,
    };
    file.containers = containers.map((contents) => this.#addContainer(file, contents));
    this.byName.set(path, file).set(realPath, file);
    this.inventory.files.push(file);
    file.node?.files.push(file);
    return file;
  }

  #findNode(path: string, origin: Origin): ClusterNode | undefined {
    const cluster = this.inventory.clusterDirs.findLast((dir) => isWithin(path, dir));
    if (cluster) {
      const name = /^\/nodes\/([^/]+)\//.exec(path.slice(cluster.length))?.[1];
      return name === undefined
        ? undefined
        : this.nodeAt(`${cluster}/nodes/${name}`, name, cluster);
    }
    const dir =
      origin.foundBy === 'referenced' ? undefined : this.resolver.findNodeDir(dirname(path));
    return dir ? this.nodeAt(dir) : origin.node();
  }

  #addContainer(
    file: InventoryFile,
    { embedded, bytes, encoding, base64, blocks }: Contents['containers'][number],
  ): PemContainer {
    const { certificates, keys, publicKeys } = this.inventory;
    const uses = embedded ? [] : file.uses;
    const container: PemContainer = {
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
        const { certificate } = block;
        const found = getOrAdd(this.#certificates, certificate.sha256, () => ({
          certificate,
          copies: [],
        }));
        if (found.copies.length === 0) certificates.push(found);
        const copy = { container, file, start, end, line, certificate: found.certificate, found };
        found.copies.push(copy);
        container.certificates.push(copy);
      } else if (block.kind === 'private-key') {
        const copy = { container, file, start, end, line, key: block.key };
        keys.push(copy);
        container.keys.push(copy);
      } else if (block.kind === 'public-key') {
        publicKeys.push({ container, file, start, end, line, publicKey: block.publicKey });
      }
    }
    return container;
  }
}
