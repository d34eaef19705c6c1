import { type Cluster, findNode } from '../cluster/cluster.ts';
import { holdsIrreplaceableKey, SERVICE_ACCOUNT_KEY, splitNodeFile } from '../cluster/layout.ts';
import { outdatedFiles } from '../lifecycle/apply/compare.ts';
import { PkiError } from '../support/errors.ts';
import { abridge } from '../support/text.ts';
import { suggest } from '../support/wording.ts';
import { basename } from 'node:path';

/**
 * Refuses to export files that `apply` would change: those of `node`, or of the whole cluster. It
 * writes to the cluster's draft, so read the files first. Returns warnings.
 */
export async function refuseOutdatedFiles(
  cluster: Cluster,
  node: string | undefined,
  now: Date,
): Promise<string[]> {
  const nodes = node === undefined ? undefined : [findNode(cluster, node)];
  const warnings: string[] = [];
  let outdated: string[];
  try {
    outdated = await outdatedFiles(cluster, nodes, now);
  } catch (error) {
    // A node may need its files most when the rest of the folder is damaged.
    if (!(error instanceof PkiError)) throw error;
    warnings.push(`the bundle could not be compared with cluster.yaml: ${error.message}`);
    outdated = withheldKeys(cluster, nodes);
  }
  if (outdated.length === 0) return warnings;
  const names = outdated.map((path) => (nodes ? splitNodeFile(path)!.file : path));
  throw new PkiError(
    'INVALID_CONFIG',
    `${cluster.draft.dir}: the bundle does not match cluster.yaml (${abridge(names)})`,
    { hint: `run ${suggest('apply')}, then export again` },
  );
}

/** The signing and encryption keys that cluster.yaml alone shows not to belong on their nodes. */
function withheldKeys({ config, applied }: Cluster, nodes = config.nodes): string[] {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  return applied.files.filter(holdsIrreplaceableKey).filter((path) => {
    const node = byName.get(splitNodeFile(path)?.node ?? '');
    if (!node) return false;
    if (!node.roles.includes('control-plane')) return true;
    const isCAKey = path.endsWith('.key') && basename(path) !== basename(SERVICE_ACCOUNT_KEY);
    if (!isCAKey || config.nodeCAKeys === 'all') return false;
    return config.nodeCAKeys === 'none' || !path.endsWith('/pki/ca.key');
  });
}
