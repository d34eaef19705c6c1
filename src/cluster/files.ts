import { renderKubeconfig } from '../kubeconfig/write.ts';
import { ISSUERS } from '../profiles/schema.ts';
import { fillTemplate } from '../support/template.ts';
import { renderYaml } from '../support/yaml.ts';
import { certificatePem } from '../x509/certificate.ts';
import type { Authorities } from './authorities.ts';
import type { Cluster } from './cluster.ts';
import { hasKubelet } from './config.ts';
import {
  authorityFiles,
  nodeFile,
  PUBLIC_MODE,
  SERVICE_ACCOUNT_KEY,
  SERVICE_ACCOUNT_PUBLIC_KEYS,
  userFile,
} from './layout.ts';
import { wantedResources } from './resources.ts';
import { type StaticTokens, TOKEN_FILE } from './static-tokens.ts';

/** A file whose bytes follow from the description. Without a `mode` it is a secret. */
export interface WantedFile {
  path: string;
  content: string | Buffer;
  mode?: number;
}

const published = (path: string, content: string | Buffer): WantedFile => ({
  path,
  content,
  mode: PUBLIC_MODE,
});

/** Every file that cluster.yaml calls for, but those of `wantedCredentials`, which are drafted first. */
export function wantedFiles(
  cluster: Cluster,
  authorities: Authorities,
  tokens: StaticTokens,
): WantedFile[] {
  const { config, draft } = cluster;
  const copyOf = (path: string, mode?: number): WantedFile[] => {
    const content = draft.read(path);
    return content ? [{ path: path.replace(/^ca\//, 'pki/'), content, mode }] : [];
  };
  const { cluster: ca } = authorities;
  const bootstrap = bootstrapKubeconfig(cluster, ca.serverTrust, tokens);
  const keysOnNodes = { signer: ['cluster'] as const, all: ISSUERS, none: [] }[
    config.externalCA ? 'none' : config.nodeCAKeys
  ];
  const etcdTrust = copyOf(authorityFiles('etcd').certificate, PUBLIC_MODE);

  const onKubelets = copyOf(authorityFiles('cluster').certificate, PUBLIC_MODE);
  const onEtcd = [...etcdTrust, ...copyOf(authorityFiles('etcd').crl, PUBLIC_MODE)];
  const onControlPlanes = [
    ...etcdTrust,
    ...copyOf(authorityFiles('front-proxy').certificate, PUBLIC_MODE),
    ...keysOnNodes.flatMap((issuer) => copyOf(authorityFiles(issuer).key)),
    ...copyOf(SERVICE_ACCOUNT_KEY),
    ...copyOf(SERVICE_ACCOUNT_PUBLIC_KEYS, PUBLIC_MODE),
    published('pki/ca-signer.crt', certificatePem(ca.certificate)),
    ...(ca.above.length > 0 ? [published('pki/ca-chain.crt', ca.serverTrust)] : []),
    published('authentication.yaml', renderYaml(...fillTemplate('authentication.yaml', {}))),
    { path: TOKEN_FILE, content: tokens.content },
  ];

  const onNodes = config.nodes.flatMap((node) =>
    [
      ...(hasKubelet(node) ? onKubelets : []),
      ...(node.roles.includes('etcd') ? onEtcd : []),
      ...(node.roles.includes('control-plane') ? onControlPlanes : []),
      ...(node.join === 'token' ? [{ path: 'bootstrap-kubelet.conf', content: bootstrap! }] : []),
    ].map((file) => ({ ...file, path: nodeFile(node.name, file.path) })),
  );
  return [
    ...onNodes,
    ...(bootstrap ? [{ path: userFile('bootstrap-kubelet'), content: bootstrap }] : []),
    ...Object.entries(wantedResources(cluster)).map(([name, text]) =>
      published(`resources/${name}`, text),
    ),
  ];
}

function bootstrapKubeconfig(
  cluster: Cluster,
  trust: string,
  { bootstrapToken: token }: StaticTokens,
): string | undefined {
  if (token === undefined) return undefined;
  return renderKubeconfig({
    clusterName: cluster.name,
    server: cluster.config.endpoint,
    certificateAuthority: trust,
    userName: 'bootstrap-kubelet',
    user: { token },
  });
}
