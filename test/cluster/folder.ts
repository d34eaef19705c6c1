import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments, stringify } from 'yaml';
import { apply } from '../../src/operations/apply.ts';
import { init } from '../../src/operations/init.ts';
import { read, tempDir } from '../harness/pki.ts';

export const BASE = {
  name: 'test',
  serviceAccount: { keyAlgorithm: 'ecdsa-p256' },
  nodes: [{ name: 'cp-1', addresses: ['127.0.0.1'], roles: ['control-plane', 'etcd'] }],
};

/** A cluster folder of one node, with these further settings and files. */
export async function clusterWith(settings = {}, files = {}) {
  const dir = tempDir({ 'cluster.yaml': stringify({ ...BASE, ...settings }), ...files });
  await init({ dir });
  return dir;
}

export function configure(dir, settings) {
  writeFileSync(join(dir, 'cluster.yaml'), stringify({ ...BASE, ...settings }));
}

/** Replaces the folder's settings, and applies them. */
export function reconfigure(dir, settings) {
  configure(dir, settings);
  return apply({ dir });
}

export const objectsIn = (...path) => parseAllDocuments(read(...path)).map((one) => one.toJS());
