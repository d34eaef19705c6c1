import { type Cluster, nodePlaceholders, profileUserAndGroups } from '../../cluster/cluster.ts';
import { editClusterFile } from '../../cluster/config/edit.ts';
import { BUILT_IN_USERS, userFile } from '../../cluster/layout.ts';
import { caseInsensitiveUserFile } from '../../cluster/config/schema/access.ts';
import { parseGroupName, parseUserName } from '../../cluster/config/values.ts';
import { option, suggest } from '../../support/wording.ts';
import { type YamlEdit, END_OF_LIST } from '../../yaml/edit-model.ts';
import { unique } from '../../support/collections.ts';
import { parseLifetime } from '../../support/duration.ts';
import { at, PkiError } from '../../support/errors.ts';
import { readRequestedKey } from '../../x509/key-files.ts';
import { refuseRevokedKey } from '../revocation/revoked-keys.ts';
import { refuseNameInUse } from './earlier-certificates.ts';
import { type GrantOptions, grantsFromOptions } from './grants.ts';

export interface NewUser extends GrantOptions {
  name: string;
  groups?: string[];
  /** Such as `90d`. Default: the cluster's. */
  expiry?: string;
  /** The path of a certificate request. It supplies its public key and nothing else. */
  csr?: string;
  /** Also list `namespaces` in cluster.yaml, so that `resources/` creates them. */
  createNamespace?: boolean;
  /** Allow a name or a group that starts with `system:` or `kubeadm:`. */
  allowSystem?: boolean;
  /** Allow a name whose earlier certificate still works. That certificate gets the new grants too. */
  samePerson?: boolean;
  now?: Date;
}

/** An item of `users` in cluster.yaml. */
type UserEntry = Record<string, unknown> & { publicKey: string | undefined };

/** The user names of these profiles already have roles, or appear in audit logs. */
const RESERVED_PROFILES = [...BUILT_IN_USERS, 'apiserver-kubelet-client'];

/** Adds `entry` to the users in cluster.yaml, with the namespaces that are to be created. */
export async function draftNewUser(
  cluster: Cluster,
  user: NewUser,
  entry: UserEntry,
): Promise<void> {
  refuseTakenName(cluster, user.name);
  if (!user.samePerson)
    refuseNameInUse(cluster, user.name, user.now ?? new Date(), `add ${option('samePerson')}`);
  if (entry.publicKey)
    refuseRevokedKey(cluster.draft, Buffer.from(entry.publicKey, 'base64'), user.csr!);
  await editClusterFile(cluster.draft, `adds ${user.name}`, (written) => [
    ...namespaceEdits(cluster, user, written.namespaces),
    { path: ['users', END_OF_LIST], value: entry, compact: true },
  ]);
}

/** The user as cluster.yaml will have it. */
export async function buildUserEntry(options: NewUser): Promise<UserEntry> {
  const { name, expiry, csr, namespaces = [] } = options;
  const groups = unique(options.groups ?? []);
  at('the user name', () => parseUserName(name));
  for (const group of groups) at(option('groups'), () => parseGroupName(group));
  const reserved = [name, ...groups].find((text) => /^(system|kubeadm):/.test(text));
  if (reserved !== undefined && !options.allowSystem) {
    throw new PkiError(
      'INVALID_NAME',
      `"${reserved}" is among the names that Kubernetes gives powers of their own`,
      {
        hint: `if that is meant, add ${option('allowSystem')}`,
      },
    );
  }
  if (expiry !== undefined) at(option('expiry'), () => parseLifetime(expiry));
  if (options.createNamespace && namespaces.length === 0) {
    throw new PkiError(
      'USAGE',
      `${option('createNamespace')} needs ${option('namespaces', 'NAME')}`,
    );
  }
  const grants = grantsFromOptions(options);
  return {
    name,
    groups: groups.length > 0 ? groups : undefined,
    expiry,
    namespace: namespaces[0],
    grants: grants.length > 0 ? grants : undefined,
    publicKey: csr === undefined ? undefined : (await readRequestedKey(csr)).toString('base64'),
  };
}

function refuseTakenName(cluster: Cluster, name: string): void {
  const { config, draft } = cluster;
  const isSame = (other: string): boolean =>
    caseInsensitiveUserFile(other) === caseInsensitiveUserFile(name);
  const node = nodePlaceholders(config.nodes[0]!);
  const builtIn = RESERVED_PROFILES.map(
    (profile) => profileUserAndGroups(cluster, profile, node).user,
  );
  if ([...BUILT_IN_USERS, ...builtIn].some(isSame)) {
    throw new PkiError('INVALID_NAME', `"${name}" is reserved for a built-in user`);
  }
  const taken = config.users.find((user) => isSame(user.name));
  if (taken) {
    throw new PkiError('ALREADY_EXISTS', `the user "${taken.name}" exists`, {
      hint: `to change a user, edit cluster.yaml and run: ${suggest('apply')}`,
    });
  }
  if (draft.read(userFile(name)) && !cluster.applied.files.includes(userFile(name))) {
    throw new PkiError(
      'FILE_EXISTS',
      `${draft.displayPath(userFile(name))}: exists, and is not from cluster.yaml`,
      {
        hint: 'move it away, or choose another name',
      },
    );
  }
}

function namespaceEdits({ config }: Cluster, options: NewUser, written: unknown): YamlEdit[] {
  const wanted = unique(options.createNamespace ? options.namespaces! : []);
  const missing = wanted.filter((name) => !config.namespaces.some((known) => known.name === name));
  if (missing.length === 0) return [];
  if (Array.isArray(written))
    return missing.map((value) => ({ path: ['namespaces', END_OF_LIST], value }));
  return [{ path: ['namespaces'], value: [...(written ? [written] : []), ...missing] }];
}
