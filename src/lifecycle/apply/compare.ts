import { type Authorities, readAuthorities } from '../../cluster/authorities.ts';
import { type Cluster, findNode } from '../../cluster/cluster.ts';
import { nodeFile, splitNodeFile } from '../../cluster/layout.ts';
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
 * The files of a node's bundle that `apply` would write or delete. It plans for that node alone, so
 * the size of the cluster hardly counts, and leaves the result in the cluster's draft.
 */
export async function outdatedFiles(
  fullCluster: Cluster,
  name: string,
  now: Date,
): Promise<string[]> {
  const { draft, applied } = fullCluster;
  const node = findNode(fullCluster, name);
  const cluster = {
    ...fullCluster,
    config: { ...fullCluster.config, nodes: [node], users: [], servers: [] },
  };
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
  return unique(outdated)
    .filter((path) => path.startsWith(nodeFile(node.name, '')))
    .map((path) => splitNodeFile(path)!.file)
    .sort();
}
