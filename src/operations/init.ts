import { openCluster } from '../cluster/cluster.ts';
import { CLUSTER_FILE } from '../cluster/directory.ts';
import type { Draft } from '../cluster/draft.ts';
import { type ApplyPlan, filesOnlyPlan } from '../lifecycle/apply/plan.ts';
import { planNewCluster } from '../lifecycle/apply/new-authorities.ts';
import {
  draftClusterFile,
  draftGitignore,
  refuseExistingCredentials,
} from '../lifecycle/apply/new-folder.ts';
import { makePrivate } from '../store/folder.ts';
import { PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';
import type { ApplyResult } from './apply.ts';
import { changeCluster, type ChangeOptions } from '../transaction/change-cluster.ts';
import { reportFolderChange } from '../transaction/folder-change.ts';
import type { NodeRole } from '../kubernetes/components.ts';

export interface NodeOptions {
  name: string;
  addresses?: string[];
  /** Default: `['worker']`. */
  roles?: NodeRole[];
  join?: 'certificate' | 'token';
}

export interface InitOptions extends ChangeOptions {
  /** These three go into a new cluster.yaml, and are refused if there is one. */
  name?: string;
  endpoint?: string;
  /** Default: `cp-1` on 127.0.0.1, as control plane and etcd. */
  nodes?: NodeOptions[];
  /** Trees of one cluster to adopt, keeping their CAs and identities; or a kubeadm configuration. */
  from?: string[];
  /** Resolves absolute paths in those trees inside a mounted node. */
  rootfs?: string;
  /** The file of the key that signs service-account tokens, where the trees do not show it. */
  tokenKey?: string;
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
  const result = await changeCluster(options, { command: 'init' }, async (draft) =>
    reportFolderChange(await planInit(draft, options)),
  );
  if (!options.dryRun) makePrivate(result.dir);
  return result;
}

async function planInit(draft: Draft, options: InitOptions): Promise<ApplyPlan> {
  const { name, endpoint, nodes, from = [], now = new Date() } = options;
  refuseExistingCredentials(draft);
  draftGitignore(draft);
  const hasSettings = name !== undefined || endpoint !== undefined || nodes !== undefined;
  if (from.length > 0) {
    const { planAdoption } = await import('../lifecycle/adopt/plan.ts');
    return planAdoption(draft, { ...options, from, now, settings: { name, endpoint, nodes } });
  }
  if (options.tokenKey !== undefined || options.rootfs !== undefined)
    throw new PkiError(
      'USAGE',
      `${option('tokenKey')} and ${option('rootfs')} have no effect without ${option('from')}`,
    );
  if (hasSettings || !draft.read(CLUSTER_FILE)) {
    draftClusterFile(
      draft,
      { name, endpoint, nodes: nodes ?? [SINGLE_NODE] },
      'the settings given',
    );
  }
  const cluster = openCluster(draft);
  return options.configOnly ? filesOnlyPlan(cluster) : planNewCluster(cluster, { ...options, now });
}
