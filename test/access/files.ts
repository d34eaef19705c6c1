import { join } from 'node:path';
import { tempDir } from '../support/pki.ts';

export const fileWith = (content, name = 'input') => join(tempDir({ [name]: content }), name);

/** A kubeconfig whose user has a credential, given as for `request`, and any other `fields`. */
export function kubeconfigWith({ cert, key, token }, fields = {}, namespace = undefined) {
  const pair = cert && { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) };
  const cluster = { server: 'https://127.0.0.1:1', 'insecure-skip-tls-verify': true };
  return fileWith(
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'c',
      clusters: [{ name: 'c', cluster }],
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'u', namespace } }],
      users: [{ name: 'u', user: { ...pair, token, ...fields } }],
    }),
  );
}
