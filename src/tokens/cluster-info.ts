import { createHmac } from 'node:crypto';
import { unique } from '../support/collections.ts';
import { renderYaml } from '../yaml/write.ts';
import { type Certificate, certificatePem } from '../x509/certificate.ts';
import { keyFingerprint } from '../x509/keys.ts';
import type { BootstrapToken } from './bootstrap.ts';

/** What `kubeadm join` pins: one value of `--discovery-token-ca-cert-hash` for each CA key. */
export function discoveryHashes(authorities: readonly Certificate[]): string[] {
  return unique(authorities.map(({ publicKey }) => `sha256:${keyFingerprint(publicKey)}`));
}

/**
 * Makes a detached JWS. Verifiers compare it as text, so the header must be exactly these bytes.
 */
export function signClusterInfo(kubeconfig: string, { id, secret }: BootstrapToken): string {
  const [header, payload] = [JSON.stringify({ alg: 'HS256', kid: id }), kubeconfig].map((text) =>
    Buffer.from(text).toString('base64url'),
  );
  const signature = createHmac('sha256', secret).update(`${header}.${payload}`).digest('base64url');
  return `${header}..${signature}`;
}

/** The ConfigMap from which a joining node learns the CA, signed by each token that may sign. */
export function clusterInfo(
  server: string,
  authorities: readonly Certificate[],
  tokens: readonly BootstrapToken[],
): object {
  const caData = Buffer.from(certificatePem(...authorities)).toString('base64');
  const kubeconfig = renderYaml({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: '', cluster: { server, 'certificate-authority-data': caData } }],
  });
  const signatures = tokens
    .filter(({ usages }) => usages.includes('signing'))
    .map((token) => [`jws-kubeconfig-${token.id}`, signClusterInfo(kubeconfig, token)]);
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'cluster-info', namespace: 'kube-public' },
    data: { kubeconfig, ...Object.fromEntries(signatures) },
  };
}
