import { unique } from '../support/collections.ts';
import { nameArguments } from '../support/command-line.ts';
import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { suggest } from '../support/wording.ts';
import type { Account } from './password-file.ts';
import {
  editTokenFile,
  type LocatedTokenRow,
  randomToken,
  type TokenFile,
  type TokenRow,
} from './token-file.ts';

/** token.csv after an edit, and the rows that the edit wrote or took away. */
export interface StaticEdit {
  content: Buffer;
  issued: TokenRow[];
  removed: Account[];
}

export const toAccount = ({ user, uid, groups }: Account): Account => ({ user, uid, groups });

export function addAccounts(file: TokenFile, accounts: readonly Account[]): StaticEdit {
  const users = new Set(accounts.map(({ user }) => user));
  const taken = file.rows.find(({ user }) => users.has(user));
  if (taken) {
    throw new PkiError(
      'ALREADY_EXISTS',
      `${file.file}:${taken.line}: "${taken.user}" has a token already`,
      {
        hint: `to replace it: ${suggest('token static rotate', ...nameArguments(taken.user))}`,
      },
    );
  }
  const issued = accounts.map((account) => ({ ...account, token: randomToken() }));
  return { content: editTokenFile(file, { append: issued }), issued, removed: [] };
}

export function removeUsers(file: TokenFile, users: readonly string[]): StaticEdit {
  const rows = requireUserRows(file, users);
  const replace = new Map(rows.map((row) => [row, null]));
  return { content: editTokenFile(file, { replace }), issued: [], removed: rows.map(toAccount) };
}

export function rotateUsers(file: TokenFile, users: readonly string[]): StaticEdit {
  const rotate = new Map(requireUserRows(file, users).map((row) => [row, randomToken()]));
  const issued = Array.from(rotate, ([row, token]) => ({ ...toAccount(row), token }));
  return { content: editTokenFile(file, { rotate }), issued, removed: [] };
}

/**
 * Finds every row of `users`. Fails if another user shares a token, which would then keep working.
 */
function requireUserRows({ file, rows }: TokenFile, users: readonly string[]): LocatedTokenRow[] {
  const known = new Set(rows.map(({ user }) => user));
  const unknownUser = users.find((user) => !known.has(user));
  if (unknownUser !== undefined) {
    const rowWithToken = rows.findLast(({ token }) => token === unknownUser);
    if (rowWithToken) {
      throw new PkiError(
        'USAGE',
        `${file}:${rowWithToken.line}: give the user's name, not the token`,
        {
          hint: `that token is of the user "${rowWithToken.user}"`,
        },
      );
    }
    throw new PkiError('NOT_FOUND', `${file}: "${unknownUser}" has no token`, {
      hint: didYouMean(unknownUser, [...known]),
    });
  }
  const named = new Set(users);
  const chosen = rows.filter(({ user }) => named.has(user));
  const tokens = new Set(chosen.map(({ token }) => token));
  const sharedRow = rows.find(({ token, user }) => tokens.has(token) && !named.has(user));
  if (!sharedRow) return chosen;
  throw new PkiError(
    'AMBIGUOUS',
    `${file}:${sharedRow.line}: the old token would go on working, as "${sharedRow.user}"`,
    {
      hint: `give each its own first: ${suggest('token static rotate', ...nameArguments(...unique([...users, sharedRow.user])))}`,
    },
  );
}
