import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import * as pki from '../../../src/index.ts';
import { readFormerKeyFiles } from '../../../src/store/former-keys.ts';
import { readPrivateKey } from '../../../src/x509/keys.ts';
import { newCluster } from '../../harness/cluster.ts';
import {
  execOk,
  pki as runProgram,
  pkiOk,
  PROJECT,
  read,
  snapshot,
  tempDir,
} from '../../harness/pki.ts';
import { copyOf } from '../reissue/support.ts';

const made = await newCluster();
const formerKeys = (dir) => readFormerKeyFiles(join(dir, '.pki')).map(({ content }) => content);

it('erases the keys that an earlier passphrase opens', async () => {
  const dir = copyOf(made);
  await pki.encryptKeys({ dir, passphrase: 'old' });
  const underOld = read(dir, 'ca/ca.key');
  await pki.decryptKeys({ dir, passphrase: 'old' });
  expect(formerKeys(dir)).toHaveLength(4);

  fs.writeFileSync(join(dir, '.backup'), underOld);
  await expect(pki.encryptKeys({ dir, passphrase: 'new' })).rejects.toThrow(/passphrase.*\.backup/);
  fs.rmSync(join(dir, '.backup'));
  await pki.encryptKeys({ dir, passphrase: 'new' });
  expect(formerKeys(dir)).toEqual([]);
});

it('keeps a key that a rotation has replaced, under the new passphrase', async () => {
  const dir = copyOf(made);
  const { publicKey } = readPrivateKey(read(dir, 'ca/sa.key'));
  for (const step of ['start', 'switch', 'finish'])
    await pki.rotateServiceAccountKey(step, { dir, force: true });
  await pki.encryptKeys({ dir, passphrase: 'new' });
  const [kept, ...others] = formerKeys(dir);
  expect(others).toEqual([]);
  expect(() => readPrivateKey(kept)).toThrow('encrypted');
  expect(readPrivateKey(kept, 'new').publicKey).toEqual(publicKey);
});

it("refuses, and names each of the user's files that holds a key", async () => {
  const dir = copyOf(made);
  const source = join(dir, 'ca/ca.crt');
  await pki.exportNode({ dir, node: 'cp-1', out: join(dir, 'cp-1.tar.gz') });
  await pki.exportSecret({ source, out: join(dir, 'secret.yaml') });
  await pki.exportPkcs12({ source, out: join(dir, 'ca.p12'), password: 'x' });
  await pki.exportPkcs12({ dir, source: 'admin', out: join(dir, 'admin.p12'), password: 'x' });
  const before = snapshot(dir);
  const { message } = await pki.encryptKeys({ dir, passphrase: 'p' }).catch((error) => error);
  expect(message.match(/[\w.-]+\.(gz|yaml|p12)/g)).toEqual([
    'cp-1.tar.gz',
    'secret.yaml',
    'ca.p12',
  ]);
  expect(snapshot(dir)).toEqual(before);
});

it.each([
  ['Latin-1', Buffer.from('p\xe4ss\n', 'latin1')],
  ['UTF-16', Buffer.from('\ufeffsecret\r\n', 'utf16le')],
  ['UTF-16 without a mark', Buffer.from('secret\r\n', 'utf16le')],
])('refuses a passphrase file in %s', async (_, file) => {
  const args = ['ca', 'encrypt', '--dir', copyOf(made), '--passphrase-file', 'file'];
  const { code, stderr } = await runProgram(args, { cwd: tempDir({ file }) });
  expect([code, stderr]).toEqual([2, expect.stringContaining('not UTF-8')]);
});

it("opens keys that 0.1.0 encrypted with such a file, after the changelog's step", async () => {
  const [dir, OLD] = [copyOf(made), Buffer.from('\ufeffsecret\r\n', 'utf16le')];
  const asMisread = new TextDecoder().decode(OLD).split(/\r?\n/)[0];
  await pki.encryptKeys({ dir, passphrase: asMisread });
  const cwd = tempDir({ OLD });
  await execOk('sh', ['-c', /`(node -p .* > NEW)`/.exec(read(PROJECT, 'CHANGELOG.md'))[1]], {
    cwd,
  });
  await pkiOk(['ca', 'decrypt', '--dir', dir, '--passphrase-file', 'NEW'], { cwd });
  expect(read(dir, 'ca/ca.key')).toBe(read(made, 'ca/ca.key'));
});
