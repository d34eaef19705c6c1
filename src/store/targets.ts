import { readlinkSync, type Stats } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { sameBytes } from '../support/bytes.ts';
import { getOrAdd } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import type { StoreWrite } from './changes.ts';
import { lstatIfPresent, writing } from './disk.ts';

/** Where a write really lands, once symbolic links are followed, and what is there. */
export interface Target {
  path: string;
  write: StoreWrite;
  status: Stats | undefined;
  /** How many levels of folders above it have to be made. */
  missingFolders: number;
}

type ResolvedPath = Omit<Target, 'write'>;

/** Linux's own limit. */
const MAX_LINKS = 40;

/** `realpath` for paths that need not exist, with one look at each folder. */
export function pathResolver(): (path: string, follow: boolean) => ResolvedPath {
  const folders = new Map<string, ResolvedPath>();
  const find = (path: string, follow: boolean, links = 0): ResolvedPath => {
    const parent = dirname(path);
    if (parent === path) return { path, status: lstatIfPresent(path), missingFolders: 0 };
    const folder = getOrAdd(folders, parent, () => find(parent, true, links));
    const real = join(folder.path, basename(path));
    if (!folder.status) {
      return { path: real, status: undefined, missingFolders: folder.missingFolders + 1 };
    }
    if (!folder.status.isDirectory()) throw unwritableError(path, `${parent} is not a folder`);
    const status = lstatIfPresent(real);
    if (!follow || !status?.isSymbolicLink()) return { path: real, status, missingFolders: 0 };
    if (links >= MAX_LINKS) throw unwritableError(path, 'its symbolic links form a loop');
    // `resolve` would be wrong here: it removes `..` without following the link before it.
    const next = readlinkSync(real);
    return find(isAbsolute(next) ? next : folder.path + sep + next, true, links + 1);
  };
  return (path, follow) => writing(path, () => find(resolve(path), follow));
}

export function realPath(path: string): string {
  return pathResolver()(path, true).path;
}

/** The targets of writes. Writes that reach one file must agree, and then count once. */
export class Targets {
  readonly #find = pathResolver();
  readonly #byPath = new Map<string, Target>();

  /** Returns the write's target, or `undefined` if an earlier write has the same one. */
  add(write: StoreWrite): Target | undefined {
    const { path, status, missingFolders } = this.#find(
      write.path,
      write.content !== null && !write.link,
    );
    if (status && !status.isFile() && !status.isSymbolicLink()) {
      throw unwritableError(write.path, 'it is not a regular file');
    }
    const earlierWrite = this.#byPath.get(path)?.write;
    if (earlierWrite && !sameContent(earlierWrite.content, write.content)) {
      throw unwritableError(
        write.path,
        `it is the same file as ${earlierWrite.path}, but must differ from it`,
      );
    }
    const target = { path, status, missingFolders, write };
    if (!earlierWrite?.precious) this.#byPath.set(path, target);
    return earlierWrite ? undefined : target;
  }

  all(): Target[] {
    return [...this.#byPath.values()];
  }
}

export function findTargets(writes: readonly StoreWrite[]): Target[] {
  const targets = new Targets();
  for (const write of writes) targets.add(write);
  return targets.all();
}

export function sameContent(a: StoreWrite['content'], b: StoreWrite['content']): boolean {
  if (a === null || b === null) return a === b;
  return a === b || sameBytes(a, b);
}

export function changedMeanwhileError(path: string): PkiError {
  return new PkiError('CHANGED_MEANWHILE', `${path}: changed by another program while pki ran`, {
    hint: 'nothing was written; run the command again',
  });
}

function unwritableError(path: string, cause: string): PkiError {
  return new PkiError('WRITE_FAILED', `cannot write ${path}: ${cause}`);
}
