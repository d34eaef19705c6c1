import { X509Certificate } from 'node:crypto';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { apply } from '../../../src/operations/apply.ts';
import { readCertificates } from '../../../src/x509/certificate.ts';
import { credentialOf } from '../../harness/client.ts';
import { CONTROL_PLANE, newCluster } from '../../harness/cluster.ts';
import { execOk, read, snapshot, tempDir } from '../../harness/pki.ts';
import { program } from '../../harness/programs.ts';

export const DAY = 86_400_000;
export const daysAgo = (days) => new Date(Date.now() - days * DAY);
export const inDays = (days) => daysAgo(-days);

export function copyOf(dir) {
  const copy = tempDir();
  cpSync(dir, copy, { recursive: true, verbatimSymlinks: true });
  return copy;
}

export const WORKER = { name: 'worker-1', addresses: ['10.0.1.20'] };

/** A cluster folder with a worker and the user `dodo`. */
export const clusterFolder = (settings, options) =>
  newCluster({ nodes: [CONTROL_PLANE, WORKER], users: [{ name: 'dodo' }], ...settings }, options);

/** Settings that put copies of certificates in every kind of file that a folder can have. */
export const withEveryKindOfCopy = (publicKey) => ({
  users: [
    { name: 'dodo', impersonate: [{ user: 'alice' }] },
    { name: 'keyless', publicKey },
  ],
  servers: [
    {
      name: 'policy',
      namespace: 'default',
      validatingWebhooks: [
        {
          name: 'pods.policy.example.com',
          rules: [
            { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] },
          ],
        },
      ],
    },
  ],
  authentication: {
    oidc: [
      { issuer: 'https://login.example', audiences: ['k8s'], certificateAuthority: 'cluster' },
    ],
  },
});

/** The certificates in a PEM file, or a kubeconfig's client certificate. */
export function certificatesIn(...parts) {
  const path = join(...parts);
  return readCertificates(/(conf|config)$/.test(path) ? credentialOf(path).cert : read(path));
}

export const certificateIn = (...parts) => certificatesIn(...parts)[0];
export const trustedBy = (...parts) => readCertificates(credentialOf(join(...parts)).ca);
export const hashes = (certificates) => certificates.map(({ sha256 }) => sha256);
export const lengthOf = ({ notBefore, notAfter }) => notAfter - notBefore;

/** By Node's own reader. */
export const isSignedBy = (leaf, ca) =>
  new X509Certificate(leaf.der).verify(new X509Certificate(ca.der).publicKey);

export async function expectApplyToChangeNothing(dir, options = {}) {
  const before = snapshot(dir);
  expect((await apply({ dir, ...options })).files).toEqual([]);
  expect(snapshot(dir)).toEqual(before);
}

/** Runs openssl in `cwd`, on a line whose words have no spaces. */
export const opensslIn = (cwd) => (line) => execOk(program('openssl'), line.split(' '), { cwd });
export const NEW_KEY = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
