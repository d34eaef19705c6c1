import { closeSync, constants, existsSync, openSync, writeSync } from 'node:fs';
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
  /** It is in a repository, or in a cluster folder, which is made to be put in one. */
  mayBeCommitted: boolean;
}

const readIgnoreFile = (folder: string): string =>
  unlessDamaged(() => readIfPresent(join(folder, GITIGNORE)))?.toString() ?? '';

function readRules(folder: string, known: Map<string, IgnoreRules>): IgnoreRules {
  if (known.has(folder)) return known.get(folder)!;
  const isRepository = existsSync(join(folder, '.git'));
  const parent = dirname(folder);
  const above = isRepository || parent === folder ? undefined : readRules(parent, known);
  const text = readIgnoreFile(folder);
  const own = text ? [{ folder, lines: new Set(text.split(/\r?\n/)) }] : [];
  const isCluster = text !== '' && isStateFolder(join(folder, STATE_FOLDER));
  const rules = {
    files: [...own, ...(above?.files ?? [])],
    mayBeCommitted: isRepository || isCluster || !!above?.mayBeCommitted,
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
 * the `.gitignore` beside them. A folder that git cannot reach is left alone, unless `write` makes it.
 */
export async function keepingOutOfGit(
  targets: Target[],
  write: () => Promise<void>,
): Promise<void> {
  const secrets = targets.filter(
    ({ write: { content, mode = SECRET_MODE } }) => content !== null && mode === SECRET_MODE,
  );
  const paths = (isNewFolder: boolean): string[] =>
    secrets
      .filter(({ missingFolders }) => missingFolders > 0 === isNewFolder)
      .map(({ path }) => path);
  addIgnoreLines(paths(false), false);
  await write();
  addIgnoreLines(paths(true), true);
}

function addIgnoreLines(paths: string[], isNewFolder: boolean): void {
  const known = new Map<string, IgnoreRules>();
  for (const [folder, inFolder] of groupBy(paths, (path) => dirname(path))) {
    const rules = readRules(folder, known);
    if (!(rules.mayBeCommitted || isNewFolder)) continue;
    const exposed = inFolder.filter((path) => !isIgnored(path, rules));
    if (exposed.length === 0) continue;
    const lines = exposed.map((path) => `${exactLine(basename(path))}\n`).join('');
    writing(join(folder, GITIGNORE), () => appendLines(folder, lines));
  }
}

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
