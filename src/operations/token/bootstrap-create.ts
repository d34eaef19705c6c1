import { dirname, join, resolve } from 'node:path';
import { type ClusterConfig, signsOnNodes } from '../../cluster/config/config.ts';
import { authorityFiles, PUBLIC_MODE } from '../../cluster/layout.ts';
import { renderKubeconfig } from '../../kubeconfig/write.ts';
import type { Rewritten } from '../../lifecycle/reissue/rewrite.ts';
import { CLUSTER_INFO } from '../../lifecycle/reissue/rollout.ts';
import { clusterOf } from '../../lifecycle/reissue/standing.ts';
import type { Tree } from '../../lifecycle/reissue/tree.ts';
import type { FileChange } from '../../store/changes.ts';
import { writeOutput } from '../../store/output.ts';
import { STATE_FOLDER, transact } from '../../store/store.ts';
import { unique } from '../../support/collections.ts';
import { parseLifetime, SECOND } from '../../support/duration.ts';
import { at, PkiError, unlessDamaged } from '../../support/errors.ts';
import { readIfPresent } from '../../support/files.ts';
import { fillTemplate } from '../../yaml/template.ts';
import { shellWord } from '../../support/text.ts';
import { renderYaml } from '../../yaml/read.ts';
import {
  BOOTSTRAP_GROUP,
  BOOTSTRAP_USAGES,
  bootstrapRefusal,
  bootstrapSecret,
  bootstrapSecretName,
  type BootstrapToken,
  isBootstrapGroup,
  randomBootstrapToken,
  readBootstrapSecret,
} from '../../tokens/bootstrap.ts';
import { clusterInfo, discoveryHashes } from '../../tokens/cluster-info.ts';
import { type Certificate, readCertificates } from '../../x509/certificate.ts';
import { secretsIn, tokenFilesIn, TOKENS_FOLDER } from './bootstrap-list.ts';
import { type ClusterAddress, clusterAddress } from '../../lifecycle/tokens/settings.ts';
import { clusterDirOr } from '../../cluster/without-folder.ts';

/** The group that a kubeadm cluster lets join. Ours binds the wider `system:bootstrappers`. */
const KUBEADM_GROUP = `${BOOTSTRAP_GROUP}:kubeadm:default-node-token`;

export interface CreateBootstrapTokenOptions {
  /** The cluster folder. It is not read if `caCert` is given and this is not. */
  dir?: string;
  /** The path of the CA of a cluster without a folder. It needs `server` and `out`. */
  caCert?: string;
  /** By default, the cluster's endpoint. */
  server?: string;
  /** A folder to write in, without history. By default, `tokens/` in the cluster folder. */
  out?: string;
  /** A duration; by default, `24h`. With `0` the token never expires. */
  expiry?: string;
  /** Each under `system:bootstrappers:`. By default, kubeadm's. */
  groups?: string[];
  description?: string;
  dryRun?: boolean;
  now?: Date;
}

export interface BootstrapTokenReport {
  dryRun: boolean;
  id: string;
  /** Absent after a dry run, like `joinCommand`. */
  token: string | undefined;
  username: string;
  groups: string[];
  expires: string | undefined;
  caCertHashes: string[];
  joinCommand: string | undefined;
  files: { secret: string; kubeconfig: string; clusterInfo: string };
  warnings: string[];
}

/** Writes a new bootstrap token's Secret, its kubeconfig and the signed `cluster-info`. */
export async function createBootstrapToken(
  options: CreateBootstrapTokenOptions = {},
): Promise<BootstrapTokenReport> {
  const { out, dryRun = false, now = new Date() } = options;
  const token = newToken(options, now);
  if (options.caCert !== undefined && out === undefined) {
    throw new PkiError('USAGE', '--ca-cert needs --out DIR');
  }
  if (out !== undefined) {
    const { files, report } = planToken(token, clusterAddress(options), out, { dryRun, now });
    // Of the three names, only cluster-info.yaml can be taken, by an earlier run.
    await writeOutput(files, { dryRun, overwrite: tokenFilesIn(out).length > 0 });
    return report;
  }
  const dir = clusterDirOr(options.dir, '--ca-cert, --server and --out');
  return transact(join(dir, STATE_FOLDER), { dryRun }, async () => {
    const folder = join(dir, TOKENS_FOLDER);
    const { files, report } = planToken(token, clusterAddress(options), folder, { dryRun, now });
    const changes = { command: 'token bootstrap create', summary: `created ${token.id}`, files };
    return { changes, result: report };
  });
}

