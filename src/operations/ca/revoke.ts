import { openCluster } from '../../cluster/cluster.ts';
import { planApply } from '../../lifecycle/apply/plan.ts';
import type { ApplyResult } from '../apply.ts';
import { changeCluster, type ChangeOptions } from '../../transaction/change-cluster.ts';
import { draftRevocations } from '../../lifecycle/ca-keys/revoke.ts';
import type { RevokedCertificate } from '../../lifecycle/revocation/revoke-keys.ts';
import { reportFolderChange } from '../../transaction/folder-change.ts';

export interface RevokeOptions extends ChangeOptions {
  /** Each a certificate's file or kubeconfig, or a serial or SHA-256 in the issuance record. */
  certificates: string[];
}

export interface RevokeResult extends ApplyResult {
  /** The named certificates, then the others on their keys. */
  revoked: RevokedCertificate[];
}

/**
 * Revokes the keys of certificates. Every certificate on such a key goes on its CA's revocation
 * list, the key is never certified again, and a holder that cluster.yaml still wants gets a new one.
 * etcd honours the list. The API server reads none. Cannot be undone.
 */
export function revoke(options: RevokeOptions): Promise<RevokeResult> {
  return changeCluster(
    options,
    { command: 'ca revoke', summary: 'certificates revoked' },
    async (draft) => {
      const cluster = openCluster(draft);
      const revoked = await draftRevocations(cluster, options.certificates);
      return { ...reportFolderChange(await planApply(cluster, options)), revoked };
    },
  );
}
