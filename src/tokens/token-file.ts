import { randomBytes } from 'node:crypto';
import { stringify } from 'csv-stringify/sync';
import { PkiError } from '../support/errors.ts';
import { HIDDEN, hideSecrets } from '../support/secrets.ts';
import { type CsvRecord, readCsv } from './csv.ts';
import { findTraps, type TokenFileTrap, trapError } from './token-traps.ts';

export interface TokenRow {
  token: string;
  user: string;
  uid: string;
  groups: string[];
}

/** A row with its position in the file, from byte `start` to byte `end`. */
export interface LocatedTokenRow extends TokenRow, Omit<CsvRecord, 'fields'> {
  /** It has more than four columns, as when a lost line break has joined two rows. */
  hasSpareColumns: boolean;
}

export interface TokenFile {
  file: string;
  bytes: Buffer;
  /** Each row that has a token, in order. If rows share a token, the API server uses the last. */
  rows: LocatedTokenRow[];
  /** The traps, in line order. A `fatal` one stops the API server from starting. */
  traps: TokenFileTrap[];
}

/**
 * Reads token.csv as the API server does. Mistakes go into `traps`; only a file that is too large
 * throws.
 */
export function parseTokenFile(input: Buffer | string, file: string): TokenFile {
  const bytes = typeof input === 'string' ? Buffer.from(input) : input;
  const csv = readCsv(bytes, file);
  const rows = csv.records.filter(({ fields }) => fields.length >= 3 && fields[0]).map(toRow);
  return { file, bytes, rows, traps: findTraps(csv, bytes) };
}

export function toRow({ fields, line, start, end }: CsvRecord): LocatedTokenRow {
  const [token = '', user = '', uid = '', groups] = fields;
  const hasSpareColumns = fields.length > 4;
  return { token, user, uid, groups: groups?.split(',') ?? [], hasSpareColumns, line, start, end };
}

/**
 * A row's names, for a report. If its columns are swapped, or it is joined to the next row, a token
 * stands among them. In a sound row a name may well be random, and is shown.
 */
export function shownAccount(row: LocatedTokenRow): Omit<TokenRow, 'token'> {
  const mayBeToken = (text: string): boolean =>
    /[\da-f]{32}/i.test(text) || hideSecrets(text) !== text;
  const isSound = !row.hasSpareColumns && mayBeToken(row.token);
  const show = (name: string): string => (isSound || !mayBeToken(name) ? name : HIDDEN);
  return { user: show(row.user), uid: show(row.uid), groups: row.groups.map(show) };
}

/** As `parseTokenFile`, but a file on which the API server would not start is an error. */
export function readTokenFile(input: Buffer | string, file: string): TokenFile {
  const parsed = parseTokenFile(input, file);
  // With lone carriage returns, all rows are read as one, so editing it would lose the others.
  const fatal = parsed.traps.find((trap) => trap.fatal || trap.kind === 'lone-cr');
  if (fatal) throw trapError(file, fatal);
  return parsed;
}

/** The row that the API server uses for `token`. */
export function rowForToken({ rows }: TokenFile, token: string): LocatedTokenRow | undefined {
  return rows.findLast((row) => row.token === token);
}

/** 128 random bits, in the hex that the guides use. */
export function randomToken(): string {
  return randomBytes(16).toString('hex');
}

export function renderTokenFile(rows: readonly TokenRow[], lineEnding: string = '\n'): string {
  const records = rows.map(({ token, user, uid, groups }) => {
    const groupWithComma = groups.find((group) => group.includes(','));
    if (groupWithComma !== undefined) {
      throw new PkiError('INVALID_NAME', `token.csv cannot hold the group "${groupWithComma}"`, {
        hint: 'the API server splits groups at commas; give each group on its own',
      });
    }
    // An empty fourth column would be a group with an empty name.
    return groups.length > 0 ? [token, user, uid, groups.join(',')] : [token, user, uid];
  });
  return stringify(records, { record_delimiter: lineEnding, quoted_match: /[\r\n]/ });
}

export interface TokenFileEdit {
  /** Rows of the file, each with what takes its place, or `null` to remove it. */
  replace?: ReadonlyMap<LocatedTokenRow, TokenRow | null>;
  /** Rows of the file, each with its new token. The rest of the row stays as written. */
  rotate?: ReadonlyMap<LocatedTokenRow, string>;
  append?: readonly TokenRow[];
}

/** The file after `edit`, in its own line endings. Every other byte stays. */
export function editTokenFile({ bytes, rows }: TokenFile, edit: TokenFileEdit): Buffer {
  const lineEnding = bytes[bytes.indexOf('\n') - 1] === 0x0d ? '\r\n' : '\n';
  const parts: Buffer[] = [];
  let copied = 0;
  for (const row of rows) {
    const [replacement, token] = [edit.replace?.get(row), edit.rotate?.get(row)];
    if (replacement === undefined && token === undefined) continue;
    const text = token ?? renderTokenFile(replacement ? [replacement] : [], lineEnding);
    parts.push(bytes.subarray(copied, row.start), Buffer.from(text));
    copied = token === undefined ? row.end : endOfToken(bytes, row);
  }
  const kept = Buffer.concat([...parts, bytes.subarray(copied)]);
  if (!edit.append?.length) return kept;
  const lastByte = kept.toString('latin1', kept.length - 1);
  const missingLineEnding = { '': '', '\n': '', '\r': '\n' }[lastByte] ?? lineEnding;
  return Buffer.concat([
    kept,
    Buffer.from(missingLineEnding + renderTokenFile(edit.append, lineEnding)),
  ]);
}

function endOfToken(bytes: Buffer, { start, end }: LocatedTokenRow): number {
  return start + /^(?:(?:"[^"]*")+|[^,]*)/.exec(bytes.toString('latin1', start, end))![0].length;
}

/**
 * Guesses whether `parsed` is a token file, a password file or neither. The two share a format, so
 * only the file name and the secrets differ: people choose passwords, but tokens are generated.
 */
export function detectSecretsFileKind(parsed: TokenFile): 'tokens' | 'passwords' | undefined {
  const name = parsed.file.replace(/^.*[/\\]/, '');
  const { rows, traps } = parsed;
  const unreadable = traps.filter((trap) => trap.fatal).length;
  const isCsv = /\.csv$/i.test(name);
  if (/token/i.test(name) && isCsv) return 'tokens';
  if (rows.length === 0 || unreadable > rows.length || parsed.bytes.includes(0)) return undefined;
  if (/passw|basic.?auth/i.test(name)) return 'passwords';
  const generated = rows.filter(({ token }) => /^\uFEFF?#? ?[\w+/=.-]{16,}$/.test(token)).length;
  if (generated * 2 > rows.length) return 'tokens';
  const hasAccounts = rows.some(({ groups }) =>
    groups.some((group) => group.startsWith('system:')),
  );
  const hasNumericIds =
    isCsv && rows.every(({ uid, user }) => /^\d+$/.test(uid) && /\D/.test(user));
  return hasAccounts || (hasNumericIds && /user|auth/i.test(name)) ? 'passwords' : undefined;
}
