import { fillTemplate } from '../../yaml/template.ts';
import { renderYaml } from '../../yaml/write.ts';
import type { Authority } from '../authorities.ts';
import type { Cluster } from '../cluster.ts';
import { type WantedFlags, bundleFile, goDuration } from './flag-values.ts';
import type { OidcConfig } from '../config/schema/authentication.ts';
import { staticTokens, TOKEN_FILE } from './static-tokens.ts';
import { publicFile, type WantedFile } from './wanted-file.ts';
import { trustedPem, webhookKubeconfig } from './webhooks.ts';
import { usualFile } from '../../kubernetes/file-flags.ts';

const CONFIGURATION = usualFile('kube-apiserver', 'authentication-config');
const WEBHOOK = 'authentication-webhook.kubeconfig';

/** The paths that probes and joining nodes request without a credential. */
const MINIMAL_PATHS = [
  '/healthz',
  '/livez',
  '/readyz',
  '/api/v1/namespaces/kube-public/configmaps/cluster-info',
];

export function authenticationFlags(cluster: Cluster): WantedFlags {
  const { bootstrapTokens, webhook } = cluster.config.authentication;
  return {
    'authentication-config': bundleFile(CONFIGURATION),
    'token-auth-file': staticTokens(cluster).inUse ? bundleFile(TOKEN_FILE) : undefined,
    'enable-bootstrap-token-auth': String(bootstrapTokens),
    ...(webhook && {
      'authentication-token-webhook-config-file': bundleFile(WEBHOOK),
      'authentication-token-webhook-version': 'v1',
      'authentication-token-webhook-cache-ttl': goDuration(webhook.cacheTTL),
    }),
  };
}

/** The authentication files in a control plane's bundle. */
export function authenticationFiles(cluster: Cluster, ca: Authority): WantedFile[] {
  const { anonymous, anonymousPaths, oidc, webhook } = cluster.config.authentication;
  const paths = new Set([...MINIMAL_PATHS, ...anonymousPaths]);
  const providers = oidc.flatMap((provider) =>
    jwtAuthenticator(provider, trustedPem(cluster, ca, provider.certificateAuthority)),
  );
  const configuration = fillTemplate(CONFIGURATION, {
    anonymous: anonymous !== 'none',
    conditions: anonymous === 'minimal' ? Array.from(paths, (path) => ({ path })) : undefined,
    jwt: providers.length > 0 ? providers : undefined,
  });
  return [
    publicFile(CONFIGURATION, renderYaml(...configuration)),
    ...webhookKubeconfig(cluster, ca, WEBHOOK, webhook),
  ];
}

function jwtAuthenticator(provider: OidcConfig, trust: string | undefined): unknown[] {
  const { issuer, discoveryURL, audiences, usernameClaim, groupsClaim, requiredClaims } = provider;
  const { usernamePrefix = 'oidc:', groupsPrefix = usernamePrefix } = provider;
  return fillTemplate('oidc.yaml', {
    issuer,
    discoveryURL,
    trust,
    audiences,
    usernameClaim,
    usernamePrefix,
    groups: groupsClaim && { claim: groupsClaim, prefix: groupsPrefix },
    claimRules: Object.entries(requiredClaims).map(([claim, requiredValue]) => ({
      claim,
      requiredValue,
    })),
  });
}
