import { posix, resolve } from 'node:path';
import { findNode, openCluster } from '../../cluster/cluster.ts';
import { DEFAULT_INSTALL_DIR, PUBLIC_MODE } from '../../cluster/layout.ts';
import { nodeUnits, renewalUnits } from '../../export/systemd.ts';
import type { SystemdFile } from '../../export/unit-file.ts';
import { type OutputOptions, writeOutput } from '../../store/output.ts';
import { parseDuration } from '../../support/duration.ts';
import { at, PkiError } from '../../support/errors.ts';
import { STANDARD_INPUT } from '../../support/files.ts';
import { packagePath } from '../../support/package.ts';
import { didYouMean } from '../../support/did-you-mean.ts';
import { option } from '../../support/wording.ts';
import { pathsOrDefault } from '../../transaction/paths.ts';

export interface SystemdOutput extends OutputOptions {
  /** The cluster folder. */
  dir?: string;
  /** The folder to write in. Default: nowhere. */
  out?: string;
}

export interface ExportSystemdOptions extends SystemdOutput {
  /** May be left out if the cluster has just one. */
  node?: string;
  /** Where the node's bundle and the kubelet's config file are. Default: `/etc/kubernetes`. */
  installDir?: string;
  /** Where the node has its programs. Default: `/usr/local/bin`. */
  binDir?: string;
}

export interface ExportRenewTimerOptions extends SystemdOutput {
  /** What to renew. Default: the cluster folder. */
  paths?: readonly string[];
  /** Passed to `pki renew`, as are `within` and `passphraseFile`. */
  exec?: string;
  within?: string;
  passphraseFile?: string;
  /** The path of `pki` where the timer runs. Default: this installation, with this Node. */
  program?: string;
}

export interface SystemdExport {
  files: SystemdFile[];
  out: string | undefined;
  dryRun: boolean;
}

/** A systemd unit for each component of a node, and the kubelet's config file. */
export async function exportSystemd(options: ExportSystemdOptions = {}): Promise<SystemdExport> {
  const { installDir = DEFAULT_INSTALL_DIR, binDir = '/usr/local/bin' } = options;
  for (const [name, path] of Object.entries({ installDir, binDir })) {
    if (!posix.isAbsolute(path))
      throw new PkiError('USAGE', `${option(name)} must be an absolute path`);
  }
  const cluster = openCluster(options.dir);
  const names = cluster.config.nodes.map(({ name }) => name);
  if (options.node === undefined && names.length > 1) {
    throw new PkiError('USAGE', 'the cluster has several nodes: name one', {
      hint: didYouMean('', names),
    });
  }
  const node = findNode(cluster, options.node ?? names[0]!);
  return writeIfRequested(nodeUnits(cluster, node, { installDir, binDir }), options);
}

/** The systemd service and timer that run `pki renew` daily. */
export async function exportRenewTimer(
  options: ExportRenewTimerOptions = {},
): Promise<SystemdExport> {
  const { exec, within, passphraseFile, program } = options;
  const paths = pathsOrDefault(options);
  if ([...paths, passphraseFile].includes(STANDARD_INPUT)) {
    throw new PkiError('USAGE', 'a timer cannot read standard input');
  }
  if (within !== undefined) at(option('within'), () => parseDuration(within));
  // Paths must be absolute, because a service starts in the root folder.
  const flags = { within, exec, 'passphrase-file': passphraseFile && resolve(passphraseFile) };
  const command = [
    ...(program ? [program] : [process.execPath, packagePath('dist/bin/pki.js')]),
    'renew',
    ...paths.map((path) => resolve(path)),
    ...Object.entries(flags).flatMap(([name, value]) => (value ? `--${name}=${value}` : [])),
  ];
  return writeIfRequested(renewalUnits(command), options);
}

async function writeIfRequested(
  files: SystemdFile[],
  options: SystemdOutput,
): Promise<SystemdExport> {
  const { out, dryRun = false } = options;
  if (out !== undefined) {
    await writeOutput(
      files.map(({ name, content }) => ({ path: resolve(out, name), content, mode: PUBLIC_MODE })),
      options,
    );
  }
  return { files, out, dryRun };
}
