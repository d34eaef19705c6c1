import { openCluster } from '../cluster/cluster.ts';
import { planApply } from '../lifecycle/apply/plan.ts';
import { changeCluster, type ChangeOptions } from '../transaction/change-cluster.ts';
import { type FolderChange, reportFolderChange } from '../transaction/folder-change.ts';

export interface ApplyOptions extends ChangeOptions {
  /** The names of encryption keys that nothing in etcd needs any more, so the nodes may lose them. */
  retireKeys?: string[];
  /** User names whose earlier certificates may get what cluster.yaml now grants. */
  samePerson?: string[];
}

export interface ApplyResult extends FolderChange {
  dryRun: boolean;
}

/**
 * Makes a cluster folder match its cluster.yaml, touching only what differs. Never creates or
 * replaces a CA or the service-account key: if one is gone, throws `CA_MISSING` or `KEY_MISSING`.
 */
export function apply(options: ApplyOptions = {}): Promise<ApplyResult> {
  return changeCluster(options, { command: 'apply' }, async (draft) =>
    reportFolderChange(
      await planApply(openCluster(draft), { ...options, returningUsers: options.samePerson }),
    ),
  );
}
