import { openCluster } from '../../cluster/cluster.ts';
import { changeAction, type ChangedFile, type DraftedWrite } from '../../cluster/draft.ts';
import type { InventoryFile } from '../../inventory/model.ts';
import { formatDate } from '../../support/duration.ts';
import type { Reissue } from './reissue.ts';
import { fileAt, type Tree } from './tree.ts';

/** A drafted write, with the file that the scan found there, if it is not a new one. */
export interface TreeWrite extends DraftedWrite {
  file: InventoryFile | undefined;
}

export function draftedWrites(tree: Tree): TreeWrite[] {
  return tree.draft
    .files()
    .map((write) => Object.assign(write, { file: fileAt(tree, write.absolutePath) }));
}

/** The writes as a result reports them, without our own state files. */
export function listChanges({ displayPath, stateDir }: Tree, writes: TreeWrite[]): ChangedFile[] {
  return writes
    .filter(({ absolutePath }) => !absolutePath.startsWith(`${stateDir}/`))
    .map((write) => ({
      path: write.file?.path ?? displayPath(write.absolutePath),
      action: changeAction(write),
      reason: write.reason,
    }))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

/**
 * After a change to CAs or keys in a cluster folder, drafts the copies that no scan would find, such
 * as a CA inside authentication.yaml.
 */
export async function addDerivedFiles({ tree, notes }: Reissue): Promise<void> {
  const { draft } = tree;
  if (tree.clusterDir === undefined || draft.changes().length === 0) return;
  const { planApply } = await import('../apply/plan.ts');
  const cluster = openCluster(draft);
  const applied = await planApply(cluster, tree);
  for (const { path, reason } of applied.issued)
    notes.push(`${draft.displayPath(path)}: issued to match cluster.yaml (${reason})`);
  for (const { path, notAfter } of applied.retired)
    notes.push(
      `${draft.displayPath(path)}: no longer wanted, but valid until ${formatDate(notAfter)}`,
    );
}
