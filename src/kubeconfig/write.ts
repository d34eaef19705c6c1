import { renderYaml } from '../yaml/write.ts';
import type { UserEntry } from './read.ts';

/** A kubeconfig of one context. */
export interface KubeconfigSpec {
  clusterName: string;
  server: string;
  /** PEM. */
  certificateAuthority: string;
  userName: string;
  user: UserEntry;
  namespace?: string;
}

export const embed = (pem: string | Uint8Array): string => Buffer.from(pem).toString('base64');

export function certificateUser(certificate: string, key: string | undefined): UserEntry {
  return { 'client-certificate-data': embed(certificate), 'client-key-data': key && embed(key) };
}

/** The user and the context are both `USER@CLUSTER`, so that two clusters' files merge cleanly. */
export function renderKubeconfig(spec: KubeconfigSpec): string {
  const { clusterName, server, user, namespace } = spec;
  const name = `${spec.userName}@${clusterName}`;
  const cluster = { server, 'certificate-authority-data': embed(spec.certificateAuthority) };
  return renderYaml({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: clusterName, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: clusterName, user: name, namespace } }],
    'current-context': name,
  });
}
