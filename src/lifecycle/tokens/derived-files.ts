import { basename } from 'node:path';
import type { Authority } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { CLUSTER_INFO, TOKENS_FOLDER } from '../../cluster/layout.ts';
import { isRecord } from '../../support/collections.ts';
import { unlessDamaged } from '../../support/errors.ts';
import type { BootstrapToken } from '../../tokens/bootstrap.ts';
import { signClusterInfo } from '../../tokens/cluster-info.ts';
import { certificatePem } from '../../x509/certificate.ts';
import { readManifests } from '../../yaml/manifests.ts';
import { listBootstrapTokenFiles } from './bootstrap-files.ts';
import { readValidTokens, renderClusterInfo } from './cluster-info.ts';

const CA_FIELD = 'certificate-authority-data';
const REASON = 'the trusted CAs changed';

/**
 * Keeps the copies of the cluster CA in `tokens/` up to date: cluster-info, and each bootstrap
 * token's kubeconfig. A damaged file there must not stand in the way of a change to the CA.
 */
export async function draftTokenFiles(cluster: Cluster, ca: Authority, now: Date): Promise<void> {
  const secrets = listBootstrapTokenFiles(cluster.draft.displayPath(TOKENS_FOLDER));
  const tokens = secrets.flatMap((file) => unlessDamaged(() => readValidTokens([file], now)) ?? []);
  draftClusterInfo(cluster, ca, tokens);
  for (const secret of secrets)
    await draftKubeconfig(cluster, `${TOKENS_FOLDER}/${basename(secret, '.yaml')}.conf`, ca);
}

function draftClusterInfo(
  { draft, config }: Cluster,
  { trusted }: Authority,
  tokens: BootstrapToken[],
): void {
  const path = `${TOKENS_FOLDER}/${CLUSTER_INFO}`;
  const bytes = draft.read(path);
  if (!bytes) return;
  const configMap = unlessDamaged(() => readManifests(bytes, path))?.[0]?.value;
  const data = isRecord(configMap) && isRecord(configMap.data) ? configMap.data : {};
  const kubeconfig = String(data.kubeconfig ?? '');
  const published = firstCluster(Buffer.from(kubeconfig), path);
  const isSigned = (token: BootstrapToken): boolean =>
    !token.usages.includes('signing') ||
    data[`jws-kubeconfig-${token.id}`] === signClusterInfo(kubeconfig, token);
  if (published?.[CA_FIELD] === base64(certificatePem(...trusted)) && tokens.every(isSigned))
    return;
  // It may have been made for another address than the endpoint.
  const server = typeof published?.server === 'string' ? published.server : config.endpoint;
  draft.write(path, renderClusterInfo(server, trusted, tokens), REASON);
}

async function draftKubeconfig({ draft }: Cluster, path: string, ca: Authority): Promise<void> {
  const [bytes, value] = [draft.read(path), base64(ca.serverTrust)];
  const present = bytes && firstCluster(bytes, path)?.[CA_FIELD];
  if (!bytes || present === undefined || present === value) return;
  const { editYaml } = await import('../../yaml/edit.ts');
  const edit = { path: ['clusters', 0, 'cluster', CA_FIELD], value };
  draft.write(path, await editYaml(bytes, draft.displayPath(path), 'kubernetes', [edit]), REASON);
}

function firstCluster(kubeconfig: Buffer, path: string): Record<string, unknown> | undefined {
  const value = unlessDamaged(() => readManifests(kubeconfig, path))?.[0]?.value;
  const entry: unknown = isRecord(value) && Array.isArray(value.clusters) && value.clusters[0];
  return isRecord(entry) && isRecord(entry.cluster) ? entry.cluster : undefined;
}

const base64 = (text: string): string => Buffer.from(text).toString('base64');
