import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { getOrAdd } from '../../support/collections.ts';
import { DISTRIBUTIONS } from '../../distributions/distributions.ts';
import { KUBERNETES_DIR } from '../../kubernetes/paths.ts';

export const NODE_DIRS: string[] = DISTRIBUTIONS.flatMap(({ credentialDirs, otherDirs }) => [
  ...credentialDirs,
  ...otherDirs,
]);
const SYSTEM_PATH = /^\/(?:etc|var\/lib|usr|lib|run)\//;
const NODE_FILES = [
  'pki/ca.crt',
  'pki/etcd',
  'manifests/kube-apiserver.yaml',
  'manifests/etcd.yaml',
];
const MAX_LINKS = 40;

/** The machine that the absolute paths in a file refer to. */
export interface Machine {
  /** Where its `/` is mounted; empty for this machine. */
  root?: string;
  /** Where its /etc/kubernetes was copied to, without the rest of it. */
  copy?: string;
}

export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);

/** Translates the paths in files and links to paths on this machine. */
export class PathResolver {
  readonly rootfs: string | undefined;
  readonly #machines = new Map<string, Machine>();

  constructor(rootfs: string | undefined) {
    this.rootfs = rootfs === undefined || resolve(rootfs) === '/' ? undefined : resolve(rootfs);
  }

  findMachine(folder: string): Machine {
    return getOrAdd(this.#machines, folder, () => {
      if (this.rootfs && isWithin(folder, this.rootfs)) return { root: this.rootfs };
      const starts = NODE_DIRS.map((dir) => `${folder}/`.indexOf(`${dir}/`)).filter(
        (at) => at >= 0,
      );
      if (starts.length > 0) return { root: folder.slice(0, Math.min(...starts)) };
      if (SYSTEM_PATH.test(folder)) return {};
      const inner = /\/(manifests|pki(\/etcd)?)$/.exec(folder);
      const copy = inner ? folder.slice(0, inner.index) : folder;
      const isCopy = NODE_FILES.some((name) => existsSync(join(copy, name)));
      return isCopy ? { copy } : {};
    });
  }

  /** The /etc/kubernetes of the node that `folder` is a part of, if it is known to be. */
  findNodeDir(folder: string): string | undefined {
    const { root, copy } = this.findMachine(folder);
    return root === undefined ? copy : root + KUBERNETES_DIR;
  }

  /**
   * Whether `path` is a system path, while `folder` is neither a system folder nor part of a node.
   */
  isOnOtherMachine(path: string, folder: string): boolean {
    const isOutsideSystem = this.findNodeDir(folder) === undefined && !SYSTEM_PATH.test(folder);
    return isOutsideSystem && SYSTEM_PATH.test(path);
  }

  /** A path that a file in `folder` names; nothing if it is on a node of which we have only part. */
  locate(written: string, folder: string): string | undefined {
    if (!isAbsolute(written)) return resolve(folder, written);
    const path = resolve(written);
    const { root, copy } = this.findMachine(folder);
    if (this.rootfs && !copy && !root) return this.#inRoot(path, this.rootfs);
    if (copy) {
      if (isWithin(path, KUBERNETES_DIR)) return join(copy, path.slice(KUBERNETES_DIR.length));
      if (!SYSTEM_PATH.test(path) || isWithin(path, copy)) return path;
      return this.rootfs && this.#inRoot(path, this.rootfs);
    }
    if (!root) return path;
    const inside = this.#inRoot(path, root);
    if (root === this.rootfs || existsSync(dirname(inside)) || isWithin(path, KUBERNETES_DIR))
      return inside;
    return SYSTEM_PATH.test(path) ? undefined : path;
  }

  /** Follows links as the node would: one to `/var/lib/...` stays inside the node's root. */
  realPath(path: string): string {
    const { root } = this.findMachine(dirname(path));
    if (!root) return realpathSync.native(path);
    const top = realpathSync.native(root);
    const steps = path.slice(root.length).split('/');
    let real = top;
    for (let links = 0, step; (step = steps.shift()) !== undefined;) {
      const next = step === '..' && real === top ? top : join(real, step);
      if (next === top || !lstatSync(next).isSymbolicLink()) {
        real = next;
        continue;
      }
      if (++links > MAX_LINKS) throw new Error('too many symbolic links encountered');
      const target = readlinkSync(next);
      if (isAbsolute(target)) real = top;
      const prefix = [root, top].find((folder) => isWithin(target, folder)) ?? '';
      steps.unshift(...target.slice(prefix.length).split('/'));
    }
    return real;
  }

  #inRoot(path: string, root: string): string {
    return isWithin(path, root) ? path : join(root, path);
  }
}

/** The cluster folder that `folder` is or is a part of. */
export function enclosingClusterFolder(folder: string): string | undefined {
  const candidates = [folder, /^(.*)\/nodes\/[^/]+(?:\/pki(?:\/etcd)?)?$/.exec(folder)?.[1]];
  const parent = basename(folder) === 'etcd' ? dirname(folder) : folder;
  if (['ca', 'nodes', 'users', 'resources'].includes(basename(parent)))
    candidates.push(dirname(parent));
  return candidates.find((dir) => dir !== undefined && isClusterFolder(dir));
}

/** A clone from git has no ca/ or nodes/, only the folders that hold no secret. */
export const isClusterFolder = (folder: string): boolean =>
  existsSync(join(folder, 'cluster.yaml')) &&
  ['ca', 'nodes', 'resources', 'servers', 'users'].some((name) => existsSync(join(folder, name)));
