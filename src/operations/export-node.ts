import { resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { openCluster } from '../cluster/cluster.ts';
import { readBundle } from '../export/node.ts';
import { writeOutput } from '../store/output.ts';
import type { ChangeOptions } from './change-cluster.ts';

export interface ExportNodeOptions extends ChangeOptions {
  node: string;
  /** Where to write the archive; it is compressed if this ends in `gz`. Default: nowhere. */
  out?: string;
  overwrite?: boolean;
}

/** A node's bundle as a tar archive, to unpack in its /etc/kubernetes. Holds that node's keys. */
export async function exportNode(
  options: ExportNodeOptions,
): Promise<{ files: string[]; archive: Buffer }> {
  const { out, now = new Date() } = options;
  const bundle = await readBundle(openCluster(options.dir), options.node, options.passphrase);
  const { tarball } = await import('../export/tarball.ts');
  const plain = tarball(bundle, now);
  const archive = out && /\.t?gz$/i.test(out) ? gzipSync(plain) : plain;
  if (out !== undefined) await writeOutput([{ path: resolve(out), content: archive }], options);
  return { files: bundle.map(({ path }) => path), archive };
}
