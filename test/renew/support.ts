import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { expect } from 'vitest';
import { apply } from '../../src/operations/apply.ts';
import { init } from '../../src/operations/init.ts';
import { readCertificates } from '../../src/x509/certificate.ts';
import { credentialOf } from '../support/client.ts';
import { read, snapshot, tempDir } from '../support/pki.ts';

export const DAY = 86_400_000;
export const daysAgo = (days) => new Date(Date.now() - days * DAY);
export const inDays = (days) => daysAgo(-days);

export const NODES = `nodes:
  - { name: cp-1, addresses: [127.0.0.1], roles: [control-plane, etcd] }
  - { name: worker-1, addresses: [10.0.1.20] }
`;

/** A cluster folder with a user `dodo`. `extra` is more of cluster.yaml. */
export async function clusterFolder({
  nodes = NODES,
  extra = 'users: [{ name: dodo }]',
  ...options
} = {}) {
  const head = 'name: test\nserviceAccount: { keyAlgorithm: ecdsa-p256 }\n';
  const dir = tempDir({ 'cluster.yaml': `${head}${nodes}${extra}\n` });
  await init({ dir, ...options });
  return dir;
}

/** The certificates in a PEM file, or a kubeconfig's client certificate. */
export function certificatesIn(...parts) {
  const path = join(...parts);
  return readCertificates(/(conf|config)$/.test(path) ? credentialOf(path).cert : read(path));
}

export const certificateIn = (...parts) => certificatesIn(...parts)[0];
export const lengthOf = ({ notBefore, notAfter }) => notAfter - notBefore;

/** By Node's own reader. */
export const isSignedBy = (leaf, ca) =>
  new X509Certificate(leaf.der).verify(new X509Certificate(ca.der).publicKey);

export async function expectApplyToChangeNothing(dir, options = {}) {
  const before = snapshot(dir);
  expect((await apply({ dir, ...options })).files).toEqual([]);
  expect(snapshot(dir)).toEqual(before);
}
