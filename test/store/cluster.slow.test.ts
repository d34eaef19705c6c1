import fc from 'fast-check';
import { spawn } from 'node:child_process';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { undo } from '../../src/operations/undo.ts';
import { readRecord } from '../../src/store/record.ts';
import { findUnfinishedChange } from '../../src/store/unfinished.ts';
import { pki, pkiOk, PROGRAM, read, snapshot, tempDir } from '../harness/pki.ts';
import { litter, recover, stateOf } from './scenario.ts';

const WORKERS = ['w0', 'w1', 'w2', 'w3', 'w4', 'w5', 'w6', 'w7'];
const description = (subnet, workers = WORKERS) =>
  JSON.stringify({
    serviceAccount: { keyAlgorithm: 'ecdsa-p256' },
    nodes: [
      { name: 'cp-1', addresses: ['127.0.0.1'], roles: ['control-plane', 'etcd'] },
      ...workers.map((name, i) => ({ name, addresses: [`10.0.${subnet}.${i + 1}`] })),
    ],
  });
const files = (dir) => snapshot(dir, { state: false });

async function cluster() {
  const dir = tempDir({ 'cluster.yaml': description(0) });
  await pkiOk(['init', '--dir', dir]);
  return dir;
}

test('undo takes back an apply, but not the init that made the CAs', async () => {
  const dir = await cluster();
  const before = files(dir);
  fs.writeFileSync(join(dir, 'cluster.yaml'), description(1, ['w0', 'new']));
  await pkiOk(['apply', '--dir', dir]);
  await pkiOk(['undo', dir]);
  fs.writeFileSync(join(dir, 'cluster.yaml'), description(0));
  expect(files(dir)).toEqual(before);

  const { code, stderr } = await pki(['undo', dir]);
  expect([code, files(dir)]).toEqual([2, before]);
  expect(stderr).toContain('cannot undo change 1 (init)');
});

test('pki apply, killed while it writes, leaves all nodes old or all new', async () => {
  const dir = await cluster();
  const cas = snapshot(join(dir, 'ca'));
  let interrupted = 0;
  for (const delay of fc.sample(fc.noBias(fc.nat(8)), { seed: 6, numRuns: 20 })) {
    fs.writeFileSync(join(dir, 'cluster.yaml'), description(1));
    const before = files(dir);
    const child = spawn(process.execPath, [PROGRAM, 'apply', '--dir', dir], { stdio: 'ignore' });
    const watcher = fs.watch(stateOf(dir), async (_, name) => {
      if (name !== 'journal.staging') return;
      await sleep(delay);
      child.kill('SIGKILL');
    });
    await once(child, 'close');
    watcher.close();
    if (findUnfinishedChange(stateOf(dir))) interrupted++;

    await recover(dir);
    const record = readRecord(stateOf(dir));
    const subnets = WORKERS.map((name) => {
      const certificate = new X509Certificate(read(dir, 'nodes', name, 'pki/kubelet.crt'));
      const key = createPrivateKey(read(dir, 'nodes', name, 'pki/kubelet.key'));
      const sha256 = certificate.fingerprint256.replaceAll(':', '').toLowerCase();
      expect([certificate.checkPrivateKey(key), record.get(sha256).state]).toEqual([
        true,
        'current',
      ]);
      return /10\.0\.(\d)/.exec(certificate.subjectAltName)[1];
    });
    expect(new Set(subnets).size).toBe(1);
    expect([snapshot(join(dir, 'ca')), litter(dir)]).toEqual([cas, []]);
    if (subnets[0] === '1') await undo({ path: dir });
    expect(files(dir)).toEqual(before);
  }
  expect(interrupted).toBeGreaterThan(0);
});
