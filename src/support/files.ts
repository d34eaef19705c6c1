import { closeSync, constants, openSync, readSync } from 'node:fs';
import { errno, PkiError, errorReason } from './errors.ts';

/** More than a cluster.yaml of 100,000 nodes, or a large cluster's whole RBAC. */
const MAX_FILE_BYTES = 32 * 1024 * 1024;
/** The name that stands for standard input. */
export const STANDARD_INPUT = '-';

/** A file's bytes, or `undefined` if it is absent. Any other failure is an error, never absence. */
export function readIfPresent(path: string, limit: number = MAX_FILE_BYTES): Buffer | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, constants.O_RDONLY);
    return readLimited(descriptor, path, limit);
  } catch (error) {
    if (errno(error) === 'ENOENT') return undefined;
    if (error instanceof PkiError) throw error;
    throw new PkiError('FILE_UNREADABLE', `cannot read ${path}: ${errorReason(error)}`, {
      cause: error,
      hint: errno(error) === 'EACCES' ? "run as the file's owner, or with sudo" : undefined,
    });
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** The bytes of a file that must exist; `-` is standard input. */
export function readBytes(path: string): Buffer {
  const bytes = path === STANDARD_INPUT ? readLimited(0, 'standard input') : readIfPresent(path);
  if (!bytes) throw new PkiError('FILE_NOT_FOUND', `${path}: no such file`);
  return bytes;
}

export function readText(path: string): string {
  return decodeText(readBytes(path));
}

const utf8 = new TextDecoder();

/** Decodes UTF-8, and drops a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  return utf8.decode(bytes);
}

const scratch = Buffer.allocUnsafe(65536);

/**
 * Reads in chunks without asking for the size, since a pipe or a device has none and may never end.
 */
function readLimited(descriptor: number, name: string, limit: number = MAX_FILE_BYTES): Buffer {
  const chunks: Buffer[] = [];
  for (
    let total = 0, count;
    (count = readSync(descriptor, scratch, 0, scratch.length, null)) > 0;
  ) {
    if ((total += count) > limit) {
      throw new PkiError('INPUT_TOO_LARGE', `${name}: over the limit of ${limit >> 20} MiB`);
    }
    chunks.push(Buffer.from(scratch.subarray(0, count)));
  }
  return chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks);
}
