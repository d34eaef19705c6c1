import { findNode, openCluster } from '../cluster/cluster.ts';
import { type ComponentName, COMPONENTS, componentsOn } from '../kubernetes/components.ts';
import { componentFlags, formatFlags } from '../cluster/wanted/flags.ts';
import { PkiError } from '../support/errors.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { option } from '../support/wording.ts';

export interface FlagsOptions {
  dir?: string;
  component: ComponentName;
  /** May be left out if just one node runs the component. */
  node?: string;
  /** Where the node's bundle is installed. Default: `/etc/kubernetes`. */
  installDir?: string;
}

/** A component's security flags, each as `--flag=value`. */
export function flags({ dir, component, node: name, installDir }: FlagsOptions): string[] {
  if (!COMPONENTS.includes(component)) {
    throw new PkiError('USAGE', `unknown component "${component}"`, {
      hint: didYouMean(component, COMPONENTS),
    });
  }
  const cluster = openCluster(dir);
  const hosts = cluster.config.nodes.filter((node) => componentsOn(node).includes(component));
  const node = name === undefined ? hosts[0] : findNode(cluster, name);
  const hint = didYouMean(
    '',
    hosts.map((host) => `${option('node')} ${host.name}`),
  );
  if (name === undefined && hosts.length > 1)
    throw new PkiError('USAGE', `several nodes run ${component}`, { hint });
  if (!node || !hosts.includes(node)) {
    throw new PkiError('USAGE', `${name ?? 'the cluster'} does not run ${component}`, { hint });
  }
  return formatFlags(componentFlags(cluster, node, component), installDir);
}
