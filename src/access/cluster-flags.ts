import { join } from 'node:path';
import { openCluster } from '../cluster/cluster.ts';
import { nodesWithRole } from '../cluster/config/config.ts';
import { componentFlags } from '../cluster/wanted/flags.ts';
import { nodeFile } from '../cluster/layout.ts';
import type { ComponentFlags } from '../kubernetes/flags.ts';

/** The first control plane's API server flags, with paths that point into the cluster folder. */
export function apiServerFlags(dir: string): ComponentFlags['get'] {
  const cluster = openCluster(dir);
  const node = nodesWithRole(cluster.config, 'control-plane')[0];
  const flags = node ? componentFlags(cluster, node, 'kube-apiserver') : {};
  return (name) =>
    [flags[name] ?? []]
      .flat()
      .map((value) =>
        typeof value === 'string' ? value : join(dir, nodeFile(node!.name, value.file)),
      );
}
