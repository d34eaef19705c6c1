import * as fs from 'node:fs';
import { errno } from '../support/errors.ts';
import type { FileAttributes } from './changes.ts';
import { giveTo, type Owner } from './owner.ts';

export const SECRET_MODE = 0o600;

export interface NewFile {
  path: string;
  /** The path that an error names. */
  displayPath: string;
  content: string | Uint8Array;
  mode: number;
  /** The mode and owner to set, such as those of the file that it replaces. Overrides `mode`. */
  attributes: FileAttributes | undefined;
  /** The user who gets a file that has no `attributes`. */
  owner?: Owner;
}

/** Creates a file that must not exist yet. Its permissions are never wider than the final ones. */
export function createFile({ path, content, mode, attributes, owner }: NewFile): void {
  const descriptor = fs.openSync(path, 'wx', attributes ? SECRET_MODE : mode);
  try {
    if (attributes) setAttributes(descriptor, attributes);
    else giveTo(owner, path);
    fs.writeFileSync(descriptor, content);
  } finally {
    fs.closeSync(descriptor);
  }
}

function setAttributes(descriptor: number, { mode, uid, gid }: FileAttributes): void {
  const ours = fs.fstatSync(descriptor);
  try {
    if (ours.uid !== uid || ours.gid !== gid) fs.fchownSync(descriptor, uid, gid);
  } catch (error) {
    // `sudo cp` and `chown USER` leave our file in root's group, which we may not assign. The file
    // gets another group, so that group gets only the permissions that everyone has.
    if (errno(error) !== 'EPERM' || ours.uid !== uid) throw error;
    mode = (mode & ~0o070) | ((mode & 0o007) << 3);
  }
  if (mode !== ours.mode) fs.fchmodSync(descriptor, mode & 0o7777);
}
