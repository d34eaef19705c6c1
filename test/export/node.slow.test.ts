import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { apply } from '../../src/operations/apply.ts';
import { encryptKeys } from '../../src/operations/ca/encrypt.ts';
import { exportCfssl } from '../../src/operations/export/cfssl.ts';
import { exportNode } from '../../src/operations/export/node.ts';
import { exportSecret } from '../../src/operations/export/secret.ts';
import { renew } from '../../src/operations/renew.ts';
import { rotateCA } from '../../src/operations/rotate.ts';
import { generateKey, publicKeyPem } from '../../src/x509/keys.ts';
import { copyOf, withEveryKindOfCopy, WORKER } from '../lifecycle/reissue/support.ts';
import { CONTROL_PLANE, editCluster, newCluster } from '../harness/cluster.ts';
import { pki, snapshot, tempDir } from '../harness/pki.ts';

const nodes = [CONTROL_PLANE, WORKER, { name: 'worker-2', join: 'token' }];
const { publicKey } = await generateKey('ecdsa-p256');
const made = await newCluster({
  nodes,
  encryption: true,
  ...withEveryKindOfCopy(publicKeyPem(publicKey)),
});

async function refusedNodes(dir) {
  const refused = [];
  for (const { name } of nodes) {
    const { warnings = [], code } = await exportNode({ dir, node: name }).catch((error) => error);
    expect(warnings).toEqual([]);
    if (!code) continue;
    expect(code).toBe('INVALID_CONFIG');
    for (const node of [name, undefined])
      await expect(exportCfssl({ dir, node, out: tempDir() })).rejects.toMatchObject({ code });
    refused.push(name);
  }
  return refused;
}

const ALL = nodes.map(({ name }) => name);

it.each([
  ['an address', (config) => (config.nodes[1].addresses = ['10.0.1.21']), ['worker-1']],
  ['a name of the API server', (config) => (config.extraSANs = ['api.example']), ['cp-1']],
  ['the endpoint', (config) => (config.endpoint = 'https://127.0.0.1:7443'), ALL],
  ['the lifetime', (config) => (config.expiry = '30d'), ALL],
  ['how a node joins', (config) => (config.nodes[1].join = 'token'), ['worker-1']],
  ['the keys on nodes', (config) => (config.nodeCAKeys = 'none'), ['cp-1']],
  ['authentication', (config) => delete config.authentication, ['cp-1']],
  ['the users', (config) => config.users.push({ name: 'ada' }), []],
  ['the other nodes', (config) => config.nodes.push({ name: 'w', addresses: ['10.0.1.9'] }), []],
])('after an edit of %s, refuses just the nodes that apply changes', async (_, edit, expected) => {
  const dir = copyOf(made);
  editCluster(dir, edit);
  const before = snapshot(dir);
  expect(await refusedNodes(dir)).toEqual(expected);
  expect(snapshot(dir)).toEqual(before);
  const { files } = await apply({ dir });
  const isChanged = (name) => files.some(({ path }) => path.startsWith(`nodes/${name}/`));
  expect(ALL.filter(isChanged)).toEqual(expected);
  expect(await refusedNodes(dir)).toEqual([]);
});

it('exports after a renewal, or in a rotation', async () => {
  const dir = copyOf(made);
  await renew({ dir, all: true, rekey: true, expiry: '2y' });
  expect(await refusedNodes(dir)).toEqual([]);
  for (const step of ['start', 'switch']) {
    await rotateCA(step, { dir });
    expect(await refusedNodes(dir)).toEqual([]);
  }
});

it('names the files on standard error, needs no passphrase for that, and writes nothing', async () => {
  const [dir, cwd] = [copyOf(made), tempDir()];
  await encryptKeys({ dir, passphrase: 'a long passphrase' });
  editCluster(dir, (config) => (config.nodes[1].addresses = ['10.0.1.21']));
  const { code, stderr } = await pki(['export', 'node', 'worker-1', '--dir', dir], { cwd });
  expect(stderr).toMatch(/does not match cluster\.yaml \(pki\/kubelet\.crt.*pki apply/s);
  expect([code, fs.readdirSync(cwd)]).toEqual([2, []]);
});

it('exports from a folder that has lost ca/, and says that it could not compare', async () => {
  const dir = copyOf(made);
  fs.rmSync(join(dir, 'ca'), { recursive: true });
  const { files, warnings } = await exportNode({ dir, node: 'worker-1' });
  expect(files).toContain('kubelet.conf');
  expect(warnings).toEqual([expect.stringContaining('could not be compared')]);
});

it('gives a former control plane no signing key, even if it cannot compare', async () => {
  const dir = copyOf(made);
  fs.rmSync(join(dir, 'ca'), { recursive: true });
  editCluster(dir, ({ nodes: [first, second] }) => {
    [second.roles, first.roles] = [first.roles, ['worker']];
  });
  await expect(exportNode({ dir, node: 'cp-1' })).rejects.toThrow(/does not match.*pki\/ca\.key/);
});

it('hands out no key, real or placeholder, in a dry run', async () => {
  const dir = await newCluster();
  const { files, archive } = await exportNode({ dir, node: 'cp-1', dryRun: true });
  expect(files).toContain('pki/ca.key');
  expect(archive.includes('PRIVATE KEY')).toBe(false);
  const source = join(dir, 'users/admin.conf');
  const { secret } = await exportSecret({ dir, source, dryRun: true });
  expect(secret.data['tls.key']).toBe('');
});