function newToken(options: CreateBootstrapTokenOptions, now: Date): BootstrapToken {
  const { expiry = '24h', description } = options;
  const groups = options.groups?.length ? options.groups : [KUBEADM_GROUP];
  const extraGroups = unique(groups).filter((group) => group !== BOOTSTRAP_GROUP);
  const stranger = extraGroups.find((group) => !isBootstrapGroup(group));
  if (stranger !== undefined) {
    throw new PkiError('INVALID_NAME', `--group: a bootstrap token cannot be in "${stranger}"`, {
      hint: `write ${BOOTSTRAP_GROUP}:NAME, in lowercase letters, digits, ":" and "-"`,
    });
  }
  const end =
    expiry === '0' ? undefined : now.getTime() + at('--expiry', () => parseLifetime(expiry));
  const expires = end === undefined ? undefined : new Date(end - (end % SECOND));
  return {
    ...randomBootstrapToken(),
    description,
    expires,
    usages: [...BOOTSTRAP_USAGES],
    extraGroups,
  };
}

function planToken(
  token: BootstrapToken,
  { name, server, trusted, serverTrust, config }: ClusterAddress,
  folder: string,
  { dryRun, now }: { dryRun: boolean; now: Date },
): { files: FileChange[]; report: BootstrapTokenReport } {
  if (config?.authentication.bootstrapTokens === false) {
    throw new PkiError('INVALID_CONFIG', 'this cluster accepts no bootstrap token', {
      hint: 'set authentication.bootstrapTokens to true in cluster.yaml, and run: pki apply',
    });
  }
  const text = `${token.id}.${token.secret}`;
  const secret = bootstrapSecret(token);
  const { username, groups } = readBootstrapSecret(secret)!;
  const stem = join(folder, bootstrapSecretName(token.id));
  const paths = {
    secret: `${stem}.yaml`,
    kubeconfig: `${stem}.conf`,
    clusterInfo: join(folder, CLUSTER_INFO),
  };
  const kubeconfig = renderKubeconfig({
    clusterName: name,
    server,
    certificateAuthority: serverTrust,
    userName: username,
    user: { token: text },
  });
  const files = [
    { path: resolve(paths.secret), content: renderYaml(secret) },
    { path: resolve(paths.kubeconfig), content: kubeconfig },
    {
      path: resolve(paths.clusterInfo),
      content: renderClusterInfo(server, trusted, [
        ...workingTokens(tokenFilesIn(folder), now),
        token,
      ]),
      mode: PUBLIC_MODE,
    },
  ];
  const caCertHashes = discoveryHashes(trusted);
  const report = {
    dryRun,
    id: token.id,
    token: dryRun ? undefined : text,
    username,
    groups,
    expires: token.expires?.toISOString(),
    caCertHashes,
    joinCommand: dryRun ? undefined : joinCommand(server, text, caCertHashes),
    files: paths,
    warnings: warningsFor(token, config),
  };
  return { files, report };
}

/** Those in `files` that still work: applying cluster-info must not take their signatures away. */
const workingTokens = (files: string[], now: Date): BootstrapToken[] =>
  secretsIn(files).filter((token) => !bootstrapRefusal(token, now));

function renderClusterInfo(
  server: string,
  trusted: Certificate[],
  tokens: BootstrapToken[],
): string {
  const info = clusterInfo(server, trusted, tokens);
  return renderYaml(info, ...fillTemplate('cluster-info-reader.yaml', {}));
}

/** A cluster folder's cluster-info, if it has one, signed anew where `changes` alter its CAs. */
export function clusterInfoAfter(tree: Tree, changes: Rewritten[]): Rewritten[] {
  const dir = tree.clusterDir!;
  const bundle = join(dir, authorityFiles('cluster').certificate);
  const cas = changes.find(({ name }) => name === bundle)?.content;
  const path = join(dir, TOKENS_FOLDER, CLUSTER_INFO);
  const expected = readIfPresent(path);
  if (!cas || !expected) return [];
  // It may have been made with --server.
  const server =
    /^ +server: "?([^\s"]+)/m.exec(expected.toString())?.[1] ?? clusterOf(tree)!.config.endpoint;
  // A damaged token must not stand in the way of a CA's renewal.
  const tokens = tokenFilesIn(dirname(path)).flatMap(
    (file) => unlessDamaged(() => workingTokens([file], tree.now)) ?? [],
  );
  const content = renderClusterInfo(server, readCertificates(Buffer.from(cas)), tokens);
  return [{ path, name: path, content, expected, reason: 'the trusted CAs changed' }];
}

function joinCommand(server: string, token: string, hashes: string[]): string {
  const pins = hashes.map((hash) => `--discovery-token-ca-cert-hash ${hash}`).join(' ');
  return `kubeadm join ${shellWord(server.slice('https://'.length))} --token ${token} ${pins}`;
}

function warningsFor({ expires }: BootstrapToken, config: ClusterConfig | undefined): string[] {
  return [
    !expires && 'the token never expires, and lets its holder join as any node',
    config?.authentication.anonymous === 'none' &&
      'with "anonymous: none", kubeadm join cannot read cluster-info: use the kubeconfig',
    config &&
      !signsOnNodes(config) &&
      "no control plane holds the CA's key, so a signer of your own must answer the node's request",
  ].filter((warning) => typeof warning === 'string');
}
