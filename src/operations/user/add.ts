import { openCluster } from '../../cluster/cluster.ts';
import { planApply } from '../../lifecycle/apply/plan.ts';
import type { ApplyResult } from '../apply.ts';
import { changeCluster, type ChangeOptions } from '../../transaction/change-cluster.ts';
import { createRoleLookup } from '../../access/user-access.ts';
import { describeUser, type UserSummary } from '../../access/describe-user.ts';
import { newUserWarnings } from '../../access/new-user-warnings.ts';
import { type NewUser, draftNewUser, buildUserEntry } from '../../lifecycle/users/add.ts';
import { reportFolderChange } from '../../transaction/folder-change.ts';

export interface AddUserOptions extends ChangeOptions, NewUser {}

export interface AddUserResult extends ApplyResult {
  user: UserSummary;
}

/**
 * Records a user in cluster.yaml, and writes the certificate, the kubeconfig and the bindings.
 * Throws `ALREADY_EXISTS` if the name is taken or an earlier certificate for it still works, and
 * `INVALID_NAME` if it is reserved.
 */
export async function addUser(options: AddUserOptions): Promise<AddUserResult> {
  const { name } = options;
  const entry = await buildUserEntry(options);
  return changeCluster(
    options,
    { command: 'user add', summary: `added ${name}` },
    async (draft) => {
      await draftNewUser(openCluster(draft), options, entry);
      const cluster = openCluster(draft);
      const plan = await planApply(cluster, { ...options, returningUsers: [name] });
      const user = describeUser(cluster, name, createRoleLookup(cluster));
      plan.notes.push(...newUserWarnings(cluster, options));
      return { ...reportFolderChange(plan), user };
    },
  );
}
