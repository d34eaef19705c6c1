import { randomUUID } from 'node:crypto';
import { unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { editTokenFile, randomToken, readTokenFile } from '../../tokens/token-file.ts';
import { shortDigest } from '../applied.ts';
import { type Cluster, profileUserAndGroups } from '../cluster.ts';
import { nodesWithRole } from '../config/config.ts';
import { nodeFile } from '../layout.ts';
import { usualFile } from '../../kubernetes/file-flags.ts';

export const TOKEN_FILE = usualFile('kube-apiserver', 'token-auth-file');

/** What token.csv should hold on every control plane. */
export interface StaticTokens {
  content: Buffer;
  /** Absent once its row has been removed, while no node needs it. */
  bootstrapToken: string | undefined;
  /** Whether anyone needs the API server to read the file. */
  inUse: boolean;
}

function tokenFilePaths({ config, applied }: Cluster): string[] {
  const current = nodesWithRole(config, 'control-plane').map(({ name }) =>
    nodeFile(name, TOKEN_FILE),
  );
  // The copy on a removed control plane counts too, so that its replacement gets the tokens.
  return unique([...current, ...applied.files.filter((path) => path.endsWith(`/${TOKEN_FILE}`))]);
}

/** The control planes' token.csv. A copy that was edited since the last `apply` is preferred. */
export function currentTokenFile(cluster: Cluster): { path: string; content: Buffer } | undefined {
  const { draft, applied } = cluster;
  const copies = tokenFilePaths(cluster).flatMap((path) => {
    const content = draft.read(path);
    return content ? [{ path: draft.displayPath(path), content }] : [];
  });
  const [edited = copies[0], ...others] = copies.filter(
    ({ content }) => shortDigest([content]) !== applied.tokens,
  );
  const conflicting = others.find(({ content }) => !content.equals(edited!.content));
  if (!conflicting) return edited;
  throw new PkiError(
    'AMBIGUOUS',
    `${edited!.path} and ${conflicting.path} were both edited, and differ`,
    {
      hint: 'copy the right one over the other',
    },
  );
}

/** Puts `content` in place of token.csv on every control plane. */
export function writeTokenFile(cluster: Cluster, content: string | Buffer, reason: string): void {
  for (const path of tokenFilePaths(cluster)) cluster.draft.write(path, content, reason);
}

export function staticTokens(cluster: Cluster): StaticTokens {
  const file = currentTokenFile(cluster);
  const parsed = readTokenFile(file?.content ?? '', file?.path ?? TOKEN_FILE);
  const { rows } = parsed;
  const { user, groups } = profileUserAndGroups(cluster, 'bootstrap-kubelet');
  const isNeeded = cluster.config.nodes.some(({ join }) => join === 'token');
  const inUse = isNeeded || rows.some((row) => row.user !== user) || rows.length > 1;
  const known = rows.findLast((row) => row.user === user)?.token;
  if (file && (known !== undefined || !isNeeded))
    return { content: file.content, bootstrapToken: known, inUse };

  const row = { token: randomToken(), user, uid: randomUUID(), groups };
  return { content: editTokenFile(parsed, { append: [row] }), bootstrapToken: row.token, inUse };
}
