import { Header } from 'tar/header';
import type { BundleFile } from './node.ts';

const BLOCK_SIZE = 512;

/** A tar archive of root's files. It names no folders, so unpacking leaves their modes alone. */
export function tarball(files: BundleFile[], mtime: Date): Buffer {
  const entries = files.flatMap(({ path, content, mode }) => {
    const header = Buffer.alloc(BLOCK_SIZE);
    const owner = { uid: 0, gid: 0, uname: 'root', gname: 'root' };
    new Header({ path, mode, mtime, size: content.length, type: 'File', ...owner }).encode(header);
    const paddingToFullBlock = Buffer.alloc(-content.length & (BLOCK_SIZE - 1));
    return [header, content, paddingToFullBlock];
  });
  return Buffer.concat([...entries, Buffer.alloc(2 * BLOCK_SIZE)]);
}
