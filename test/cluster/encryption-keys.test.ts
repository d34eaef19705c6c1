import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { apply } from '../../src/index.ts';
import { editCluster, newCluster } from '../harness/cluster.ts';
import { read, snapshot } from '../harness/pki.ts';
import { copyOf } from '../lifecycle/reissue/support.ts';

const made = await newCluster({ encryption: true });
const old = { name: 'key-1', secret: /secret: (\S+)/.exec(read(made, 'ca/encryption.yaml'))[1] };
const next = { name: 'key-2', secret: randomBytes(32).toString('base64') };

function setKeys(dir, keys, { provider = 'secretbox', resources = ['secrets'] } = {}) {
  const providers = [{ [provider]: { keys } }, { identity: {} }];
  const file = { kind: 'EncryptionConfiguration', resources: [{ resources, providers }] };
  fs.writeFileSync(join(dir, 'ca/encryption.yaml'), JSON.stringify(file));
}

it.each([
  ['secret', [{ ...old, secret: next.secret }]],
  ['name', [{ ...old, name: 'other' }]],
  ['provider', [old], { provider: 'aescbc' }],
  ['resource', [old], { resources: ['configmaps'] }],
])(
  'refuses another %s for the key that encrypts, even if told to retire it',
  async (_, ...edit) => {
    const dir = copyOf(made);
    setKeys(dir, ...edit);
    const before = snapshot(dir);
    await expect(apply({ dir, retireKeys: ['key-1'] })).rejects.toThrow(/"key-1".*nodes\/cp-1/);
    expect(snapshot(dir)).toEqual(before);
  },
);

it('retires a key that only reads, once it is named', async () => {
  const dir = copyOf(made);
  setKeys(dir, [next, old], { resources: ['*.*'] });
  await apply({ dir });
  setKeys(dir, [next], { resources: ['*.*'] });
  await expect(apply({ dir })).rejects.toMatchObject({
    hint: expect.stringContaining('retireKeys'),
  });
  await apply({ dir, retireKeys: ['key-1'] });
  expect(read(dir, 'nodes/cp-1/encryption.yaml')).not.toContain(old.secret);
});

it.each([
  [['configmaps', 'deployments.apps'], 'run: kubectl get configmaps,deployments.apps -A'],
  [['secrets', '*.apps'], 'for each RESOURCE that it covers: kubectl get RESOURCE -A'],
])('says how to encrypt what is already stored of %j', async (resources, advice) => {
  const dir = await newCluster();
  editCluster(dir, (config) => (config.encryption = { resources }));
  expect((await apply({ dir })).notes.join()).toContain(advice);
});
