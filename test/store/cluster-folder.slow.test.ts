import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { decryptKeys, encryptKeys } from '../../src/operations/ca/encrypt.ts';
import { init } from '../../src/operations/init.ts';
import { pki, pkiOk, read, tempDir } from '../harness/pki.ts';

const dir = join(tempDir(), 'cluster');
await init({ dir });

test('undo after ca decrypt names the command that encrypts the keys again', async () => {
  await encryptKeys({ dir, passphrase: 'secret' });
  await decryptKeys({ dir, passphrase: 'secret' });
  const { code, stderr } = await pki(['undo', '--dir', dir]);
  expect([code, stderr.includes('delete')]).toEqual([2, false]);
  await pkiOk(/again: pki (.*)/.exec(stderr)[1].split(' '), { env: { PKI_PASSPHRASE: 'new' } });
  expect(read(dir, 'ca/ca.key')).toContain('ENCRYPTED');
});

test('doctor does not pass a clone of the folder, which has no CAs', async () => {
  const clone = tempDir({ 'servers/a.crt': read(dir, 'nodes/cp-1/pki/kubelet.crt') });
  fs.copyFileSync(join(dir, 'cluster.yaml'), join(clone, 'cluster.yaml'));
  const { code, stdout } = await pki(['doctor', '--dir', clone]);
  expect([code, stdout]).toEqual([1, expect.stringContaining('error: cluster-folder')]);
});
