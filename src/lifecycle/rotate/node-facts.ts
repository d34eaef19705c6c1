import { KUBEADM } from '../../distributions/kubeadm.ts';
import type { ComponentName } from '../../kubernetes/components.ts';
import type { ComponentFacts, NodeFacts } from '../../rollout/facts.ts';
import type { RolloutAction } from '../../rollout/model.ts';
import { groupBy } from '../../support/collections.ts';
import { treeNodeFacts } from '../reissue/node-facts.ts';
import { openTreeCluster } from '../reissue/recorded-facts.ts';
import type { TreeWrite } from '../reissue/changed-files.ts';
import type { Tree } from '../reissue/tree.ts';
import type { FlagChange } from './files.ts';
import { tokenJoinedNodes } from './cut-off.ts';
import type { Rotation } from './state.ts';
import { servesAs } from '../../kubernetes/trust-domains.ts';

/** kubeadm's controller manager signs with ca.crt, and exits when that file holds two CAs. */
const SIGNER_FLAG = { flag: 'cluster-signing-cert-file', file: 'ca-signer.crt' };

/** A kubelet prefers what it renewed itself to kubelet.conf, and so would stay with the old CA. */
const SELF_RENEWED_CREDENTIALS = KUBEADM.selfManaged.map(({ credential }) => credential);

/** The nodes that a stage of a rotation affects. */
export function stageNodeFacts(
  tree: Tree,
  stage: { rotation: Rotation; move: string; changes: TreeWrite[]; flags: FlagChange[] },
): NodeFacts[] {
  const { rotation, move, changes } = stage;
  const isCluster = rotation.keys.some(({ authorities }) => servesAs(authorities, 'cluster'));
  const rejoining = new Set(isCluster ? tokenJoinedNodes(tree) : []);
  const rotating = new Set(isCluster && move === 'sign' ? kubeadmNodes(tree) : []);
  const uses = changes.flatMap(({ file }) =>
    file ? [file, ...file.containers].flatMap((source) => source.uses) : [],
  );
  const flags = distinctFlags(stage.flags);
  // A cluster folder cannot edit the manifests that kubeadm wrote.
  const addsSecondCA = tree.clusterDir !== undefined && isCluster && move === 'trust';
  const withFlags = (component: ComponentFacts): ComponentFacts => {
    const { name, runner, changedFileFlags } = component;
    const repointed = flags
      .filter((change) => change.component === name)
      .map(({ flag, file }) => ({ flag, file }));
    const isKubeadmSigner = name === 'kube-controller-manager' && runner?.kind === 'static-pod';
    if (addsSecondCA && isKubeadmSigner && changedFileFlags.length > 0) repointed.push(SIGNER_FLAG);
    return { ...component, repointed };
  };
  return Array.from(treeNodeFacts(tree, changes, uses).values(), (node) => ({
    ...node,
    components: node.components.map(withFlags),
    rejoins: rejoining.has(node.name),
    staleFiles: rotating.has(node.name) ? SELF_RENEWED_CREDENTIALS : [],
  }));
}

/** The nodes of a cluster folder that run as under kubeadm, and have a kubelet.conf in their bundle. */
const kubeadmNodes = (tree: Tree): string[] =>
  (openTreeCluster(tree)?.config.nodes ?? [])
    .filter(({ runner, join }) => runner === 'static-pods' && join !== 'token')
    .map(({ name }) => name);

/** A plain folder of files does not say where they are used. */
export function unknownNodeActions(
  tree: Tree,
  known: NodeFacts[],
  affected: ComponentName[],
  flags: FlagChange[],
): RolloutAction[] {
  const hasServer = known.some(({ components }) =>
    components.some(({ name }) => name === 'kube-apiserver'),
  );
  if (hasServer || tree.clusterDir) return [];
  return [
    ...distinctFlags(flags).map((change) => ({ action: 'set-flag' as const, ...change })),
    {
      action: 'manual',
      code: 'update-unknown-nodes',
      text: `Copy the changed files to the nodes that use them, and restart there: ${affected.join(', ')}. Take the control planes first, one at a time, each out of the load balancer until it is ready again`,
    },
  ];
}

const distinctFlags = (flags: FlagChange[]): FlagChange[] =>
  Array.from(
    groupBy(flags, ({ component, flag }) => `${component} ${flag}`).values(),
    ([change]) => change!,
  );
