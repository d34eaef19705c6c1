import { closeSync, fstatSync, openSync, readSync, writeFileSync } from 'node:fs';
import { isRecord } from '../support/collections.ts';
import { PkiError, errorReason } from '../support/errors.ts';
import { assertLockHeld } from './held-lock.ts';
import { stateDamagedError } from './layout.ts';
import { giveTo, type Owner } from './owner.ts';

// Reads and writes JSON Lines in chunks, since a journal or record can exceed the largest string.

const CHUNK_BYTES = 256 * 1024;
const NEWLINE = 0x0a;

/** The object on each line between two byte offsets. */
export function* readLines<T>(path: string, start = 0, end = Infinity): Generator<T, void> {
  let number = 0;
  let pieces: Buffer[] = [];
  const parse = (): T | undefined => {
    const text = (pieces.length === 1 ? pieces[0]! : Buffer.concat(pieces)).toString();
    pieces = [];
    number++;
    if (text.trim() === '') return undefined;
    try {
      const value: unknown = JSON.parse(text);
      if (isRecord(value)) return value as T;
    } catch {
      // The parser's message quotes the line, which may hold a key.
    }
    throw stateDamagedError(start === 0 ? `${path}:${number}` : path, 'not a JSON object');
  };
  for (const chunk of readChunks(path, start, end)) {
    let from = 0;
    for (let to; (to = chunk.indexOf(NEWLINE, from)) >= 0; from = to + 1) {
      pieces.push(chunk.subarray(from, to));
      const value = parse();
      if (value) yield value;
    }
    pieces.push(chunk.subarray(from));
  }
  const last = parse();
  if (last) yield last;
}

function* readChunks(path: string, start: number, end: number): Generator<Buffer, void> {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, 'r');
    for (let offset = start; offset < end;) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - offset));
      const length = readSync(descriptor, chunk, 0, chunk.length, offset);
      if (length === 0) return;
      offset += length;
      yield chunk.subarray(0, length);
    }
  } catch (cause) {
    throw new PkiError('FILE_UNREADABLE', `cannot read ${path}: ${errorReason(cause)}`, { cause });
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Writes a line for each value, in a file that only its owner can read. An empty one goes to `owner`. */
export function writeLines(
  path: string,
  flag: 'w' | 'wx' | 'a',
  values: Iterable<object>,
  owner: Owner | undefined,
): void {
  assertLockHeld();
  const descriptor = openSync(path, `${flag}+`, 0o600);
  const write = (text: string): void => {
    assertLockHeld();
    writeFileSync(descriptor, text);
  };
  try {
    if (fstatSync(descriptor).size === 0) giveTo(owner, path);
    // An editor may have left the last line without a newline.
    let text = endsLine(descriptor) ? '' : '\n';
    for (const value of values) {
      text += toLine(value);
      if (text.length < CHUNK_BYTES) continue;
      write(text);
      text = '';
    }
    write(text);
  } finally {
    closeSync(descriptor);
  }
}

function endsLine(descriptor: number): boolean {
  const last = Buffer.of(NEWLINE);
  readSync(descriptor, last, 0, 1, Math.max(0, fstatSync(descriptor).size - 1));
  return last[0] === NEWLINE;
}

export function toLine(value: object): string {
  return `${JSON.stringify(value)}\n`;
}
