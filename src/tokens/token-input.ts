import { PkiError } from '../support/errors.ts';
import { readBytes } from '../support/files.ts';

const LOOKS_SECRET = /^(e[wy][\w.-]{30,}|[a-z0-9]{6}\.[a-z0-9]{16}|[\w+=-]{16,})$/;

/**
 * Reads a file that may hold a token. If `path` looks like a token itself, errors do not repeat it.
 */
export function readTokenInput(path: string): Buffer {
  try {
    return readBytes(path);
  } catch (error) {
    if (!LOOKS_SECRET.test(path)) throw error;
    throw new PkiError('FILE_NOT_FOUND', 'the credential is not the name of a readable file', {
      hint: 'give a token in a file, or on standard input with -',
    });
  }
}

/**
 * Returns the token if `text` is just one, with or without "Bearer". JSON and token.csv rows do not
 * count.
 */
export function parseSingleToken(text: string): string | undefined {
  return /^(?:bearer )?(?!\{|.*,.*,)([!-~]+)$/i.exec(text.trim())?.[1];
}
