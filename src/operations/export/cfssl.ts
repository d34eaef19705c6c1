import { resolve } from 'node:path';
import { openCluster } from '../../cluster/cluster.ts';
import { clusterCfsslFiles, nodeCfsslFiles } from '../../export/cfssl-names.ts';
import { refuseOutdatedFiles } from '../../export/outdated.ts';
import { chooseKeyring } from '../../signers/choose.ts';
import { type OutputOptions, writeOutput } from '../../store/output.ts';
import type { Passphrase } from '../../x509/key-files.ts';

export interface ExportCfsslOptions extends OutputOptions {
  /** The cluster folder. */
  dir?: string;
  /** Default: the whole cluster, with its CAs' keys and its users. */
  node?: string;
  /** The folder to write in. */
  out: string;
  /** For encrypted keys in `ca/`. They are written decrypted. */
  passphrase?: Passphrase;
}

export interface CfsslExport {
  out: string;
  /** Relative to `out`, sorted. */
  files: string[];
  warnings: string[];
  dryRun: boolean;
}

/**
 * Writes a node's or the cluster's files under the names that cfssl guides use. Throws
 * `INVALID_CONFIG` if they no longer match cluster.yaml.
 */
export async function exportCfssl(options: ExportCfsslOptions): Promise<CfsslExport> {
  const { node, out, dryRun = false } = options;
  const keyring = chooseKeyring(options);
  const cluster = openCluster(options.dir);
  const files = await (node === undefined
    ? clusterCfsslFiles(cluster, keyring)
    : nodeCfsslFiles(cluster, node, keyring));
  const warnings = await refuseOutdatedFiles(cluster, node, new Date());
  await writeOutput(
    files.map((file) => ({ ...file, path: resolve(out, file.path) })),
    options,
  );
  return { out, files: files.map(({ path }) => path).sort(), warnings, dryRun };
}
