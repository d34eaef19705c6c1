import * as fs from 'node:fs';
import { errno } from '../support/errors.ts';
import type { Attributes } from './changes.ts';

export const SECRET_MODE = 0o600;

export interface NewFile {
  path: string;
  /** The path to name if it cannot be made. */
  shownAs: string;
  content: string | Uint8Array;
  mode: number;
  /** Those of a file that it stands in for, which then count instead of `mode`. */
  kept: Attributes | undefined;
}

/** Makes a file that must not exist yet, and that is never more open than it ends up. */
export function createFile({ path, content, mode, kept }: NewFile): void {
  const descriptor = fs.openSync(path, 'wx', kept ? SECRET_MODE : mode);
  try {
    if (kept) setAttributes(descriptor, kept);
    fs.writeFileSync(descriptor, content);
  } finally {
    fs.closeSync(descriptor);
  }
}

function setAttributes(descriptor: number, { mode, uid, gid }: Attributes): void {
  const ours = fs.fstatSync(descriptor);
  try {
    if (ours.uid !== uid || ours.gid !== gid) fs.fchownSync(descriptor, uid, gid);
  } catch (error) {
    // `sudo cp` and `chown USER` leave a file of ours in root's group, which we may not give.
    // The group that it gets instead may do only what everyone may.
    if (errno(error) !== 'EPERM' || ours.uid !== uid) throw error;
    mode = (mode & ~0o070) | ((mode & 0o007) << 3);
  }
  if (mode !== ours.mode) fs.fchmodSync(descriptor, mode & 0o7777);
}
