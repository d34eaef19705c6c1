import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { exportSecret } from '../../src/operations/export/secret.ts';
import { certificatePem, readCertificates } from '../../src/x509/certificate.ts';
import { encryptedKeyPem, privateKeyPem, readPrivateKey } from '../../src/x509/keys.ts';
import { readPkcs12 } from '../../src/x509/pkcs12.ts';
import { makePair } from '../cfssl/authority.ts';
import { startCluster } from '../harness/control-plane.ts';
import {
  exec,
  execOk,
  pki,
  pkiJson,
  pkiOk,
  PROGRAM,
  read,
  snapshot,
  tempDir,
} from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';
import { makeCluster } from './cluster.ts';

let cwd, dir;
beforeAll(async () => {
  ({ cwd, dir } = await makeCluster({ users: [{ name: 'dodo', groups: ['dev'] }] }));
});

const decoded = ({ data }) =>
  Object.fromEntries(Object.entries(data).map(([name, value]) => [name, value && atob(value)]));
const root = await makePair('root');
const middle = await makePair('middle', { issuer: root, isCA: true });
const leaf = await makePair('leaf', { issuer: middle });
const stranger = await makePair('middle');
const pem = (...pairs) => certificatePem(...pairs.map(({ certificate }) => certificate));

describe('the certificate, its key and its issuers', () => {
  async function dataOf(files, source, options = {}) {
    const folder = tempDir(files);
    const paths = { source, key: options.key, ca: options.ca };
    for (const [name, path] of Object.entries(paths)) paths[name] = path && join(folder, path);
    return decoded((await exportSecret({ ...options, ...paths })).secret);
  }
  const whole = { 'tls.crt': pem(leaf, middle), 'tls.key': leaf.keyPem, 'ca.crt': pem(root) };

  test('are found by content beside the certificate, or in its file', async () => {
    const files = { 'a.pem': pem(leaf), odd: leaf.keyPem, cas: pem(stranger, root, middle) };
    expect(await dataOf(files, 'a')).toEqual(whole);
    expect(await dataOf({ all: leaf.keyPem + pem(leaf, root, middle) }, 'all')).toEqual(whole);
  });

  test('may be named, and the key encrypted', async () => {
    const files = {
      'x/a.crt': pem(leaf),
      k: await encryptedKeyPem(leaf.key, 'secret'),
      c: pem(middle, root),
    };
    const options = { key: 'k', ca: 'c', passphrase: 'secret' };
    expect(await dataOf(files, 'x/a.crt', options)).toEqual(whole);
    const beside = { 'a.crt': pem(leaf), 'a.key': files.k };
    expect(await dataOf(beside, 'a', { passphrase: 'secret' })).toEqual({
      'tls.crt': pem(leaf),
      'tls.key': leaf.keyPem,
    });
  });

  test('that are missing or belong to another are errors that name the file', async () => {
    const files = { 'a.crt': pem(leaf), 'a.key': leaf.keyPem, other: pem(stranger) };
    await expect(dataOf({ 'a.crt': pem(leaf) }, 'a')).rejects.toThrow(
      /the key of .*a.crt is missing/,
    );
    await expect(dataOf({ ...files, 'a.key': root.keyPem }, 'a')).rejects.toThrow(
      /a.key: not the key of/,
    );
    await expect(dataOf(files, 'a', { ca: 'other' })).rejects.toThrow(/other: holds no issuer of/);
    await expect(dataOf(files, 'b')).rejects.toThrow(/no such file, and no such user/);
    await expect(dataOf(files, 'a', { name: 'a b' })).rejects.toThrow(
      /`name`: "a b" is not a valid/,
    );
    await expect(dataOf(files, 'a', { namespace: 'A' })).rejects.toThrow(/not a namespace name/);
    await expect(exportSecret({ dir, source: 'bootstrap-kubelet' })).rejects.toThrow(
      /has no client certificate/,
    );
  });

  test('come with a warning if expired, or a CA', async () => {
    const { warnings } = await exportSecret({
      source: join(dir, 'ca/ca.crt'),
      now: new Date('2999-01-01'),
    });
    expect(warnings).toEqual([
      expect.stringContaining('expired on'),
      expect.stringContaining('is a CA'),
    ]);
  });
});

test('a Secret in a file is private, and its key is printed by no summary or dry run', async () => {
  const out = join(tempDir(), 'secret.yaml');
  const outputs = [
    await pkiOk(['export', 'secret', 'dodo', '--dry-run'], { cwd }),
    await pkiOk(['export', 'secret', 'dodo', '--out', out, '--dry-run', '--json'], { cwd }),
  ];
  expect(existsSync(out)).toBe(false);
  outputs.push(await pkiOk(['export', 'secret', 'dodo', '--out', out], { cwd }));
  expect(snapshot(join(out, '..'))['secret.yaml']).toMatch(/^600 /);
  expect(outputs.join()).not.toContain(parse(read(out)).data['tls.key'].slice(0, 40));
  expect(parse(read(out))).toEqual(await pkiJson(['export', 'secret', 'dodo'], { cwd }));
});

