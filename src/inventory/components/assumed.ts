import { existsSync } from 'node:fs';
import { DISTRIBUTIONS } from '../../distributions/distributions.ts';
import type { Distribution } from '../../distributions/model.ts';
import { PLAIN_SYSTEMD } from '../../distributions/systemd.ts';
import type { ComponentName } from '../../kubernetes/components.ts';
import { FILE_FLAGS } from '../../kubernetes/file-flags.ts';
import { KUBERNETES_DIR } from '../../kubernetes/paths.ts';
import type { ClusterNode } from '../model.ts';
import type { Scanner } from '../scan/scan.ts';
import { emptySettings } from './settings.ts';

/** Where no manifest or unit runs a component, its flags are guessed from the files' names. */
export function assumeUsualFiles(scanner: Scanner, node: ClusterNode, name: ComponentName): void {
  let component = node.components.find((candidate) => candidate.name === name);
  if (component && component.runBy !== 'config-file') return;
  const wasScanned = (path: string): boolean => scanner.byName.has(path);
  const distribution = (node.clusterDir ? [PLAIN_SYSTEMD] : DISTRIBUTIONS).find((candidate) =>
    localPaths(scanner, node, candidate, candidate.layout?.markerFiles[name] ?? []).some(
      wasScanned,
    ),
  );
  if (!distribution) return;

  const rows = FILE_FLAGS[name].filter(({ purpose }) => !component || purpose === 'kubeconfig');
  if (!component) {
    component = {
      ...emptySettings(),
      name,
      node,
      runBy: 'assumed',
      distribution,
      source: undefined,
      uses: [],
    };
    node.components.push(component);
  }
  for (const { flag, purpose } of rows) {
    const paths = localPaths(
      scanner,
      node,
      distribution,
      distribution.layout!.filesFor(name, flag),
    );
    // The scan keeps no file that holds only configuration.
    const path = paths.find(purpose === 'config' ? existsSync : wasScanned);
    if (path && !component.flags.has(flag)) component.flags.set(flag, [path]);
  }
}

/** Where on this machine a distribution would keep these files of `node`. */
function localPaths(
  { resolver }: Scanner,
  node: ClusterNode,
  { configDir }: Distribution,
  files: string[],
): string[] {
  // A node that is only a folder may be a copy of the configuration folder, or of its pki/ alone.
  const root = configDir === KUBERNETES_DIR ? undefined : resolver.findMachine(node.dir).root;
  const dir = root === undefined ? node.dir : root + configDir;
  return files.flatMap((file) => [`${dir}/${file}`, `${dir}/${file.replace('pki/', '')}`]);
}
