import { groupBy } from '../support/collections.ts';
import type { NodeFacts, OncePhase, RolloutFacts } from './facts.ts';
import type { PhaseKind, Rollout, RolloutAction, RolloutPhase } from './model.ts';
import { nodeActions } from './node-actions.ts';
import { describeAction } from './describe.ts';

/** In the order of the phases. */
const TITLES: Record<PhaseKind, string> = {
  first: 'First',
  'unknown-nodes': 'On the nodes',
  'etcd-members': 'etcd members',
  'control-planes': 'Control planes',
  nodes: 'Nodes',
  clients: 'Clients',
  cluster: 'Inside the cluster',
  last: 'Afterwards',
};
const ORDER = Object.keys(TITLES);

/** The steps that bring a change to the cluster, ordered so that no request fails. */
export function planRollout(facts: RolloutFacts): Rollout {
  const { nodes = [], once = {} } = facts;
  // Nodes that differ only in their names, folders and dates share a phase.
  const nodeGroups = groupBy(nodes, ({ files, components, isNew, rejoins, staleFiles }) =>
    JSON.stringify([
      { ...files, folder: undefined, paths: undefined },
      components,
      isNew,
      rejoins,
      staleFiles,
    ]),
  );
  return [
    ...Array.from(nodeGroups.values(), (group) => nodePhase(group, facts)),
    ...Object.entries(once).map(([kind, actions]) => oncePhase(kind as OncePhase, actions, facts)),
  ]
    .filter(({ steps }) => steps.length > 0)
    .sort((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind));
}

function nodePhase(
  group: NodeFacts[],
  { location, isRotation = false }: RolloutFacts,
): RolloutPhase {
  const { components, isNew } = group[0]!;
  const runs = (component: string): boolean => components.some(({ name }) => name === component);
  const kind = runs('kube-apiserver') ? 'control-planes' : runs('etcd') ? 'etcd-members' : 'nodes';
  const nodes = group.map(({ name }) => name);
  return {
    kind,
    title: TITLES[kind],
    nodes,
    // The first etcd member of a new cluster is not ready until others have started.
    oneAtATime: kind !== 'nodes' && !isNew,
    by: group.flatMap(({ by }) => by ?? []).sort()[0],
    steps: nodeActions(group, isRotation).map((action) => describeAction(action, nodes, location)),
  };
}

function oncePhase(
  kind: OncePhase,
  actions: RolloutAction[],
  { location, by }: RolloutFacts,
): RolloutPhase {
  const steps = actions.map((action) => describeAction(action, [], location));
  return { kind, title: TITLES[kind], nodes: [], oneAtATime: false, by, steps };
}
