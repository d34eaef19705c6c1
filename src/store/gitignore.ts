import { closeSync, constants, existsSync, openSync, statSync, writeSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, relative, sep } from 'node:path';
import { groupBy } from '../support/collections.ts';
import { unlessDamaged } from '../support/errors.ts';
import { readIfPresent } from '../support/files.ts';
import { memoized } from '../support/memoized.ts';
import { writing } from './disk.ts';
import { assertLockHeld } from './held-lock.ts';
import { GITIGNORE, isStateFolder, STATE_FOLDER } from './layout.ts';
import { SECRET_MODE } from './create-file.ts';
import type { Target } from './targets.ts';
import { giveToFolderOwner } from './owner.ts';

/** The lines of the `.gitignore` files in a folder and above it, as far as its repository goes. */
interface IgnoreRules {
  files: { folder: string; lines: Set<string> }[];
  /** It is in a repository, or in a cluster or state folder, which is made to be put in one. */
  mayBeCommitted: boolean;
}

const STICKY_BIT = 0o1000;

const readIgnoreFile = (folder: string): string =>
  unlessDamaged(() => readIfPresent(join(folder, GITIGNORE)))?.toString() ?? '';

function readRules(folder: string, known: Map<string, IgnoreRules>): IgnoreRules {
  if (known.has(folder)) return known.get(folder)!;
  const isRepository = existsSync(join(folder, '.git'));
  const parent = dirname(folder);
  const above = isRepository || parent === folder ? undefined : readRules(parent, known);
  const text = readIgnoreFile(folder);
  const own = text ? [{ folder, lines: new Set(text.split(/\r?\n/)) }] : [];
  const isOurs =
    text !== '' && unlessDamaged(() => [join(folder, STATE_FOLDER), folder].some(isStateFolder));
  const rules = {
    // A repository that is made later may begin at this folder, below the rules above it.
    files: [...own, ...(above?.mayBeCommitted ? above.files : [])],
    mayBeCommitted: isRepository || isOurs || !!above?.mayBeCommitted,
  };
  known.set(folder, rules);
  return rules;
}

/** A line that matches this name alone. A line break has no escape, so any character stands for it. */
const exactLine = (name: string): string =>
  `/${name.replace(/[\\*?[ ]/g, '\\$&').replace(/[\r\n]/g, '?')}`;

/** Knows only the plainest patterns. Where it is unsure it says no, which costs one needless line. */
function isIgnored(path: string, { files }: IgnoreRules): boolean {
  const name = basename(path);
  const endings = [...name.matchAll(/[.-]/g)].map(({ index }) => `*${name.slice(index)}`);
  for (const { folder, lines } of files) {
    const [first, ...below] = relative(folder, path).split(sep);
    if (below.length === 0 && lines.has(exactLine(name))) return true;
    if (hasException(lines)) return false;
    const folderLines = below.length > 0 ? [`/${first}/`, `${first}/`] : [];
    if (['*', name, ...endings, ...folderLines].some((line) => lines.has(line))) return true;
  }
  return false;
}

const hasException = memoized((lines: Set<string>) => [...lines].some((line) => line[0] === '!'));

/**
 * Runs `write`, and keeps `git add` from taking the secrets among its `targets`, with a line each in
 * the `.gitignore` beside them. Outside a repository, that is done in a folder that `write` makes,
 * and in one for which `mayBecomeRepository` is true.
 */
export async function keepingOutOfGit(
  targets: Target[],
  mayBecomeRepository: (folder: string) => boolean,
  write: () => Promise<void>,
): Promise<void> {
  const secrets = targets.filter(
    ({ write: { content, mode = SECRET_MODE } }) => content !== null && mode === SECRET_MODE,
  );
  const known = new Map<string, IgnoreRules>();
  const afterWrite: (() => void)[] = [];
  for (const [folder, inFolder] of groupBy(secrets, ({ path }) => dirname(path))) {
    const rules = readRules(folder, known);
    const exposed = inFolder.filter(({ path }) => !isIgnored(path, rules));
    if (exposed.length === 0) continue;
    const lines = exposed.map(({ path }) => `${exactLine(basename(path))}\n`).join('');
    const append = (): void => writing(join(folder, GITIGNORE), () => appendLines(folder, lines));
    if (exposed[0]!.missingFolders > 0) afterWrite.push(append);
    else if (rules.mayBeCommitted) append();
    // This is only a precaution, so a file that cannot take the lines must not fail the command.
    else if (mayBecomeRepository(folder) && !isHomeOrShared(folder))
      afterWrite.push(() => unlessDamaged(append));
  }
  await write();
  for (const append of afterWrite) append();
}

/** `~/.gitignore` often holds the rules for all of a user's repositories, and `/tmp` is everyone's. */
const isHomeOrShared = (folder: string): boolean =>
  folder === homedir() || (statSync(folder).mode & STICKY_BIT) !== 0;

/** Appending lets several runs share a folder, as `cfssljson` does in a parallel script. */
function appendLines(folder: string, lines: string): void {
  const path = join(folder, GITIGNORE);
  const isNew = !existsSync(path);
  const lineBreak = /[^\n]$/.test(readIgnoreFile(folder)) ? '\n' : '';
  const { O_WRONLY, O_APPEND, O_CREAT, O_NOFOLLOW } = constants;
  assertLockHeld();
  const descriptor = openSync(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, 0o644);
  try {
    writeSync(descriptor, lineBreak + lines);
  } finally {
    closeSync(descriptor);
  }
  if (isNew) giveToFolderOwner(path);
}
