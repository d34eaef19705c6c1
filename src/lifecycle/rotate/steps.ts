import { resolve } from 'node:path';
import { clusterDir } from '../../cluster/directory.ts';
import type { ClusterNode, Component } from '../../inventory/model.ts';
import { type ComponentName, COMPONENTS } from '../../kubernetes/settings.ts';
import { getOrAdd, groupBy } from '../../support/collections.ts';
import { shellWord } from '../../support/text.ts';
import type { Rewritten } from '../reissue/rewrite.ts';
import { commandFor, nodeNames, runnerOf } from '../reissue/rollout.ts';
import type { Tree } from '../reissue/tree.ts';
import type { FlagChange } from './files.ts';

export type RolloutAction =
  // On a node
  | 'drain'
  | 'stop'
  | 'install'
  | 'set-flag'
  | 'move-leader'
  | 'restart'
  | 'start'
  | 'undrain'
  | 'rejoin'
  // Once
  | 'check'
  | 'update-clients'
  | 'update-cluster'
  | 'renew-kubelets'
  | 'wait';

export interface RolloutStep {
  action: RolloutAction;
  text: string;
  component?: ComponentName;
  /** `NODE` stands for the node's name. */
  command?: string;
  /** For `update-clients` and `renew-kubelets`. */
  files?: string[];
  /** For `set-flag`: the flag, without dashes, and the name of the file beside its present one. */
  flag?: string;
  file?: string;
  /** For `wait`, in ISO 8601. */
  until?: string;
}

/** Steps to take in order: on each of `nodes`, or once if there are none. */
export interface RolloutPhase {
  title: string;
  nodes: string[];
  /** All steps end on one node before they begin on the next. */
  oneAtATime: boolean;
  steps: RolloutStep[];
}

/** What runs on a node: every component by name, and those that must read their files again. */
interface Running {
  node?: ClusterNode;
  components: Map<ComponentName, Component | undefined>;
  affected: Set<ComponentName>;
}

export interface NodeTerms {
  flags: FlagChange[];
  /** Nodes whose kubelet must get its kubeconfig and certificate anew. */
  rejoining: Set<string>;
  /** What the change reaches, for files that no known component reads. */
  reaches: ComponentName[];
}

/**
 * The nodes' part of a roll-out. Everything that reads a changed file restarts, even if it would
 * reload it: connections that are open keep the trust that they began with.
 */
export function nodePhases(tree: Tree, changes: Rewritten[], terms: NodeTerms): RolloutPhase[] {
  const affected = new Map<ClusterNode, Set<ComponentName>>();
  for (const { file } of changes) {
    if (!file?.node) continue;
    const names = getOrAdd(affected, file.node, () => new Set());
    const uses = [...file.uses, ...file.holders.flatMap((holder) => holder.uses)];
    for (const { component } of uses) if (component?.node === file.node) names.add(component.name);
    for (const { name, source, runBy } of file.node.components)
      if (source === file || (runBy === 'systemd' && file.holders.length === 0)) names.add(name);
  }
  const known = tree.inventory.nodes.filter(
    (node) => affected.get(node)?.size || (node.clusterDir && affected.has(node)),
  );
  const names = nodeNames(known);
  const plans = known.map((node) => {
    const components = new Map(node.components.map((component) => [component.name, component]));
    return {
      name: names.get(node)!,
      steps: stepsOn(tree, { node, components, affected: affected.get(node)! }, terms),
    };
  });
  const phases = Array.from(
    groupBy(plans, ({ steps }) => JSON.stringify(steps)).values(),
    (group) =>
      phaseOf(
        group.map(({ name }) => name),
        group[0]!.steps,
      ),
  );
  const hasServer = known.some(({ components }) =>
    components.some(({ name }) => name === 'kube-apiserver'),
  );
  if (hasServer || tree.clusterDir)
    return phases.sort((a, b) => Number(b.oneAtATime) - Number(a.oneAtATime));

  // A plain folder of files does not say where they are used.
  const unknown = [COMPONENTS.slice(0, 4), COMPONENTS.slice(4)].flatMap((own) => {
    const reached = own.filter((name) => terms.reaches.includes(name));
    const running = {
      components: new Map(own.map((name) => [name, undefined])),
      affected: new Set(reached),
    };
    return reached.length > 0 ? phaseOf([], stepsOn(tree, running, terms)) : [];
  });
  return [...unknown, ...phases];
}

