import { hideSecrets } from './secrets.ts';

/** What went wrong, for programs to branch on. Messages may be reworded; codes stay. */
export type ErrorCode =
  // Input
  | 'USAGE'
  | 'FILE_NOT_FOUND'
  | 'FILE_UNREADABLE'
  | 'FILE_EXISTS'
  | 'INPUT_TOO_LARGE'
  | 'INVALID_SYNTAX'
  | 'INVALID_CONFIG'
  | 'INVALID_PROFILE'
  | 'INVALID_NAME'
  | 'INVALID_DURATION'
  | 'INVALID_CERTIFICATE'
  | 'INVALID_REQUEST'
  | 'INVALID_KEY'
  | 'INVALID_KUBECONFIG'
  | 'INVALID_TOKEN'
  | 'INVALID_MANIFEST'
  | 'UNRECOGNIZED_INPUT'
  | 'UNSUPPORTED'
  | 'NOT_FOUND'
  | 'ALREADY_EXISTS'
  | 'AMBIGUOUS'
  // Certificate authorities and keys
  | 'CA_MISSING'
  | 'CA_INVALID'
  | 'CA_EXPIRED'
  | 'KEY_MISSING'
  | 'KEY_ENCRYPTED'
  | 'KEY_MISMATCH'
  | 'WRONG_PASSPHRASE'
  | 'ISSUANCE_REFUSED'
  | 'ROTATION_STAGE'
  | 'ROTATION_REFUSED'
  // The store
  | 'NOT_A_CLUSTER'
  | 'ALREADY_INITIALIZED'
  | 'LOCKED'
  | 'WRITE_FAILED'
  | 'OUT_OF_REACH'
  | 'CHANGED_MEANWHILE'
  | 'STATE_DAMAGED'
  | 'STATE_TOO_NEW'
  | 'UNDO_REFUSED'
  // The outside
  | 'CONNECTION_FAILED'
  | 'COMMAND_FAILED';

/** The one error that the library throws for anything but a bug. */
export class PkiError extends Error {
  override readonly name = 'PkiError';
  readonly code: ErrorCode;
  /** The next step, when it is known. */
  readonly hint: string | undefined;

  constructor(code: ErrorCode, message: string, options: { hint?: string; cause?: unknown } = {}) {
    const shown = hideSecrets(message);
    // The cause would quote the same secret.
    super(shown, { cause: shown === message ? options.cause : undefined });
    this.code = code;
    this.hint = options.hint && hideSecrets(options.hint);
  }
}

/** Runs `work`, and starts the message of any `PkiError` from it with `place`: a file, or a flag. */
export function at<T>(place: string | (() => string), work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw prefixError(typeof place === 'string' ? place : place(), error);
  }
}

export function prefixError(place: string, error: unknown): unknown {
  if (!(error instanceof PkiError)) return error;
  return new PkiError(error.code, `${place}: ${error.message}`, { hint: error.hint, cause: error });
}

/** The code of a failed system call, such as `ENOENT`. */
export function errno(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** An error's cause in words; for a system call, without the call and the path that Node adds. */
export function errorReason(error: unknown): string {
  if (errno(error) === 'EISDIR') return 'it is a folder';
  const message = error instanceof Error ? error.message : String(error);
  return /^E[A-Z]+: ([^,]+),/.exec(message)?.[1] ?? message;
}

/** Returns what `read` returns, or `undefined` if it throws a `PkiError`. */
export function unlessDamaged<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof PkiError) return undefined;
    throw error;
  }
}
