import { chmodSync, statSync } from 'node:fs';

const STICKY = 0o1000;

/** Closes a folder to other users, unless it is another's or is meant to be shared, like /tmp. */
export function makePrivate(folder: string): void {
  const { mode, uid } = statSync(folder);
  if (uid === process.getuid?.() && !(mode & STICKY)) chmodSync(folder, mode & 0o7700);
}
