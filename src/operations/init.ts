import { openCluster } from '../cluster/cluster.ts';
import { CLUSTER_FILE } from '../cluster/directory.ts';
import type { Draft } from '../cluster/draft.ts';
import type { Role } from '../cluster/schema.ts';
import { type ApplyPlan, planApply } from '../lifecycle/apply.ts';
import { draftAuthority, draftServiceAccountKey } from '../lifecycle/new-authorities.ts';
import { draftClusterFile, draftGitignore, refuseCredentials } from '../lifecycle/new-folder.ts';
import { ISSUERS } from '../profiles/schema.ts';
import { makePrivate } from '../store/folder.ts';
import type { ApplyResult } from './apply.ts';
import { changeCluster, type ChangeOptions } from './change-cluster.ts';

export interface NodeOptions {
  name: string;
  addresses?: string[];
  /** Default: `['worker']`. */
  roles?: Role[];
  join?: 'certificate' | 'token';
}

export interface InitOptions extends ChangeOptions {
  /** These three go into a new cluster.yaml, and are refused if there is one. */
  name?: string;
  endpoint?: string;
  /** Default: `cp-1` on 127.0.0.1, as control plane and etcd. */
  nodes?: NodeOptions[];
  /** Stop after cluster.yaml. */
  configOnly?: boolean;
}

const SINGLE_NODE: NodeOptions = {
  name: 'cp-1',
  addresses: ['127.0.0.1'],
  roles: ['control-plane', 'etcd'],
};

/**
 * Starts a cluster folder: cluster.yaml unless there is one, the CAs, the service-account key and
 * every credential. Throws `ALREADY_INITIALIZED` if the folder holds credentials.
 */
export async function init(options: InitOptions = {}): Promise<ApplyResult> {
  const result = await changeCluster(options, { command: 'init' }, (draft) =>
    planInit(draft, options),
  );
  if (!options.dryRun) makePrivate(result.dir);
  return result;
}

async function planInit(draft: Draft, options: InitOptions): Promise<ApplyPlan> {
  const { name, endpoint, nodes, now = new Date() } = options;
  refuseCredentials(draft);
  if (name !== undefined || endpoint !== undefined || nodes || !draft.read(CLUSTER_FILE)) {
    draftClusterFile(
      draft,
      { name, endpoint, nodes: nodes ?? [SINGLE_NODE] },
      'the settings given',
    );
  }
  const cluster = openCluster(draft);
  draftGitignore(draft);
  if (options.configOnly) {
    const nothing = { issued: [], retired: [], install: [], restarts: [], notes: [] };
    return {
      dir: draft.dir,
      name: cluster.name,
      endpoint: cluster.config.endpoint,
      files: draft.changes(),
      ...nothing,
    };
  }
  const serviceAccountKey = draftServiceAccountKey(cluster);
  await Promise.all(ISSUERS.map((issuer) => draftAuthority(cluster, issuer, now)));
  return planApply(cluster, { ...options, now, serviceAccountKey });
}
