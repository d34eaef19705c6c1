import { lchownSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { errno } from '../support/errors.ts';

// Under sudo, what is new in a user's folder goes to that user, who could otherwise not use it.

export interface Owner {
  uid: number;
  gid: number;
}

/** Who is to own what is new in `folder`, unless that is whoever runs this. */
export function ownerForNewFiles(folder: string): Owner | undefined {
  if (process.geteuid?.() !== 0) return undefined;
  const status = statSync(folder, { throwIfNoEntry: false });
  return status && status.uid !== 0 ? { uid: status.uid, gid: status.gid } : undefined;
}

export function giveTo(owner: Owner | undefined, path: string): void {
  if (!owner) return;
  try {
    lchownSync(path, owner.uid, owner.gid);
  } catch (error) {
    // Root cannot give files away in some containers, or on some network and FAT file systems.
    if (!['EPERM', 'EINVAL', 'ENOTSUP'].includes(errno(error)!)) throw error;
  }
}

export function giveToFolderOwner(path: string): void {
  giveTo(ownerForNewFiles(dirname(path)), path);
}
