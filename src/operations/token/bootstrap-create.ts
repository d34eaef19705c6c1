import { join } from 'node:path';
import { writeOutput } from '../../store/output.ts';
import { STATE_FOLDER, transact } from '../../store/store.ts';
import { PkiError } from '../../support/errors.ts';
import { listBootstrapTokenFiles } from '../../lifecycle/tokens/bootstrap-files.ts';
import { clusterAddress } from '../../lifecycle/tokens/settings.ts';
import { requireClusterDir } from '../../cluster/require-directory.ts';
import {
  type BootstrapTokenReport,
  newBootstrapToken,
  planBootstrapToken,
} from '../../lifecycle/tokens/bootstrap.ts';
import { option } from '../../support/wording.ts';
import type { Abortable } from '../../support/abort.ts';
import { TOKENS_FOLDER } from '../../cluster/layout.ts';
import { type ReachOptions, refuseOutOfReach } from '../../transaction/reach.ts';

export interface CreateBootstrapTokenOptions extends ReachOptions, Abortable {
  /** The cluster folder. It is not read if `caCert` is given and this is not. */
  dir?: string;
  /** The path of the CA of a cluster without a folder. It needs `server` and `out`. */
  caCert?: string;
  /** By default, the cluster's endpoint. */
  server?: string;
  /** A folder to write in, without history. By default, `tokens/` in the cluster folder. */
  out?: string;
  /** A duration; by default, `24h`. With `0` the token never expires. */
  expiry?: string;
  /** Each under `system:bootstrappers:`. By default, kubeadm's. */
  groups?: string[];
  description?: string;
  dryRun?: boolean;
  now?: Date;
}

/** Writes a new bootstrap token's Secret, its kubeconfig and the signed `cluster-info`. */
export async function createBootstrapToken(
  options: CreateBootstrapTokenOptions = {},
): Promise<BootstrapTokenReport> {
  const { out, dryRun = false, now = new Date() } = options;
  const token = newBootstrapToken(options, now);
  if (options.caCert !== undefined && out === undefined) {
    throw new PkiError('USAGE', `${option('caCert')} needs ${option('out', 'DIR')}`);
  }
  if (out !== undefined) {
    const { files, report } = planBootstrapToken(token, clusterAddress(options), out, {
      dryRun,
      now,
    });
    // Only cluster-info.yaml can exist already, from an earlier run. The other two names are new.
    await writeOutput(files, { dryRun, overwrite: listBootstrapTokenFiles(out).length > 0 });
    return report;
  }
  const dir = requireClusterDir(
    options.dir,
    `${option('caCert')}, ${option('server')} and ${option('out')}`,
  );
  return transact(join(dir, STATE_FOLDER), { dryRun }, async () => {
    const folder = join(dir, TOKENS_FOLDER);
    const { files, report } = planBootstrapToken(token, clusterAddress(options), folder, {
      dryRun,
      now,
    });
    const changes = { command: 'token bootstrap create', summary: `created ${token.id}`, files };
    refuseOutOfReach(changes, { paths: [], clusterDir: dir }, options);
    return { changes, result: report };
  });
}
