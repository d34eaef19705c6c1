import { openCluster } from '../../cluster/cluster.ts';
import { planApply } from '../../lifecycle/apply/plan.ts';
import type { ApplyResult } from '../apply.ts';
import { changeCluster, type ChangeOptions } from '../../transaction/change-cluster.ts';
import { type RevokedCertificate, draftRevocations } from '../../lifecycle/ca-keys/revoke.ts';
import { reportFolderChange } from '../../transaction/folder-change.ts';

export interface RevokeOptions extends ChangeOptions {
  /** Each a certificate's file or kubeconfig, or a serial or SHA-256 in the issuance record. */
  certificates: string[];
}

export interface RevokeResult extends ApplyResult {
  revoked: RevokedCertificate[];
}

/**
 * Puts certificates on their CA's revocation list, and reissues on new keys any that cluster.yaml
 * still wants. etcd honours the list. The API server reads none. Cannot be undone.
 */
export function revoke(options: RevokeOptions): Promise<RevokeResult> {
  const { now = new Date() } = options;
  return changeCluster(
    options,
    { command: 'ca revoke', summary: 'certificates revoked' },
    async (draft) => {
      const cluster = openCluster(draft);
      const revoked = await draftRevocations(cluster, options.certificates, { ...options, now });
      return { ...reportFolderChange(await planApply(cluster, options)), revoked };
    },
  );
}
