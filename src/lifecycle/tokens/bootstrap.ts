import { join, resolve } from 'node:path';
import { type ClusterConfig, controllerManagerHasCAKey } from '../../cluster/config/config.ts';
import { CLUSTER_INFO, PUBLIC_MODE } from '../../cluster/layout.ts';
import { renderKubeconfig } from '../../kubeconfig/write.ts';
import { option, suggest } from '../../support/wording.ts';
import type { FileChange } from '../../store/changes.ts';
import { unique } from '../../support/collections.ts';
import { parseLifetime, SECOND } from '../../support/duration.ts';
import { at, PkiError } from '../../support/errors.ts';
import { shellQuote } from '../../support/text.ts';
import { renderYaml } from '../../yaml/write.ts';
import {
  BOOTSTRAP_GROUP,
  BOOTSTRAP_USAGES,
  bootstrapSecret,
  bootstrapSecretName,
  type BootstrapToken,
  isBootstrapGroup,
  randomBootstrapToken,
  readBootstrapSecret,
} from '../../tokens/bootstrap.ts';
import { discoveryHashes } from '../../tokens/cluster-info.ts';
import { listBootstrapTokenFiles } from './bootstrap-files.ts';
import type { ClusterAddress } from './settings.ts';
import { readValidTokens, renderClusterInfo } from './cluster-info.ts';
import type { Rollout } from '../../rollout/model.ts';
import { planRollout } from '../../rollout/plan.ts';

/** The group that a kubeadm cluster lets join. Ours binds the wider `system:bootstrappers`. */
const KUBEADM_GROUP = `${BOOTSTRAP_GROUP}:kubeadm:default-node-token`;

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
  /** The token works once this is done. */
  rollout: Rollout;
  warnings: string[];
}

export function newBootstrapToken(
  options: { expiry?: string; groups?: string[]; description?: string },
  now: Date,
): BootstrapToken {
  const { expiry = '24h', description } = options;
  const groups = options.groups?.length ? options.groups : [KUBEADM_GROUP];
  const extraGroups = unique(groups).filter((group) => group !== BOOTSTRAP_GROUP);
  const invalidGroup = extraGroups.find((group) => !isBootstrapGroup(group));
  if (invalidGroup !== undefined) {
    throw new PkiError(
      'INVALID_NAME',
      `${option('groups')}: a bootstrap token cannot be in "${invalidGroup}"`,
      {
        hint: `write ${BOOTSTRAP_GROUP}:NAME, in lowercase letters, digits, ":" and "-"`,
      },
    );
  }
  const expiryTime =
    expiry === '0' ? undefined : now.getTime() + at(option('expiry'), () => parseLifetime(expiry));
  const expires =
    expiryTime === undefined ? undefined : new Date(expiryTime - (expiryTime % SECOND));
  return {
    ...randomBootstrapToken(),
    description,
    expires,
    usages: [...BOOTSTRAP_USAGES],
    extraGroups,
  };
}

export function planBootstrapToken(
  token: BootstrapToken,
  { name, server, trusted, serverTrust, config }: ClusterAddress,
  folder: string,
  { dryRun, now }: { dryRun: boolean; now: Date },
): { files: FileChange[]; report: BootstrapTokenReport } {
  if (config?.authentication.bootstrapTokens === false) {
    throw new PkiError('INVALID_CONFIG', 'this cluster accepts no bootstrap token', {
      hint: `set authentication.bootstrapTokens to true in cluster.yaml, and run: ${suggest('apply')}`,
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
        ...readValidTokens(listBootstrapTokenFiles(folder), now),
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
    rollout: planRollout({
      location: {},
      once: { cluster: [{ action: 'apply-manifests', paths: [paths.secret, paths.clusterInfo] }] },
    }),
    warnings: bootstrapTokenWarnings(token, config),
  };
  return { files, report };
}

function joinCommand(server: string, token: string, hashes: string[]): string {
  const pins = hashes.map((hash) => `--discovery-token-ca-cert-hash ${hash}`).join(' ');
  return `kubeadm join ${shellQuote(server.slice('https://'.length))} --token ${token} ${pins}`;
}

function bootstrapTokenWarnings(
  { expires }: BootstrapToken,
  config: ClusterConfig | undefined,
): string[] {
  return [
    !expires && 'the token never expires, and lets its holder join as any node',
    config?.authentication.anonymous === 'none' &&
      'with "anonymous: none", kubeadm join cannot read cluster-info: use the kubeconfig',
    config &&
      !controllerManagerHasCAKey(config) &&
      "no control plane holds the CA's key, so a signer of your own must answer the node's request",
  ].filter((warning) => typeof warning === 'string');
}
