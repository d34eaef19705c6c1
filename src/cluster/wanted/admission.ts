import { posix } from 'node:path';
import { SECOND } from '../../support/duration.ts';
import { fillTemplate } from '../../yaml/template.ts';
import { renderYaml } from '../../yaml/write.ts';
import { shortDigest } from '../applied.ts';
import type { Authority } from '../authorities.ts';
import type { Cluster } from '../cluster.ts';
import type { ClusterConfig } from '../config/config.ts';
import type { WantedFlags } from './flag-values.ts';
import { publicFile, type WantedFile } from './wanted-file.ts';
import { trustedPem, webhookKubeconfig } from './webhooks.ts';

const CONFIGURATION = 'admission.yaml';
const WEBHOOK = 'image-policy-webhook.kubeconfig';
const RETRY_BACKOFF_MS = 500;

export function admissionFlags({ config }: Cluster): WantedFlags {
  const { enable, disable, imagePolicyWebhook } = config.admission;
  const isConfigured = Object.keys(pluginConfigurations(config)).length > 0;
  return {
    'enable-admission-plugins': enable.join(','),
    'disable-admission-plugins': disable.join(',') || undefined,
    'admission-control-config-file': isConfigured
      ? { file: CONFIGURATION, installedAt: imagePolicyWebhook?.installDir }
      : undefined,
  };
}

/** The admission files in a control plane's bundle. */
export function admissionFiles(cluster: Cluster, ca: Authority): WantedFile[] {
  const { config } = cluster;
  const plugins = Object.entries(pluginConfigurations(config)).map(([name, configuration]) => ({
    name,
    configuration,
  }));
  if (plugins.length === 0) return [];
  const text = renderYaml(...fillTemplate(CONFIGURATION, { plugins }));
  const { imagePolicyWebhook: webhook } = config.admission;
  if (!webhook) return [publicFile(CONFIGURATION, text)];
  // No flag names the kubeconfig, so a change to it would cause no restart. This digest makes
  // admission.yaml change with it.
  const { url, certificateAuthority } = webhook;
  const trust = certificateAuthority !== 'cluster' && trustedPem(cluster, ca, certificateAuthority);
  const comment = `# ${WEBHOOK}: ${shortDigest([url, String(trust)])}\n`;
  return [
    publicFile(CONFIGURATION, comment + text),
    ...webhookKubeconfig(cluster, ca, WEBHOOK, webhook),
  ];
}

function pluginConfigurations({ admission }: ClusterConfig): Record<string, object> {
  const { eventRateLimit, imagePolicyWebhook: images, configuration } = admission;
  return {
    ...configuration,
    ...(eventRateLimit && {
      EventRateLimit: {
        apiVersion: 'eventratelimit.admission.k8s.io/v1alpha1',
        kind: 'Configuration',
        ...eventRateLimit,
      },
    }),
    ...(images && {
      ImagePolicyWebhook: {
        imagePolicy: {
          kubeConfigFile: posix.join(images.installDir, WEBHOOK),
          allowTTL: Math.round(images.allowTTL / SECOND),
          denyTTL: Math.round(images.denyTTL / SECOND),
          retryBackoff: RETRY_BACKOFF_MS,
          defaultAllow: images.defaultAllow,
        },
      },
    }),
  };
}
