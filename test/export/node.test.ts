import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { apply } from '../../src/operations/apply.ts';
import { encryptKeys } from '../../src/operations/ca/encrypt.ts';
import { exportNode } from '../../src/operations/export/node.ts';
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

async function warnedNodes(dir) {
  const warned = [];
  for (const { name } of nodes) {
    const { warnings } = await exportNode({ dir, node: name });
    expect(warnings.join()).not.toContain('could not be compared');
    if (warnings.length > 0) warned.push(name);
  }
  return warned;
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
])('after an edit of %s, warns of just the nodes that apply changes', async (_, edit, expected) => {
  const dir = copyOf(made);
  editCluster(dir, edit);
  const before = snapshot(dir);
  expect(await warnedNodes(dir)).toEqual(expected);
  expect(snapshot(dir)).toEqual(before);
  const { install } = await apply({ dir });
  expect(install.filter((name) => ALL.includes(name))).toEqual(expected);
  expect(await warnedNodes(dir)).toEqual([]);
});

it('does not warn after a renewal, or in a rotation', async () => {
  const dir = copyOf(made);
  await renew({ dir, all: true, rekey: true, expiry: '2y' });
  expect(await warnedNodes(dir)).toEqual([]);
  for (const step of ['start', 'switch']) {
    await rotateCA(step, { dir });
    expect(await warnedNodes(dir)).toEqual([]);
  }
});

it('names the files on standard error, needs no passphrase for that, and still exports', async () => {
  const [dir, cwd] = [copyOf(made), tempDir()];
  await encryptKeys({ dir, passphrase: 'a long passphrase' });
  editCluster(dir, (config) => (config.nodes[1].addresses = ['10.0.1.21']));
  const { code, stderr } = await pki(['export', 'node', 'worker-1', '--dir', dir], { cwd });
  expect(stderr).toMatch(/does not match cluster\.yaml \(pki\/kubelet\.crt.*pki apply/);
  expect([code, fs.readdirSync(cwd)]).toEqual([0, ['worker-1.tar.gz']]);
});

it('exports from a folder that has lost ca/, and says that it could not compare', async () => {
  const dir = copyOf(made);
  fs.rmSync(join(dir, 'ca'), { recursive: true });
  const { files, warnings } = await exportNode({ dir, node: 'worker-1' });
  expect(files).toContain('kubelet.conf');
  expect(warnings).toEqual([expect.stringContaining('could not be compared')]);
});
