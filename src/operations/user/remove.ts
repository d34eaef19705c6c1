import { openCluster } from '../../cluster/cluster.ts';
import { planApply } from '../../lifecycle/apply/plan.ts';
import type { ApplyResult } from '../apply.ts';
import { changeCluster, type ChangeOptions } from '../../transaction/change-cluster.ts';
import {
  summarizeAccess,
  type HeldRole,
  createRoleLookup,
  type LiveAccess,
  workingUserCertificates,
} from '../../access/user-access.ts';
import { draftUserRemoval } from '../../lifecycle/users/remove.ts';
import { reportFolderChange } from '../../transaction/folder-change.ts';

export interface RemoveUserOptions extends ChangeOptions {
  name: string;
}

export interface RemoveUserResult extends ApplyResult {
  user: string;
  /** The access left once the bindings are deleted. Absent if all the certificates have expired. */
  remaining?: LiveAccess & { roles: HeldRole[] };
}

/**
 * Takes a user out of cluster.yaml and its bindings, and deletes the kubeconfig. The cluster changes
 * only when the roll-out is run, and the certificate works until it expires.
 */
export function removeUser(options: RemoveUserOptions): Promise<RemoveUserResult> {
  const { name, now = new Date() } = options;
  const change = { command: 'user remove', summary: `removed ${name}` };
  return changeCluster(options, change, async (draft) => {
    await draftUserRemoval(openCluster(draft), name);
    const cluster = openCluster(draft);
    const plan = await planApply(cluster, options);
    // The record lacks a certificate that was issued elsewhere.
    const retired = plan.retired.filter(
      ({ user, notAfter }) => user === name && new Date(notAfter) > now,
    );
    const access = summarizeAccess([
      ...(workingUserCertificates(cluster, now).get(name) ?? []),
      ...retired,
    ]);
    const remaining = access && {
      ...access,
      roles: createRoleLookup(cluster)(name, access.groups),
    };
    const { abac = [] } = cluster.config.authorization;
    if (abac.some(({ user, group }) => user === name || access?.groups.includes(group!))) {
      plan.notes.push(
        `authorization.abac in cluster.yaml still names "${name}" or a group of theirs`,
      );
    }
    return { ...reportFolderChange(plan), user: name, remaining };
  });
}
