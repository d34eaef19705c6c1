import { openCluster } from '../../cluster/cluster.ts';
import { CLUSTER_FILE } from '../../cluster/directory.ts';
import { filesOnlyPlan } from '../../lifecycle/apply/plan.ts';
import {
  draftAuthorityRequest,
  draftRenewalRequests,
} from '../../lifecycle/outside-ca/ca-requests.ts';
import { draftGitignore } from '../../lifecycle/apply/new-folder.ts';
import { ISSUERS, type IssuerName } from '../../profiles/schema.ts';
import { PkiError } from '../../support/errors.ts';
import { suggest } from '../../support/wording.ts';
import type { ApplyResult } from '../apply.ts';
import { changeCluster, type ChangeOptions } from '../../transaction/change-cluster.ts';
import { reportFolderChange } from '../../transaction/folder-change.ts';

export interface RequestOptions extends ChangeOptions {
  /** Default: all three. */
  issuers?: IssuerName[];
  /** Ask for a later expiry on the current keys, instead of for CAs with new keys. */
  extend?: boolean;
}

/**
 * Writes to `requests/` what an outside CA is to sign: the cluster's CAs, or with `externalCA`
 * every leaf. The keys stay in `ca/`.
 */
export function requestCertificates(options: RequestOptions = {}): Promise<ApplyResult> {
  const change = { command: 'ca request', summary: 'requests written' };
  return changeCluster(options, change, async (draft) => {
    if (!draft.read(CLUSTER_FILE)) {
      throw new PkiError('NOT_A_CLUSTER', `${draft.displayPath(CLUSTER_FILE)}: no such file`, {
        hint: `describe the cluster first: ${suggest('init', '--config-only')}`,
      });
    }
    const cluster = openCluster(draft);
    const issuers = options.issuers?.length ? options.issuers : ISSUERS;
    const requests: string[] = [];
    if (cluster.config.externalCA) requests.push(...(await draftRenewalRequests(cluster, issuers)));
    else
      for (const issuer of issuers)
        requests.push(await draftAuthorityRequest(cluster, issuer, options));
    if (!cluster.applied.name) draftGitignore(draft);
    return reportFolderChange(filesOnlyPlan(cluster, requests));
  });
}
