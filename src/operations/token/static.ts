import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { MASTERS } from '../../access/model.ts';
import { type Cluster, openCluster } from '../../cluster/cluster.ts';
import { writeTokenFile } from '../../cluster/wanted/static-tokens.ts';
import { planApply } from '../../lifecycle/apply/plan.ts';
import { transact } from '../../store/store.ts';
import { unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { readBytes, readIfPresent } from '../../support/files.ts';
import { abridge } from '../../support/text.ts';
import { option } from '../../support/wording.ts';
import { type Account, readPasswordFile } from '../../tokens/password-file.ts';
import {
  toAccount,
  addAccounts,
  removeUsers,
  rotateUsers,
  type StaticEdit,
} from '../../tokens/static-edits.ts';
import {
  parseTokenFile,
  readTokenFile,
  shownAccount,
  type TokenFile,
} from '../../tokens/token-file.ts';
import { changeCluster, type ChangeOptions } from '../../transaction/change-cluster.ts';
import { refuseSpecialFile, stateDirForFile } from '../../transaction/single-file.ts';
import { requireClusterDir } from '../../cluster/require-directory.ts';
import {
  clusterTokens,
  refuseRemovingBootstrapToken,
  checkUserOrGroupName,
  listChangedUsers,
  trapWarnings,
} from '../../lifecycle/tokens/static.ts';
import type { Rollout } from '../../rollout/model.ts';
import { tokenFileRollout } from '../../lifecycle/tokens/rollout.ts';
import { type FolderChange, reportFolderChange } from '../../transaction/folder-change.ts';
import { refuseLinkOutOfCopy } from '../../transaction/reach.ts';

export interface StaticTokenOptions extends ChangeOptions {
  /** The path of a token.csv to work on, instead of the cluster folder's. */
  file?: string;
  /** For `file`: where to keep the lock and history. By default, beside it. */
  stateDir?: string;
}

export interface StaticTokenReport {
  dryRun: boolean;
  /** The tokens that were made. A dry run leaves out each `token`. */
  issued: (Account & { token: string | undefined })[];
  removed: Account[];
  /** The `file` that was edited; or for a cluster folder, all that was `applied`. */
  file?: string;
  applied?: FolderChange;
  /** Until this is done, the API servers accept the tokens that they had before. */
  rollout: Rollout;
  warnings: string[];
}

export interface StaticTokenSummary extends Account {
  line: number;
}

/** Gives a user a static token. The UID is by default a random one. */
export async function addStaticToken(
  options: StaticTokenOptions & { user: string; uid?: string; groups?: string[] },
): Promise<StaticTokenReport> {
  const account = {
    user: checkUserOrGroupName('USER', options.user),
    uid: checkUserOrGroupName(option('uid'), options.uid ?? randomUUID()),
    groups: unique(options.groups ?? []).map((group) =>
      checkUserOrGroupName(option('groups'), group),
    ),
  };
  return editTokens(options, 'add', (file) => addAccounts(file, [account]));
}

/** Gives each user of a static password file a fresh token, and leaves that file as it is. */
export async function importPasswordFile(
  options: StaticTokenOptions & { passwordFile: string },
): Promise<StaticTokenReport> {
  const accounts = readPasswordFile(readBytes(options.passwordFile), options.passwordFile);
  return editTokens(options, 'import', (file) => addAccounts(file, accounts));
}

/** Replaces every static token of these users. The old ones work until the API server restarts. */
export function rotateStaticTokens(
  options: StaticTokenOptions & { users: string[] },
): Promise<StaticTokenReport> {
  return editTokens(options, 'rotate', (file) => rotateUsers(file, options.users));
}

/** Removes every static token of these users. They work until the API server restarts. */
export function removeStaticTokens(
  options: StaticTokenOptions & { users: string[] },
): Promise<StaticTokenReport> {
  return editTokens(options, 'remove', (file, cluster) => {
    if (cluster) refuseRemovingBootstrapToken(cluster, options.users);
    return removeUsers(file, options.users);
  });
}

/** Who has a static token, without the tokens. */
export async function listStaticTokens(
  options: Pick<StaticTokenOptions, 'dir' | 'file'> = {},
): Promise<{ file: string; tokens: StaticTokenSummary[]; warnings: string[] }> {
  const path = chosenFile(options);
  const file =
    path === undefined
      ? clusterTokens(openCluster(options.dir))
      : readTokenFile(readBytes(path), path);
  return {
    file: file.file,
    tokens: file.rows.map((row) => ({ ...shownAccount(row), line: row.line })),
    warnings: trapWarnings(file),
  };
}

async function editTokens(
  options: StaticTokenOptions,
  verb: 'add' | 'import' | 'rotate' | 'remove',
  edit: (file: TokenFile, cluster?: Cluster) => StaticEdit,
): Promise<StaticTokenReport> {
  const { dryRun = false } = options;
  const command = `token static ${verb}`;
  const path = chosenFile(options);
  if (path === undefined) {
    const change = { command, summary: '' };
    return changeCluster(options, change, async (draft) => {
      const cluster = openCluster(draft);
      const before = clusterTokens(cluster);
      const edited = edit(before, cluster);
      change.summary = listChangedUsers(edited);
      writeTokenFile(cluster, edited.content, `${verb} ${change.summary}`);
      const applied = reportFolderChange(await planApply(cluster, options));
      return { ...reportTokenEdit(edited, before.file, dryRun), applied, rollout: applied.rollout };
    });
  }

  refuseSpecialFile(path);
  refuseLinkOutOfCopy(path);
  const creates = verb === 'add' || verb === 'import';
  return transact(
    options.stateDir ?? stateDirForFile(path),
    { ...options, guardsNewSecrets: true },
    async () => {
      const bytes = creates ? readIfPresent(path) : readBytes(path);
      const edited = edit(readTokenFile(bytes ?? '', path));
      const files = [{ path: resolve(path), content: edited.content, expected: bytes ?? null }];
      const result = {
        ...reportTokenEdit(edited, path, dryRun),
        file: path,
        rollout: tokenFileRollout(path),
      };
      return { changes: { command, summary: listChangedUsers(edited), files }, result };
    },
  );
}

function chosenFile({ dir, file, stateDir }: StaticTokenOptions): string | undefined {
  if (file !== undefined && dir !== undefined)
    throw new PkiError('USAGE', `give ${option('file')} or ${option('dir')}, not both`);
  if (file === undefined && stateDir !== undefined)
    throw new PkiError('USAGE', `${option('stateDir')} needs ${option('file')}`);
  if (file === undefined) requireClusterDir(dir, option('file'));
  return file;
}

function reportTokenEdit(
  { content, issued, removed }: StaticEdit,
  path: string,
  dryRun: boolean,
): Omit<StaticTokenReport, 'rollout'> {
  const masters = issued.filter(({ groups }) => groups.includes(MASTERS)).map(({ user }) => user);
  const warnings = trapWarnings(parseTokenFile(content, path));
  if (masters.length > 0) {
    warnings.push(
      `${abridge(masters)}: system:masters may do anything, and a static token never expires`,
    );
  }
  return {
    dryRun,
    issued: issued.map((row) => ({ ...toAccount(row), token: dryRun ? undefined : row.token })),
    removed,
    warnings,
  };
}