function phaseOf(nodes: string[], steps: RolloutStep[]): RolloutPhase {
  const has = (action: RolloutAction): boolean => steps.some((step) => step.action === action);
  const title = has('drain') ? 'Control planes' : has('move-leader') ? 'etcd members' : 'Nodes';
  return { title, nodes, oneAtATime: title !== 'Nodes', steps };
}

function stepsOn(
  tree: Tree,
  { node, components, affected }: Running,
  terms: NodeTerms,
): RolloutStep[] {
  const flags = Array.from(
    groupBy(
      terms.flags.filter(({ component }) => components.has(component)),
      ({ flag }) => flag,
    ).values(),
    ([change]) => change!,
  );
  const needs = (name: ComponentName): boolean =>
    affected.has(name) || flags.some(({ component }) => component === name);
  const server = components.get('kube-apiserver');
  // An API server is lost with the etcd member beside it.
  const drains = components.has('kube-apiserver') && (needs('etcd') || needs('kube-apiserver'));
  const restart = (name: ComponentName, text = `Restart ${name}`): RolloutStep[] => {
    const component = components.get(name);
    return needs(name)
      ? [{ action: 'restart', component: name, text, command: component && commandFor(component) }]
      : [];
  };
  const steps: (RolloutStep | RolloutStep[] | false)[] = [
    drains && [
      { action: 'drain', text: 'Take it out of the load balancer; let its requests end' },
      {
        action: 'stop',
        component: 'kube-apiserver',
        text: 'Stop kube-apiserver',
        command: server && toggle(server, 'stop'),
      },
    ],
    node?.clusterDir
      ? {
          action: 'install',
          text: 'Install its bundle',
          command: `pki export node NODE --overwrite${dirWords(tree)}`,
        }
      : {
          action: 'install',
          text: 'Copy its changed files to it, unless they were changed in place',
        },
    flags.map(({ component, flag, file }) => ({
      action: 'set-flag',
      component,
      flag,
      file,
      text: `Point ${component}'s --${flag} at ${file}`,
    })),
    needs('etcd') && {
      action: 'move-leader',
      component: 'etcd',
      text: 'If its etcd leads: hold new requests at the load balancer, move the leadership, release them, and wait half a second',
      command: 'etcdctl move-leader OTHER_MEMBER_ID',
    },
    restart('etcd', 'Restart etcd, and wait until it is healthy'),
    drains && [
      {
        action: 'start',
        component: 'kube-apiserver',
        text: 'Start kube-apiserver',
        command: server && toggle(server, 'start'),
      },
      { action: 'undrain', text: 'Return it to the load balancer once /readyz answers' },
    ],
    restart('kube-controller-manager'),
    restart('kube-scheduler'),
    node !== undefined &&
      terms.rejoining.has(node.name) && {
        action: 'rejoin',
        component: 'kubelet',
        text: 'Have the kubelet join again with its token',
        command:
          'rm -f /etc/kubernetes/kubelet.conf /var/lib/kubelet/pki/kubelet-client-current.pem',
      },
    restart('kubelet'),
    restart('kube-proxy'),
  ];
  return steps.filter((step) => step !== false).flat();
}

/** ` --dir DIR`, unless the cluster folder would be found without it. */
export const dirWords = (tree: Tree): string =>
  resolve(clusterDir()) === tree.clusterDir
    ? ''
    : ` --dir ${shellWord(tree.shown(tree.clusterDir!))}`;

function toggle(component: Component, verb: 'stop' | 'start'): string {
  const runner = runnerOf(component);
  if (runner !== 'static-pod') return `systemctl ${verb} ${shellWord(runner.unit)}`;
  const name = shellWord(component.source?.path.split('/').at(-1) ?? `${component.name}.yaml`);
  // The kubelet passes over a manifest whose name starts with a dot.
  const [from, to] = verb === 'stop' ? [name, `.${name}`] : [`.${name}`, name];
  // One that was installed meanwhile is not written over.
  return `cd /etc/kubernetes/manifests && mv ${verb === 'start' ? '-n ' : ''}${from} ${to}`;
}
