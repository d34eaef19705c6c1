import { PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { readCsv } from './csv.ts';
import { toRow } from './token-file.ts';
import { findTraps, type TokenFileTrapKind } from './token-traps.ts';

/** The user that a static token or a password authenticates. */
export interface Account {
  user: string;
  uid: string;
  groups: string[];
}

const ROW_FORM = 'write password,user,uid or password,user,uid,"group1,group2"';

/** Rows whose meaning is in doubt. A guess would give a lasting token to the wrong identity. */
const AMBIGUOUS_ROW_ERRORS: Partial<Record<TokenFileTrapKind, [message: string, hint: string]>> = {
  'bad-quote': ['a quote is misplaced', ROW_FORM],
  'too-few-columns': ['the row has under three columns', ROW_FORM],
  separator: ['the columns are not separated by commas', ROW_FORM],
  'lone-cr': [
    'a line ends in a carriage return alone',
    'save the file with LF or CRLF line endings',
  ],
  comment: [
    'the row starts with "#", which made no comment in a password file',
    'delete the row if the user is gone, else the "#": passwords are not carried over',
  ],
  header: ['the row looks like a header, which a password file does not have', 'delete the row'],
  'unquoted-groups': ['the API server ignored the columns after the fourth', ROW_FORM],
  'empty-user': ['the row names no user', ROW_FORM],
};

/** The accounts in a `--basic-auth-file`, without their passwords. A user's last row counts. */
export function readPasswordFile(input: Buffer, file: string): Account[] {
  const bytes = Buffer.from(decodeText(input));
  const csv = readCsv(bytes, file);
  for (const { kind, line } of findTraps(csv, bytes)) {
    const [message, hint] = AMBIGUOUS_ROW_ERRORS[kind] ?? [];
    if (message) throw new PkiError('INVALID_SYNTAX', `${file}:${line}: ${message}`, { hint });
  }
  const accounts = new Map<string, Account>();
  for (const record of csv.records) {
    const { user, uid, groups, line } = toRow(record);
    if (record.fields.length < 3 || user === '') continue;
    if ([user, uid, ...groups].some((name) => name !== name.trim())) {
      throw new PkiError('INVALID_SYNTAX', `${file}:${line}: a name has spaces around it`, {
        hint: 'remove them: the API server took them for part of the name',
      });
    }
    accounts.set(user, { user, uid, groups: groups.filter(Boolean) });
  }
  if (accounts.size === 0) throw new PkiError('UNRECOGNIZED_INPUT', `${file}: holds no user`);
  return [...accounts.values()];
}
