import { MASTERS } from './model.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { formatDate } from '../support/duration.ts';
import { summarizeAccess, workingUserCertificates } from './user-access.ts';
import type { NewUser } from '../lifecycle/users/add.ts';

export function newUserWarnings(cluster: Cluster, options: NewUser): string[] {
  const { name, groups = [], roles = [], clusterRoles = [], resourceNames = [] } = options;
  const earlier = summarizeAccess(
    workingUserCertificates(cluster, options.now ?? new Date()).get(name) ?? [],
  );
  // A name may hold a comma, so only verbs and resources are split at them.
  const namesWithCommas = [...groups, ...roles, ...clusterRoles, ...resourceNames].filter((text) =>
    text.includes(','),
  );
  return [
    earlier &&
      `an earlier certificate for "${name}" works until ${formatDate(earlier.until)}, and gets whatever this name is granted`,
    groups.includes(MASTERS) && `${MASTERS} may do anything, and only a new CA takes that back`,
    ...namesWithCommas.map(
      (text) => `"${text}" is taken as one name; for several, repeat the flag`,
    ),
  ].filter((warning) => typeof warning === 'string');
}
