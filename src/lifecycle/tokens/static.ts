import { type Cluster, profileUserAndGroups } from '../../cluster/cluster.ts';
import { currentTokenFile, TOKEN_FILE } from '../../cluster/wanted/static-tokens.ts';
import { parseGroupName } from '../../cluster/config/values.ts';
import { unique } from '../../support/collections.ts';
import { nameArguments } from '../../support/command-line.ts';
import { at, PkiError } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import type { StaticEdit } from '../../tokens/static-edits.ts';
import { readTokenFile, type TokenFile } from '../../tokens/token-file.ts';
import { trapWarning } from '../../tokens/token-traps.ts';

export function clusterTokens(cluster: Cluster): TokenFile {
  const { content = '', path = TOKEN_FILE } = currentTokenFile(cluster) ?? {};
  return readTokenFile(content, path);
}

/**
 * While nodes join by token, `apply` would add the row again with a token that they do not have.
 */
export function refuseRemovingBootstrapToken(cluster: Cluster, users: string[]): void {
  const { user } = profileUserAndGroups(cluster, 'bootstrap-kubelet');
  const joiningNodes = cluster.config.nodes
    .filter(({ join }) => join === 'token')
    .map(({ name }) => name);
  if (joiningNodes.length === 0 || !users.includes(user)) return;
  throw new PkiError(
    'INVALID_CONFIG',
    `the token of "${user}" is needed by "join: token" on ${abridge(joiningNodes)}`,
    {
      hint: `change that in cluster.yaml first, or replace the token: ${suggest('token static rotate', ...nameArguments(user))}`,
    },
  );
}

export function checkUserOrGroupName(place: string, name: string): string {
  if (at(place, () => parseGroupName(name)) === name.trim()) return name;
  throw new PkiError('INVALID_NAME', `${place}: "${name}" has spaces around it`);
}

export const listChangedUsers = ({ issued, removed }: StaticEdit): string =>
  abridge(unique([...issued, ...removed].map(({ user }) => user)));

export const trapWarnings = ({ file, traps }: TokenFile): string[] =>
  traps.map((trap) => trapWarning(file, trap));