test("PKCS#12 needs a password of its own, never the CA's passphrase", async () => {
  const folder = tempDir({ empty: '\n' });
  const run = (env, ...flags) =>
    pki(['export', 'pkcs12', 'dodo', '--dir', dir, ...flags], { cwd: folder, env });
  const before = snapshot(folder);
  const refusal = { code: 2, stderr: expect.stringContaining('needs a password') };
  expect(await run({ PKI_PASSPHRASE: 'of the CA' })).toMatchObject(refusal);
  expect(await run({}, '--password-file', 'empty')).toMatchObject(refusal);
  expect((await run({}, '--dry-run')).stdout).toMatch(/^Would write dodo.p12/);
  expect(snapshot(folder)).toEqual(before);

  expect((await run({ PKI_EXPORT_PASSWORD: 'pässword' })).stderr).toContain('only ASCII');
  expect(snapshot(folder)['dodo.p12']).toMatch(/^600 /);
  expect((await readPkcs12(readFileSync(join(folder, 'dodo.p12')), 'pässword')).names).toEqual([
    'dodo',
  ]);
  expect((await run({ PKI_EXPORT_PASSWORD: 'x' })).stderr).toContain('already exists');
});

test('inspect reads the PKCS#12 file, given its password', async () => {
  const options = { cwd: tempDir({ password: 'secret' }) };
  await pkiOk(
    ['export', 'pkcs12', join(dir, 'users/dodo.conf'), '--password-file=password'],
    options,
  );
  const { items } = await pkiJson(['inspect', 'dodo.p12', '--passphrase-file=password'], options);
  expect(items).toContainEqual(
    expect.objectContaining({ kind: 'certificate', user: 'dodo', groups: ['dev'] }),
  );
});

describeWith(['python3'], 'in a terminal', () => {
  const TYPE_AT_PROMPTS = `
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
shown = b''
for prompts, line in enumerate(sys.stdin.buffer, 1):
    while shown.count(b': ') < prompts:
        shown += os.read(terminal, 1024)
    os.write(terminal, line)
os.waitpid(pid, 0)
print((shown + os.read(terminal, 4096)).decode())`;

  test('the password is asked for twice, and never shown', async () => {
    const folder = tempDir();
    const command = [process.execPath, PROGRAM, 'export', 'pkcs12', 'dodo', '--dir', dir];
    const type = (input) =>
      execOk(program('python3'), ['-c', TYPE_AT_PROMPTS, ...command], { cwd: folder, input });
    expect(await type('secret\nother\n')).toContain('differ');
    expect(snapshot(folder)).toEqual({});
    expect(await type('secret\nsecret\n')).not.toContain('secret');
    expect((await readPkcs12(readFileSync(join(folder, 'dodo.p12')), 'secret')).keys).toHaveLength(
      1,
    );
  });
});

describeWith(['etcd', 'kube-apiserver', 'kubectl', 'openssl', 'keytool'], 'real programs', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster({ clusterDir: dir });
  });

  test('the API server takes the Secret, equal to the one that kubectl makes', async () => {
    const stem = join(dir, 'nodes/cp-1/pki/apiserver');
    const input = await pkiOk(['export', 'secret', stem, '-n', 'kube-system']);
    const kubectl = (words, options) => cluster.kubectlOk(cluster.admin, words.split(' '), options);
    await kubectl('apply -f -', { input });
    const ours = JSON.parse(await kubectl('get secret apiserver -n kube-system -o json'));
    const theirs = JSON.parse(
      await kubectl(`create secret tls t --cert=${stem}.crt --key=${stem}.key -o json`),
    );
    expect(ours.type).toBe(theirs.type);
    expect(ours.data).toEqual({ ...theirs.data, 'ca.crt': btoa(read(dir, 'ca/ca.crt')) });
  });

  test('openssl and keytool open the PKCS#12 file, and what is in it authenticates', async () => {
    writeFileSync(join(cwd, 'password'), 'changeit\r\n');
    const { certificates } = await pkiJson(
      ['export', 'pkcs12', 'dodo', '--password-file', 'password'],
      { cwd },
    );
    const args = ['pkcs12', '-in', 'dodo.p12', '-passin', 'pass:changeit', '-nodes', '-info'];
    const { stdout, stderr } = await exec(program('openssl'), args, { cwd });
    expect(stderr).toContain('MAC: sha256, Iteration 100000');
    expect(stderr.match(/PBES2, PBKDF2, AES-256-CBC, Iteration 100000/g)).toHaveLength(2);
    const credential = {
      cert: certificatePem(...readCertificates(stdout)),
      key: privateKeyPem(readPrivateKey(stdout)),
    };
    expect(await cluster.identify(credential)).toMatchObject({ username: 'dodo' });

    // Copying the entry makes Java decrypt the key; listing would not.
    const keytool = (words) =>
      execOk(program('keytool'), ['-J-Duser.language=en', ...words.split(' ')], { cwd });
    await keytool(
      '-importkeystore -srckeystore dodo.p12 -srcstorepass changeit -srcalias dodo -destkeystore java.p12 -deststorepass changeit',
    );
    const listing = await keytool('-list -v -keystore java.p12 -storepass changeit');
    expect(listing).toMatch(/Alias name: dodo[^]*PrivateKeyEntry[^]*Certificate chain length: 2/);
    const copy = await readPkcs12(readFileSync(join(cwd, 'java.p12')), 'changeit');
    expect(copy.certificates.map(({ sha256 }) => sha256)).toEqual(
      certificates.map(({ sha256 }) => sha256),
    );
    expect(privateKeyPem(copy.keys[0])).toBe(credential.key);
  });
});
