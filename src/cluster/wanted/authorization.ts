import type { Authority } from '../authorities.ts';
import type { Cluster } from '../cluster.ts';
import { type WantedFlags, bundleFile, goDuration } from './flag-values.ts';
import { publicFile, type WantedFile } from './wanted-file.ts';
import { webhookKubeconfig } from './webhooks.ts';
import { usualFile } from '../../kubernetes/file-flags.ts';

const POLICY = usualFile('kube-apiserver', 'authorization-policy-file');
const WEBHOOK = 'authorization-webhook.kubeconfig';

export function authorizationFlags({ config }: Cluster): WantedFlags {
  const { order, abac, webhook } = config.authorization;
  return {
    'authorization-mode': order.join(','),
    'authorization-policy-file': abac && bundleFile(POLICY),
    ...(webhook && {
      'authorization-webhook-config-file': bundleFile(WEBHOOK),
      'authorization-webhook-version': 'v1',
      'authorization-webhook-cache-authorized-ttl': goDuration(webhook.authorizedTTL),
      'authorization-webhook-cache-unauthorized-ttl': goDuration(webhook.unauthorizedTTL),
    }),
  };
}

/** The authorization files in a control plane's bundle. */
export function authorizationFiles(cluster: Cluster, ca: Authority): WantedFile[] {
  const { abac, webhook } = cluster.config.authorization;
  const header = { apiVersion: 'abac.authorization.kubernetes.io/v1beta1', kind: 'Policy' };
  const lines = abac?.map((spec) => `${JSON.stringify({ ...header, spec })}\n`);
  return [
    ...(lines ? [publicFile(POLICY, lines.join(''))] : []),
    ...webhookKubeconfig(cluster, ca, WEBHOOK, webhook),
  ];
}
