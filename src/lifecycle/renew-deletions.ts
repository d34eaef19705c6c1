import { relative } from 'node:path';
import { Draft } from '../cluster/draft.ts';
import type { Rewritten } from './renew-rewrite.ts';
import { clusterOf } from './renew-standing.ts';
import type { Tree } from './renew-tree.ts';
import { resourceSteps } from './resource-steps.ts';

/**
 * The commands that delete what `changes` take out of a cluster folder's resources/. A change that
 * applies edits of cluster.yaml must give them, as the next `apply` will find nothing to do.
 */
export function deletionsAfter(tree: Tree, changes: Rewritten[]): string[] {
  const dir = tree.clusterDir!;
  const manifests = changes.filter(({ name }) => name.startsWith(`${dir}/resources/`));
  if (manifests.length === 0) return [];
  const draft = new Draft(dir);
  for (const { name, content, reason } of manifests)
    draft.write(relative(dir, name), content as string | Buffer | null, reason);
  return resourceSteps({ ...clusterOf(tree)!, draft }, draft.changes()).deletions;
}
