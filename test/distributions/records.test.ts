import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { readInventory } from '../../src/inventory/inventory.ts';
import { newCluster } from '../harness/cluster.ts';
import { tempDir } from '../harness/pki.ts';

vi.mock('../../src/distributions/distributions.ts', async (original) => {
  const files = { 'tls-cert-file': ['serving.crt'], 'client-ca-file': ['client-ca.crt'] };
  const oneUnit = {
    name: 'one-unit',
    configDir: '/var/lib/one-unit/tls',
    credentialDirs: ['/var/lib/one-unit/tls'],
    otherDirs: [],
    selfManaged: [],
    layout: {
      markerFiles: { 'kube-apiserver': ['serving.crt'] },
      filesFor: (_, flag) => files[flag] ?? [],
    },
    launch: () => ({ unit: 'one-unit' }),
  };
  const real = await original();
  return { ...real, DISTRIBUTIONS: [...real.DISTRIBUTIONS, oneUnit] };
});

it('needs only a record for a distribution with other paths and one unit', async () => {
  const bundle = join(await newCluster(), 'nodes/cp-1/pki');
  const rootfs = tempDir();
  const folder = join(rootfs, 'var/lib/one-unit/tls');
  fs.cpSync(join(bundle, 'apiserver.crt'), join(folder, 'serving.crt'));
  fs.cpSync(join(bundle, 'ca.crt'), join(folder, 'client-ca.crt'));

  const { nodes } = await readInventory([rootfs], { rootfs });
  const [server, ...others] = nodes.flatMap(({ components }) => components);
  expect(others).toEqual([]);
  expect(server.distribution.launch(server.name)).toEqual({ unit: 'one-unit' });
  expect(server.uses.map(({ flag, path }) => [flag, path])).toEqual([
    ['tls-cert-file', join(folder, 'serving.crt')],
    ['client-ca-file', join(folder, 'client-ca.crt')],
  ]);
});
