import { readlinkSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { CLUSTER_FILE } from '../cluster/directory.ts';
import { authorityFiles, nextAuthorityFiles, SERVICE_ACCOUNT_KEY } from '../cluster/layout.ts';
import { ISSUERS } from '../profiles/schema.ts';
import type { FileChange } from '../store/changes.ts';
import { pathResolver } from '../store/targets.ts';
import { PkiError } from '../support/errors.ts';
import type { PlannedWrite } from './reach.ts';

/** The files of a cluster folder that nothing can make again, whether a plan reads them or not. */
export function irreplaceablePaths(clusterDir: string): string[] {
  const authorities = ISSUERS.flatMap((each) => [authorityFiles(each), nextAuthorityFiles(each)]);
  return [
    ...authorities.flatMap(({ certificate, key }) => [certificate, key]),
    SERVICE_ACCOUNT_KEY,
    'ca/encryption.yaml',
    CLUSTER_FILE,
  ].map((path) => join(resolve(clusterDir), path));
}

/**
 * Through links, two paths can be one file. Throws if a write would delete or replace the file that
 * one of the `kept` paths leads to, or delete a link on the way there.
 */
export function refuseHarmToKeptFiles(writes: PlannedWrite[], kept: string[]): void {
  const find = pathResolver();
  const writesByTarget = new Map<string, FileChange>();
  for (const write of writes) {
    if (write.inPlace && write.content !== null) continue;
    const { path, status } = find(write.path, write.content !== null);
    if (status) writesByTarget.set(path, write);
  }
  if (writesByTarget.size === 0) return;

  const written = new Set(writes.map(({ path, absolutePath }) => absolutePath ?? path));
  for (const path of kept) {
    if (written.has(path)) continue;
    const seen = new Set<string>();
    for (let step = find(path, false); step.status && !seen.has(step.path);) {
      const write = writesByTarget.get(step.path);
      if (write) throw sameFileError(write, path);
      if (!step.status.isSymbolicLink()) break;
      seen.add(step.path);
      const target = readlinkSync(step.path);
      step = find(isAbsolute(target) ? target : dirname(step.path) + sep + target, false);
    }
  }
}

function sameFileError({ path, content }: FileChange, kept: string): PkiError {
  const verb = content === null ? 'delete' : 'replace';
  return new PkiError(
    'WRITE_FAILED',
    `cannot ${verb} ${path}: through a link it is also ${kept}, which must stay; nothing was written`,
    { hint: 'put a copy in the place of the link (cp -aL), then run the command again' },
  );
}
