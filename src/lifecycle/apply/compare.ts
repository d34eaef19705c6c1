import { type Authorities, readAuthorities } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { splitNodeFile } from '../../cluster/layout.ts';
import {
  destinationFiles,
  type WantedCredential,
  wantedCredentials,
} from '../../cluster/wanted/credentials.ts';
import { type WantedFile, wantedFiles } from '../../cluster/wanted/files.ts';
import { staticTokens } from '../../cluster/wanted/static-tokens.ts';
import { sameBytes } from '../../support/bytes.ts';
import { mapConcurrently, unique } from '../../support/collections.ts';
import type { Progress } from '../../support/progress.ts';
import { takeImported } from '../outside-ca/leaf-requests.ts';
import { CredentialPlanner } from './credentials.ts';
import type { ExistingCredential } from './destinations.ts';

// The steps of `apply` that compare a folder with its cluster.yaml. None needs a CA's key.

interface CompareOptions {
  now: Date;
  onProgress?: Progress;
  offer?: (wanted: WantedCredential) => ExistingCredential | undefined;
}

/** Finds which credentials are due, and brings the copies of the others up to date. */
export async function planCredentials(
  cluster: Cluster,
  authorities: Authorities,
  { now, onProgress, offer }: CompareOptions,
): Promise<{ credentials: WantedCredential[]; planner: CredentialPlanner }> {
  const { draft, config } = cluster;
  const credentials = wantedCredentials(cluster);
  const planner = new CredentialPlanner(cluster, authorities, now);
  let done = 0;
  await mapConcurrently(credentials, 1, async (wanted) => {
    const offered =
      offer?.(wanted) ?? (config.externalCA ? takeImported(draft, wanted) : undefined);
    await planner.plan(wanted, offered);
    onProgress?.('Checking', ++done, credentials.length);
  });
  return { credentials, planner };
}

/** Drafts those of `files` that are missing or differ. Returns the paths of all. */
export function draftFiles({ draft }: Cluster, files: WantedFile[]): string[] {
  for (const { path, content, mode } of files) {
    const present = draft.content(path);
    if (present !== undefined && sameBytes(present, content)) continue;
    draft.write(path, content, draft.original(path) ? 'out of date' : 'new', { mode });
  }
  return files.map(({ path }) => path);
}

/**
 * The files that `apply` would write or delete in the bundles of `nodes`, or else in all bundles and
 * for all users. It plans for those alone, so the size of the cluster hardly counts, and leaves the
 * result in the cluster's draft.
 */
export async function outdatedFiles(
  fullCluster: Cluster,
  nodes: Cluster['config']['nodes'] | undefined,
  now: Date,
): Promise<string[]> {
  const { draft, applied } = fullCluster;
  const narrowed = nodes && { nodes, users: [], servers: [] };
  const cluster = { ...fullCluster, config: { ...fullCluster.config, ...narrowed } };
  const authorities = readAuthorities(draft);
  const { credentials, planner } = await planCredentials(cluster, authorities, { now });
  const wanted = new Set([
    ...credentials.flatMap(({ destinations }) => destinations.flatMap(destinationFiles)),
    ...draftFiles(cluster, wantedFiles(cluster, authorities, staticTokens(fullCluster))),
  ]);
  const outdated = [
    ...planner.due.flatMap((due) => due.wanted.destinations.flatMap(destinationFiles)),
    ...draft.changes().map(({ path }) => path),
    ...applied.files.filter((path) => !wanted.has(path)),
  ];
  const names = new Set(cluster.config.nodes.map(({ name }) => name));
  const isCompared = (path: string): boolean =>
    names.has(splitNodeFile(path)?.node ?? '') || (!nodes && path.startsWith('users/'));
  return unique(outdated).filter(isCompared).sort();
}
