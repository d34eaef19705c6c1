import { renderKubeconfig } from '../../kubeconfig/write.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import { certificatePem } from '../../x509/certificate.ts';
import { admissionFiles } from './admission.ts';
import { authenticationFiles } from './authentication.ts';
import type { Authorities } from '../authorities.ts';
import { authorizationFiles } from './authorization.ts';
import type { Cluster } from '../cluster.ts';
import { hasKubelet } from '../config/config.ts';
import { draftEncryption } from './encryption.ts';
import { impersonatingKubeconfigs } from './impersonation.ts';
import {
  authorityFiles,
  nodeFile,
  PUBLIC_MODE,
  SERVICE_ACCOUNT_KEY,
  SERVICE_ACCOUNT_PUBLIC_KEYS,
  userFile,
} from '../layout.ts';
import { wantedResources } from '../resources/resources.ts';
import { serverResources } from '../resources/servers.ts';
import { type StaticTokens, TOKEN_FILE } from './static-tokens.ts';
import { publicFile, type WantedFile } from './wanted-file.ts';

export type { WantedFile } from './wanted-file.ts';

/** Every file that cluster.yaml calls for, but those of `wantedCredentials`, which are drafted first. */
export function wantedFiles(
  cluster: Cluster,
  authorities: Authorities,
  tokens: StaticTokens,
): WantedFile[] {
  const { config, draft } = cluster;
  const bundleCopy = (path: string, mode?: number): WantedFile[] => {
    const content = draft.read(path);
    return content ? [{ path: path.replace(/^ca\//, 'pki/'), content, mode }] : [];
  };
  const { cluster: ca } = authorities;
  const bootstrap = bootstrapKubeconfig(cluster, ca.serverTrust, tokens);
  const keysOnNodes = { signer: ['cluster'] as const, all: ISSUERS, none: [] }[
    config.externalCA ? 'none' : config.nodeCAKeys
  ];
  const etcdTrust = bundleCopy(authorityFiles('etcd').certificate, PUBLIC_MODE);

  const onKubelets = bundleCopy(authorityFiles('cluster').certificate, PUBLIC_MODE);
  const onEtcd = [...etcdTrust, ...bundleCopy(authorityFiles('etcd').crl, PUBLIC_MODE)];
  const onControlPlanes = [
    ...etcdTrust,
    ...bundleCopy(authorityFiles('front-proxy').certificate, PUBLIC_MODE),
    ...keysOnNodes.flatMap((issuer) => bundleCopy(authorityFiles(issuer).key)),
    ...bundleCopy(SERVICE_ACCOUNT_KEY),
    ...bundleCopy(SERVICE_ACCOUNT_PUBLIC_KEYS, PUBLIC_MODE),
    publicFile('pki/ca-signer.crt', certificatePem(ca.certificate)),
    ...(ca.outsideCAs.length > 0 ? [publicFile('pki/ca-chain.crt', ca.serverTrust)] : []),
    ...authenticationFiles(cluster, ca),
    ...authorizationFiles(cluster, ca),
    ...admissionFiles(cluster, ca),
    ...draftEncryption(cluster),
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
      publicFile(`resources/${name}`, text),
    ),
    ...serverResources(cluster, ca),
    ...impersonatingKubeconfigs(cluster, ca),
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
