import * as fs from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { init } from '../../src/operations/init.ts';
import { readCertificates } from '../../src/x509/certificate.ts';
import { credentialOf } from './client.ts';
import { read, tempDir } from './pki.ts';

export const CONTROL_PLANE = {
  name: 'cp-1',
  addresses: ['127.0.0.1'],
  roles: ['control-plane', 'etcd'],
};

/** A new cluster folder. Its service-account key is ECDSA, which takes no time to make. */
export async function newCluster(settings = {}, { files = {}, ...options } = {}) {
  const config = {
    serviceAccount: { keyAlgorithm: 'ecdsa-p256' },
    nodes: [CONTROL_PLANE],
    ...settings,
  };
  const dir = tempDir({ 'cluster.yaml': stringify(config), ...files });
  await init({ dir, ...options });
  return dir;
}

export function editCluster(dir, edit) {
  const config = parse(read(dir, 'cluster.yaml'));
  edit(config);
  fs.writeFileSync(join(dir, 'cluster.yaml'), stringify(config));
}

/** The certificate in a PEM file or a kubeconfig. */
export function certificateAt(dir, path) {
  return readCertificates(
    path.endsWith('.conf') ? credentialOf(join(dir, path)).cert : read(dir, path),
  )[0];
}

export const filesIn = (dir) =>
  fs
    .readdirSync(dir, { recursive: true })
    .filter((name) => fs.statSync(join(dir, name)).isFile())
    .sort();
