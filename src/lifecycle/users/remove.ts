import type { Cluster } from '../../cluster/cluster.ts';
import type { ClusterConfig } from '../../cluster/config/config.ts';
import { CLUSTER_FILE } from '../../cluster/directory.ts';
import { editClusterFile } from '../../cluster/config/edit.ts';
import { BUILT_IN_USERS } from '../../cluster/layout.ts';
import { suggest } from '../../support/wording.ts';
import type { YamlEdit } from '../../yaml/edit-model.ts';
import { PkiError } from '../../support/errors.ts';
import { didYouMean } from '../../support/did-you-mean.ts';

/** Takes a user out of cluster.yaml and its bindings. */
export async function draftUserRemoval(cluster: Cluster, name: string): Promise<void> {
  const index = indexOfUser(cluster, name);
  await editClusterFile(cluster.draft, `drops ${name}`, () => [
    { path: ['users', index] },
    ...bindingEdits(cluster.config, name),
  ]);
}

function indexOfUser({ config, draft }: Cluster, name: string): number {
  const names = config.users.map((user) => user.name);
  if (names.includes(name)) return names.indexOf(name);
  if (BUILT_IN_USERS.includes(name)) {
    throw new PkiError('INVALID_NAME', `"${name}" is a built-in user, which cannot be removed`, {
      hint: `if its kubeconfig has leaked, run: ${suggest('rotate ca start')}`,
    });
  }
  throw new PkiError(
    'NOT_FOUND',
    `${draft.displayPath(CLUSTER_FILE)}: there is no user "${name}"`,
    {
      hint: didYouMean(name, names),
    },
  );
}

/** Takes the name out of each binding, and drops a binding that has nobody else. */
function bindingEdits(config: ClusterConfig, name: string): YamlEdit[] {
  return config.bindings.flatMap(({ users, groups, serviceAccounts }, i): YamlEdit[] => {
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
