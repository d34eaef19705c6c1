import { resolve } from 'node:path';
import { openCluster } from '../../cluster/cluster.ts';
import { readBundle } from '../../export/node.ts';
import { refuseOutdatedFiles } from '../../export/outdated.ts';
import { chooseKeyring } from '../../signers/choose.ts';
import { writeOutput } from '../../store/output.ts';
import type { ChangeOptions } from '../../transaction/change-cluster.ts';

export interface ExportNodeOptions extends ChangeOptions {
  node: string;
  /** Where to write the archive; it is compressed if this ends in `gz`. Default: nowhere. */
  out?: string;
  overwrite?: boolean;
}

/**
 * A node's bundle as a tar archive, to unpack in its /etc/kubernetes. Holds that node's keys.
 * In a dry run the archive is empty. Throws `INVALID_CONFIG` if the bundle no longer matches cluster.yaml.
 */
export async function exportNode(
  options: ExportNodeOptions,
): Promise<{ files: string[]; archive: Buffer; warnings: string[] }> {
  const { out, now = new Date() } = options;
  const cluster = openCluster(options.dir);
  const bundle = await readBundle(cluster, options.node, chooseKeyring(options));
  const warnings = await refuseOutdatedFiles(cluster, options.node, now);
  const { tarball } = await import('../../export/tarball.ts');
  // A dry run has only placeholders for encrypted keys, and those must never reach a node.
  const plain = tarball(options.dryRun ? [] : bundle, now);
  const archive = out && /\.t?gz$/i.test(out) ? (await import('node:zlib')).gzipSync(plain) : plain;
  if (out !== undefined) await writeOutput([{ path: resolve(out), content: archive }], options);
  return { files: bundle.map(({ path }) => path), archive, warnings };
}
