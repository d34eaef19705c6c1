import type { ClusterNode, PemContainer } from '../../inventory/model.ts';
import { applicableActions } from '../../rollout/actions.ts';
import type { Rollout } from '../../rollout/model.ts';
import { planRollout } from '../../rollout/plan.ts';
import { formatDate, timestamp } from '../../support/duration.ts';
import { treeNodeFacts } from '../reissue/node-facts.ts';
import type { Reissue } from '../reissue/reissue.ts';
import type { TreeWrite } from '../reissue/changed-files.ts';
import { clusterActions, updateClientActions, treeLocation } from '../reissue/rollout.ts';

/** What a renewal asks of the nodes, the clients and the cluster, and by when. */
export function renewalRollout(reissue: Reissue, changes: TreeWrite[]): Rollout {
  const { tree, editor, renewed } = reissue;
  if (changes.length === 0) return [];
  // If nothing was renewed, a bundle only caught up with a rotation, and that is due now.
  const by = renewed.map(({ replaces }) => replaces.notAfter).sort()[0] ?? tree.now.toISOString();
  const containers = editor.editedContainers();
  const expiries = firstExpiries(reissue, containers);
  const uses = containers.flatMap((container) => container.uses);
  const nodes = Array.from(treeNodeFacts(tree, changes, uses), ([node, facts]) => {
    const expiry = expiries.get(node);
    return { ...facts, by: expiry === undefined ? by : timestamp(expiry) };
  });
  const [caExpiry] = renewed
    .flatMap(({ isCA, replaces }) => (isCA ? replaces.notAfter : []))
    .sort();
  const last = applicableActions(
    caExpiry !== undefined && {
      action: 'manual',
      code: 'trust-elsewhere',
      text: `Before ${formatDate(caExpiry)}, replace the old CA wherever else it is trusted: on other nodes, in kubeconfigs, in cluster-info and in caBundles. Then restart the pods that call the API server`,
    },
  );
  const once = {
    clients: updateClientActions(tree, changes),
    cluster: clusterActions(tree, changes),
    last,
  };
  return planRollout({ location: treeLocation(tree), nodes, once, by });
}

/** When the first of the replaced certificates that a node's components have loaded expires. */
function firstExpiries(
  { successors }: Reissue,
  containers: PemContainer[],
): Map<ClusterNode, number> {
  const expiries = new Map<ClusterNode, number>();
  for (const { certificates, uses } of containers) {
    const replaced = certificates.filter(({ found }) => successors.has(found));
    for (const node of uses.flatMap(({ component }) => component?.node ?? []))
      for (const { certificate } of replaced)
        expiries.set(node, Math.min(+certificate.notAfter, expiries.get(node) ?? Infinity));
  }
  return expiries;
}
