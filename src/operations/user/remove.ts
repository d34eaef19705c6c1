import { type Cluster, openCluster } from '../../cluster/cluster.ts';
import type { ClusterConfig } from '../../cluster/config/config.ts';
import { CLUSTER_FILE } from '../../cluster/directory.ts';
import { editClusterFile } from '../../cluster/config/edit.ts';
import { BUILT_IN_USERS } from '../../cluster/layout.ts';
import type { Edit } from '../../yaml/edit-model.ts';
import { planApply } from '../../lifecycle/apply/plan.ts';
import { PkiError } from '../../support/errors.ts';
import { didYouMean } from '../../support/suggest.ts';
import type { ApplyResult } from '../apply.ts';
import { changeCluster, type ChangeOptions } from '../../transaction/change-cluster.ts';
import {
  accessOf,
  type HeldRole,
  heldRoles,
  type LiveAccess,
  liveCertificates,
} from '../../access/user-access.ts';

export interface RemoveUserOptions extends ChangeOptions {
  name: string;
}

export interface RemoveUserResult extends ApplyResult {
  user: string;
  /** What the user's certificates still give once `deletions` are run; absent if all have expired. */
  remaining?: LiveAccess & { roles: HeldRole[] };
}

/**
 * Takes a user out of cluster.yaml and its bindings, and deletes the kubeconfig. The cluster changes
 * only when `deletions` are run, and the certificate works until it ends.
 */
export function removeUser(options: RemoveUserOptions): Promise<RemoveUserResult> {
  const { name, now = new Date() } = options;
  const change = { command: 'user remove', summary: `removed ${name}` };
  return changeCluster(options, change, async (draft) => {
    const before = openCluster(draft);
    const index = indexOfUser(before, name);
    await editClusterFile(draft, `drops ${name}`, () => [
      { path: ['users', index] },
      ...bindingEdits(before.config, name),
    ]);
    const cluster = openCluster(draft);
    const plan = await planApply(cluster, options);
    // The record lacks a certificate that was issued elsewhere.
    const retired = plan.retired.filter(
      ({ user, notAfter }) => user === name && new Date(notAfter) > now,
    );
    const access = accessOf([...(liveCertificates(cluster, now).get(name) ?? []), ...retired]);
    const remaining = access && { ...access, roles: heldRoles(cluster)(name, access.groups) };
    const { abac = [] } = cluster.config.authorization;
    if (abac.some(({ user, group }) => user === name || access?.groups.includes(group!))) {
      plan.notes.push(
        `authorization.abac in cluster.yaml still names "${name}" or a group of theirs`,
      );
    }
    return { ...plan, user: name, remaining };
  });
}

function indexOfUser({ config, draft }: Cluster, name: string): number {
  const names = config.users.map((user) => user.name);
  if (names.includes(name)) return names.indexOf(name);
  if (BUILT_IN_USERS.includes(name)) {
    throw new PkiError('INVALID_NAME', `"${name}" is a built-in user, which cannot be removed`, {
      hint: 'if its kubeconfig has leaked, run: pki rotate ca start',
    });
  }
  throw new PkiError('NOT_FOUND', `${draft.shown(CLUSTER_FILE)}: there is no user "${name}"`, {
    hint: didYouMean(name, names),
  });
}

/** Takes the name out of each binding, and drops a binding that has nobody else. */
function bindingEdits(config: ClusterConfig, name: string): Edit[] {
  return config.bindings.flatMap(({ users, groups, serviceAccounts }, i): Edit[] => {
    if (!users.includes(name)) return [];
    if (users.some((user) => user !== name)) {
      return users.flatMap((user, j) =>
        user === name ? { path: ['bindings', i, 'users', j] } : [],
      );
    }
    const hasOthers = groups.length + serviceAccounts.length > 0;
    return [{ path: hasOthers ? ['bindings', i, 'users'] : ['bindings', i] }];
  });
}
