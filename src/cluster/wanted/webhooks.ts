import { isAbsolute } from 'node:path';
import { embed } from '../../kubeconfig/write.ts';
import { at, PkiError } from '../../support/errors.ts';
import { readIfPresent } from '../../support/files.ts';
import { fillTemplate } from '../../yaml/template.ts';
import { renderYaml } from '../../yaml/write.ts';
import { certificatePem, readCertificates } from '../../x509/certificate.ts';
import type { Authority } from '../authorities.ts';
import type { Cluster } from '../cluster.ts';
import type { ClusterConfig } from '../config/config.ts';
import { CLUSTER_FILE } from '../directory.ts';
import type { WantedFile } from './wanted-file.ts';

// The servers that the API server asks about tokens, requests and images.

/**
 * The name of the profile, and of the files in `pki/`, of the API server's client certificate for
 * webhooks.
 */
export const WEBHOOK_CLIENT = 'apiserver-webhook-client';

export function callsWebhooks({
  authentication,
  authorization,
  admission,
}: ClusterConfig): boolean {
  return Boolean(authentication.webhook ?? authorization.webhook ?? admission.imagePolicyWebhook);
}

/** The PEM that a `certificateAuthority` in cluster.yaml stands for; none for the host's roots. */
export function trustedPem({ draft }: Cluster, ca: Authority, setting: string): string | undefined {
  if (setting === 'system') return undefined;
  if (setting === 'cluster') return ca.serverTrust;
  const [path, bytes] = isAbsolute(setting)
    ? [setting, readIfPresent(setting)]
    : [draft.displayPath(setting), draft.read(setting)];
  if (bytes) return at(path, () => certificatePem(...readCertificates(bytes)));
  throw new PkiError(
    'FILE_NOT_FOUND',
    `${draft.displayPath(CLUSTER_FILE)}: certificateAuthority: ${path}: no such file`,
    { hint: 'give cluster, system, or the path of a PEM file from the cluster folder' },
  );
}

/** Names the client pair by relative paths, so that it works wherever the bundle is installed. */
export function webhookKubeconfig(
  cluster: Cluster,
  ca: Authority,
  path: string,
  webhook: { url: string; certificateAuthority: string } | undefined,
): WantedFile[] {
  if (!webhook) return [];
  const pem = trustedPem(cluster, ca, webhook.certificateAuthority);
  const values = {
    server: webhook.url,
    trust: pem && embed(pem),
    certificate: `pki/${WEBHOOK_CLIENT}.crt`,
    key: `pki/${WEBHOOK_CLIENT}.key`,
  };
  return [{ path, content: renderYaml(...fillTemplate('webhook-kubeconfig.yaml', values)) }];
}
