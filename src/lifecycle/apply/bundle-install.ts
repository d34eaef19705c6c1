import { statSync } from 'node:fs';
import type { Cluster } from '../../cluster/cluster.ts';
import type { NodeConfig } from '../../cluster/config/schema.ts';
import { DEFAULT_INSTALL_DIR, holdsIrreplaceableKey, nodeFile } from '../../cluster/layout.ts';
import { componentFlags } from '../../cluster/wanted/flags.ts';
import { SELF_MANAGED_FILES } from '../../distributions/distributions.ts';
import { parseKubeconfig } from '../../kubeconfig/read.ts';
import type { ComponentFacts, NodeFileChange, NodeFiles } from '../../rollout/facts.ts';
import type { FileChange } from '../../store/changes.ts';
import { SECRET_MODE } from '../../store/create-file.ts';
import { unique } from '../../support/collections.ts';
import { unlessDamaged } from '../../support/errors.ts';

export function nodeFileChange(path: string, { content, mode }: FileChange): NodeFileChange {
  return { path, mode: content === null ? undefined : (mode ?? SECRET_MODE) & 0o777 };
}

/** What a node must take from its bundle. `changes` are by their path in the bundle. */
export function bundleInstall(
  cluster: Cluster,
  node: NodeConfig,
  changes: Map<string, FileChange>,
  components: ComponentFacts[],
): NodeFiles {
  const changed = Array.from(changes, ([path, change]): NodeFileChange => {
    const own = SELF_MANAGED_FILES.find(({ file }) => file === path);
    const keepIfItHolds = own && keepsClusters(change) ? own.credential : undefined;
    return { ...nodeFileChange(path, change), keepIfItHolds };
  });
  const unchanged = neededFiles(cluster, node, changed, components)
    .filter((path) => !changes.has(path))
    .flatMap((path): NodeFileChange[] => {
      const source = cluster.draft.displayPath(nodeFile(node.name, path));
      const status = statSync(source, { throwIfNoEntry: false });
      const keepIfItHolds = SELF_MANAGED_FILES.find(({ file }) => file === path)?.credential;
      return status ? [{ path, mode: status.mode & 0o777, keepIfItHolds }] : [];
    });
  return {
    from: 'bundle',
    folder: cluster.draft.displayPath(`nodes/${node.name}`),
    targetFolder: DEFAULT_INSTALL_DIR,
    changes: [...changed, ...unchanged].sort((a, b) => (a.path < b.path ? -1 : 1)),
  };
}

/**
 * An adopted node has never had its whole bundle. So a certificate goes with its key, and new flags
 * go with every file that they name.
 */
function neededFiles(
  cluster: Cluster,
  node: NodeConfig,
  changed: NodeFileChange[],
  components: ComponentFacts[],
): string[] {
  const keys = changed
    .filter(({ path, mode }) => mode !== undefined && path.endsWith('.crt'))
    .map(({ path }) => path.replace(/crt$/, 'key'))
    .filter((path) => !holdsIrreplaceableKey(nodeFile(node.name, path)));
  const named = components
    .filter(({ hasNewFlags }) => hasNewFlags)
    .flatMap(({ name }) => Object.values(componentFlags(cluster, node, name)))
    .flatMap((value) => (typeof value === 'object' && 'file' in value ? value.file : []));
  return unique([...keys, ...named]);
}

/** Whether a kubeconfig still has the same server and CAs, so that only its credential is new. */
function keepsClusters({ path, expected, content }: FileChange): boolean {
  if (!expected || !content) return false;
  const [before, after] = [expected, content].map((text) =>
    unlessDamaged(() => JSON.stringify(parseKubeconfig(Buffer.from(text), path).data.clusters)),
  );
  return before === after;
}
