import { join } from 'node:path';
import { openCluster } from '../../cluster/cluster.ts';
import { formatDate } from '../../support/duration.ts';
import type { Reissue } from './reissue.ts';
import type { Rewritten } from './rewrite.ts';
import { fileAt } from './tree.ts';
import { draftFromScan } from '../apply/scanned-draft.ts';

/**
 * The files of a change to CAs or keys. In a cluster folder, `apply` then derives from them the
 * copies that no scan would find, such as a CA inside authentication.yaml.
 */
export async function spreadChanges(reissue: Reissue): Promise<Rewritten[]> {
  const { tree, rewrite, events, notes } = reissue;
  const changes = await rewrite.changes();
  const { clusterDir } = tree;
  if (clusterDir === undefined || changes.length === 0) return changes;

  const draft = draftFromScan(tree.inventory, clusterDir, tree.shown(clusterDir), tree.keyring);
  const isInside = ({ name }: { name: string }): boolean => name.startsWith(`${clusterDir}/`);
  const inner = (name: string): string => name.slice(clusterDir.length + 1);
  for (const { name, content, reason, mode } of changes.filter(isInside))
    draft.write(inner(name), content as string | Buffer | null, reason, mode);
  const { planApply } = await import('../apply/plan.ts');
  const applied = await planApply(openCluster(draft), tree);
  for (const event of draft.events) events.push(event);
  for (const { path, reason } of applied.issued)
    notes.push(`${draft.shown(path)}: issued as pki apply would (${reason})`);
  for (const { path, notAfter } of applied.retired)
    notes.push(`${draft.shown(path)}: no longer wanted, but valid until ${formatDate(notAfter)}`);

  const own = new Map(changes.map((change) => [change.name, change]));
  const reasons = new Map(
    draft.changes().map(({ path, reason }) => [join(clusterDir, path), reason]),
  );
  const drafted = draft.files().map((change): Rewritten => {
    const { path: name } = change;
    const precious = change.precious || own.get(name)?.precious;
    const reason = own.get(name)?.reason ?? reasons.get(name)!;
    // What the plan read first is what it must still find.
    const expected = own.get(name)?.expected ?? change.expected;
    return { ...change, name, file: fileAt(tree, name), reason, precious, expected };
  });
  return [...drafted, ...changes.filter((change) => !isInside(change))];
}
