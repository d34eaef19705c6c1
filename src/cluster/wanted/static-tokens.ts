import { randomUUID } from 'node:crypto';
import { unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import {
  editTokenFile,
  type LocatedTokenRow,
  randomToken,
  readTokenFile,
  renderTokenFile,
  type TokenFile,
} from '../../tokens/token-file.ts';
import { shortDigest } from '../applied.ts';
import { type Cluster, profileUserAndGroups } from '../cluster.ts';
import { nodesWithRole } from '../config/config.ts';
import { nodeFile, splitNodeFile } from '../layout.ts';
import { usualFile } from '../../kubernetes/file-flags.ts';

export const TOKEN_FILE = usualFile('kube-apiserver', 'token-auth-file');

/** What token.csv should hold on every control plane. */
export interface StaticTokens {
  content: Buffer;
  /** Absent once its row has been removed, while no node needs it. */
  bootstrapToken: string | undefined;
  /** Whether anyone needs the API server to read the file. */
  inUse: boolean;
  notes: string[];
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
  const known = rows.findLast((row) => row.user === user);
  if (known && inUse && !isNeeded && wasIdle(cluster, parsed, known)) {
    const content = editTokenFile(parsed, { replace: new Map([[known, null]]) });
    const note = `the unused token of "${user}" was taken out of token.csv, where it would have started to work; a node with "join: token" gets a new one`;
    return { content, bootstrapToken: undefined, inUse, notes: [note] };
  }
  if (file && (known || !isNeeded))
    return { content: file.content, bootstrapToken: known?.token, inUse, notes: [] };

  const row = { token: randomToken(), user, uid: randomUUID(), groups };
  const content = editTokenFile(parsed, { append: [row] });
  return { content, bootstrapToken: row.token, inUse, notes: [] };
}

/**
 * Whether the API server had no reason to read token.csv after the last `apply`: the file held only
 * the bootstrap token's `row`, and no node joined with it.
 */
function wasIdle(cluster: Cluster, file: TokenFile, row: LocatedTokenRow): boolean {
  const { applied, draft } = cluster;
  if (applied.files.some((path) => splitNodeFile(path)?.file === 'bootstrap-kubelet.conf'))
    return false;
  const onDisk = tokenFilePaths(cluster).flatMap((path) => draft.original(path) ?? []);
  const before = applied.tokens ?? shortDigest(onDisk.slice(0, 1));
  const others = file.rows.filter((other) => other !== row);
  const alone = editTokenFile(file, { replace: new Map(others.map((other) => [other, null])) });
  // Adding a row may have added or changed line endings.
  return [alone, alone.toString().trimEnd(), renderTokenFile([row])].some(
    (content) => shortDigest([content]) === before,
  );
}
