import { type Component, COMPONENTS } from '../kubernetes/components.ts';
import { shellWord } from '../support/text.ts';

/** A component that reads a changed file, by the flag (without dashes) that names it. */
export interface ChangedUse {
  node: string;
  component: Component;
  flag: string;
}

export interface Restart {
  node: string;
  component: Component;
  /** False if the component picks up all of the change by itself, once the files are in place. */
  needed: boolean;
}

/** The flags whose files a running component reads again. All others load only at its start. */
const RELOADED: Partial<Record<Component, string[]>> = {
  etcd: [
    'cert-file',
    'key-file',
    'peer-cert-file',
    'peer-key-file',
    'client-crl-file',
    'peer-crl-file',
  ],
  'kube-apiserver': [
    'tls-cert-file',
    'tls-private-key-file',
    'client-ca-file',
    'requestheader-client-ca-file',
  ],
  'kube-controller-manager': ['cluster-signing-cert-file', 'cluster-signing-key-file'],
};

/** One entry a node and component, in the order in which to restart them on each node. */
export function restartsFor(uses: Iterable<ChangedUse>): Restart[] {
  const byNode = new Map<string, Map<Component, boolean>>();
  for (const { node, component, flag } of uses) {
    const needs = byNode.get(node) ?? new Map<Component, boolean>();
    byNode.set(
      node,
      needs.set(component, needs.get(component) || !RELOADED[component]?.includes(flag)),
    );
  }
  return [...byNode].flatMap(([node, needs]) =>
    COMPONENTS.filter((name) => needs.has(name)).map((component) => ({
      node,
      component,
      needed: needs.get(component)!,
    })),
  );
}

export type Runner = 'static-pod' | { unit: string };

/** The command, on its node, that restarts a static pod or else a systemd unit. */
export function restartCommand(component: Component, how: Runner): string {
  // Deleting a static pod with kubectl removes only its mirror; the kubelet restarts a stopped one.
  if (how === 'static-pod') return `crictl stop $(crictl ps -q --name '^${component}$')`;
  return `systemctl restart ${shellWord(how.unit)}`;
}
