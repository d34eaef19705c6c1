import { hash } from 'node:crypto';
import { statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { FileChange } from '../store/changes.ts';
import { SECRET_MODE } from '../store/create-file.ts';
import { sameBytes } from '../support/bytes.ts';
import { readIfPresent } from '../support/files.ts';

/**
 * Running a guide's script a second time must not destroy a key. Any of them may be one that a
 * cluster depends on: a CA's, or the one that signs its tokens.
 */
export function backUpReplacedKeys(
  base: string,
  files: { path: string; content: string | Buffer; mode: number }[],
): { kept: FileChange[]; warnings: string[] } {
  const replaced = files.flatMap(({ path, content, mode }) => {
    const isFile = statSync(path, { throwIfNoEntry: false })?.isFile();
    const old = isFile ? readIfPresent(path) : undefined;
    if (!old?.length || sameBytes(old, content)) return [];
    const isKey = mode === SECRET_MODE || old.includes('PRIVATE KEY-----');
    return [{ path, old, isKey }];
  });
  const keys = replaced.filter(({ isKey }) => isKey);
  if (keys.length === 0) return { kept: [], warnings: [] };

  const shortHash = hash('sha256', Buffer.concat(keys.map(({ old }) => old))).slice(0, 8);
  const copyPath = (path: string): string =>
    join(dirname(path), `.replaced-${shortHash}-${basename(path)}`);
  return {
    kept: replaced
      .filter(({ path, isKey }) => isKey || path === `${base}.pem`)
      .map(({ path, old, isKey }) => ({
        path: copyPath(path),
        content: old,
        mode: isKey ? SECRET_MODE : 0o644,
      })),
    warnings: keys.map(
      ({ path }) => `${path} held another key, which is kept as ${copyPath(path)}`,
    ),
  };
}
