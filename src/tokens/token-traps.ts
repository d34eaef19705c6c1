import { PkiError } from '../support/errors.ts';
import { suggest } from '../support/wording.ts';
import type { CsvFile, CsvRecord } from './csv.ts';

/** The cases in which the API server reads token.csv differently from what its author meant. */
const TRAPS = {
  'utf-16': ['the file is UTF-16, which the API server cannot read', 'save it as UTF-8'],
  'bad-quote': [
    'a misplaced quote stops the API server from starting',
    'put quotes around a whole column, with no space before or after them',
  ],
  'too-few-columns': [
    'a row of under three columns stops the API server from starting',
    'write token,user,uid or token,user,uid,"group1,group2"',
  ],
  separator: [
    'the API server splits columns at commas alone, and does not start',
    'replace the semicolons or tabs with commas',
  ],
  'lone-cr': [
    'the API server takes a carriage return alone for text, not for the end of a line',
    'save the file with LF or CRLF line endings',
  ],
  'blank-line': ['a line of spaces stops the API server from starting', 'delete the line'],
  'short-comment': [
    'token.csv has no comments, and this line stops the API server from starting',
    'delete the line',
  ],
  bom: [
    'the API server takes the byte order mark for part of the first token',
    'save the file as UTF-8 without a byte order mark',
  ],
  comment: [
    'token.csv has no comments: this row is live, with "#" in front of its token',
    'delete the row',
  ],
  header: [
    'token.csv has no header: this row is live, and anyone can guess its token',
    'delete the row',
  ],
  spaces: [
    'the API server keeps the spaces in a token and around a user, a UID or a group',
    'remove the spaces',
  ],
  'unquoted-groups': [
    'the API server ignores every column after the fourth, so groups are lost',
    'put the groups in one pair of quotes: "group1,group2"',
  ],
  'empty-group': ['the row has a group with an empty name', 'remove the spare comma'],
  'empty-token': ['the API server skips a row without a token', 'delete the row'],
  'empty-user': ['the token authenticates a user without a name', 'name the user in column two'],
  duplicate: ['a later row has the same token, and takes its place', 'give each row its own token'],
  'weak-token': ['the token is under 16 characters, and never expires', 'replace it'],
} as const satisfies Record<string, [message: string, fix: string]>;

export type TokenFileTrapKind = keyof typeof TRAPS;

/** The message and the fix never quote the file, because it holds secrets. */
export interface TokenFileTrap {
  kind: TokenFileTrapKind;
  line: number;
  /** The API server refuses to start. */
  fatal: boolean;
  message: string;
  fix: string;
}

const FATAL = new Set([
  'utf-16',
  'bad-quote',
  'too-few-columns',
  'separator',
  'blank-line',
  'short-comment',
]);
const OTHER_SEPARATOR = /^[^,;\t\n]+[;\t]/;
const SHORTEST_TOKEN = 16;

function trap(kind: TokenFileTrapKind, line: number): TokenFileTrap {
  const [message, fix] = TRAPS[kind];
  return { kind, line, fatal: FATAL.has(kind), message, fix };
}

export function trapError(file: string, { line, message, fix }: TokenFileTrap): PkiError {
  return new PkiError('INVALID_SYNTAX', `${file}:${line}: ${message}`, { hint: fix });
}

export function trapWarning(file: string, { kind, line, message, fix }: TokenFileTrap): string {
  const command = kind === 'weak-token' ? `: ${suggest('token static rotate', 'USER')}` : '';
  return `${file}:${line}: ${message}; ${fix}${command}`;
}

export function findTraps({ records, badQuoteLine }: CsvFile, bytes: Buffer): TokenFileTrap[] {
  const start = bytes.toString('hex', 0, 3);
  if (/^(fffe|feff)/.test(start)) return [trap('utf-16', 1)];
  const traps = start === 'efbbbf' ? [trap('bom', 1)] : [];
  // With no line feed, all rows are read as one, and any other trap is an effect of that.
  if (!bytes.includes('\n') && bytes.subarray(0, -1).includes('\r')) {
    return [{ ...trap('lone-cr', 1), fatal: (records[0]?.fields.length ?? 0) < 3 }];
  }
  const rows = records.filter(({ fields }) => fields.length >= 3);
  const lastWithToken = new Map(rows.map((row) => [row.fields[0], row]));
  for (const record of records) {
    const isLast = lastWithToken.get(record.fields[0]) === record;
    traps.push(...findRowTraps(record, isLast).map((kind) => trap(kind, record.line)));
  }
  if (!badQuoteLine) return traps;
  const rest = bytes.toString('latin1', records.at(-1)?.end).trimStart();
  return [...traps, trap(OTHER_SEPARATOR.test(rest) ? 'separator' : 'bad-quote', badQuoteLine)];
}

function findRowTraps({ fields }: CsvRecord, isLastWithToken: boolean): TokenFileTrapKind[] {
  const token = fields[0]!.replace(/^\uFEFF/, '');
  const isComment = token.trimStart().startsWith('#');
  if (fields.length < 3) {
    if (isComment) return ['short-comment'];
    if (OTHER_SEPARATOR.test(token.trim())) return ['separator'];
    return [fields.length === 1 && token.trim() === '' ? 'blank-line' : 'too-few-columns'];
  }
  if (fields[0] === '') return ['empty-token'];
  if (isComment) return ['comment'];
  const [, user = '', uid = '', groupList, ...ignored] = fields;
  if (/^(token|password)$/i.test(token) && /^ *user/i.test(user)) return ['header'];
  const groups = groupList?.split(',') ?? [];
  const found: [TokenFileTrapKind, boolean][] = [
    ['spaces', /\s/.test(token) || [user, uid, ...groups].some((name) => name !== name.trim())],
    ['unquoted-groups', ignored.some(Boolean)],
    ['empty-group', groups.includes('')],
    ['empty-user', user === ''],
    ['duplicate', !isLastWithToken],
    ['weak-token', token.length < SHORTEST_TOKEN],
  ];
  return found.filter(([, applies]) => applies).map(([kind]) => kind);
}
