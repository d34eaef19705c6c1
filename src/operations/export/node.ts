import { resolve } from 'node:path';
import { type Cluster, openCluster } from '../../cluster/cluster.ts';
import { readBundle } from '../../export/node.ts';
import { outdatedFiles } from '../../lifecycle/apply/compare.ts';
import { chooseKeyring } from '../../signers/choose.ts';
import { writeOutput } from '../../store/output.ts';
import { PkiError } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import type { ChangeOptions } from '../../transaction/change-cluster.ts';

export interface ExportNodeOptions extends ChangeOptions {
  node: string;
  /** Where to write the archive; it is compressed if this ends in `gz`. Default: nowhere. */
  out?: string;
  overwrite?: boolean;
}

/**
 * A node's bundle as a tar archive, to unpack in its /etc/kubernetes. Holds that node's keys.
 * `warnings` says if the bundle no longer matches cluster.yaml.
 */
export async function exportNode(
  options: ExportNodeOptions,
): Promise<{ files: string[]; archive: Buffer; warnings: string[] }> {
  const { out, now = new Date() } = options;
  const cluster = openCluster(options.dir);
  const bundle = await readBundle(cluster, options.node, chooseKeyring(options));
  const warnings = await outdatedBundleWarnings(cluster, options.node, now);
  const { tarball } = await import('../../export/tarball.ts');
  const plain = tarball(bundle, now);
  const archive = out && /\.t?gz$/i.test(out) ? (await import('node:zlib')).gzipSync(plain) : plain;
  if (out !== undefined) await writeOutput([{ path: resolve(out), content: archive }], options);
  return { files: bundle.map(({ path }) => path), archive, warnings };
}

async function outdatedBundleWarnings(
  cluster: Cluster,
  node: string,
  now: Date,
): Promise<string[]> {
  try {
    const outdated = await outdatedFiles(cluster, node, now);
    if (outdated.length === 0) return [];
    return [
      `the bundle does not match cluster.yaml (${abridge(outdated)}): run ${suggest('apply')}, then export it again`,
    ];
  } catch (error) {
    // A node may need its files most when the rest of the folder is damaged.
    if (!(error instanceof PkiError)) throw error;
    return [`the bundle could not be compared with cluster.yaml: ${error.message}`];
  }
}
