import { PkiError } from '../support/errors.ts';
import { readBytes } from '../support/files.ts';

const LOOKS_SECRET = /^(e[wy][\w.-]{30,}|[a-z0-9]{6}\.[a-z0-9]{16}|[\w+=-]{16,})$/;

/** A file that may hold a token. Someone may type the token for its name, and no error repeats it. */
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

/** The token that `text` holds alone, as saved or as in a header. A row of token.csv is none. */
export function loneTokenIn(text: string): string | undefined {
  return /^(?:bearer )?(?!\{|.*,.*,)([!-~]+)$/i.exec(text.trim())?.[1];
}
