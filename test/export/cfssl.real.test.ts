import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { cfsslName } from '../../src/export/cfssl-names.ts';
import { exportCfssl } from '../../src/operations/export/cfssl.ts';
import { readCertificates } from '../../src/x509/certificate.ts';
import { encryptedKeyPem, readPrivateKey } from '../../src/x509/keys.ts';
import { kubernetesUser } from '../../src/x509/name.ts';
import { pkiFlags, startControlPlane } from '../harness/control-plane.ts';
import { execOk, pki, pkiJson, pkiOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';
import { CONTROL_PLANE, makeCluster } from './cluster.ts';

let cwd, dir, out;
beforeAll(async () => {
  ({ cwd, dir } = await makeCluster({
    nodes: [CONTROL_PLANE, { name: 'w-1' }, { name: 'w-2', join: 'token' }],
    users: [{ name: 'a' }, { name: 'a-key' }, { name: '$& x:y' }],
  }));
  out = join(cwd, 'ssl');
  await pkiOk(['export', 'cfssl', '--out', 'ssl'], { cwd });
});

const userIn = (...path) => kubernetesUser(readCertificates(read(...path))[0].subject);

test("the cluster's files have the guides' names, and only certificates are readable", () => {
  expect(read(out, 'ca.pem')).toBe(read(dir, 'ca/ca.crt'));
  expect(read(out, 'ca-key.pem')).toBe(read(dir, 'ca/ca.key'));
  expect(read(out, 'kubernetes.pem')).toBe(read(dir, 'nodes/cp-1/pki/apiserver.crt'));
  expect(read(out, 'token.csv')).toBe(read(dir, 'nodes/cp-1/token.csv'));
  expect(read(out, 'bootstrap.kubeconfig')).toBe(read(dir, 'users/bootstrap-kubelet.conf'));
  expect(userIn(out, 'admin.pem')).toBe('kubernetes-admin');
  expect(userIn(out, 'nodes/w-1/kubelet-client.crt')).toBe('system:node:w-1');
  expect(userIn(out, 'users/a-key/a-key.pem')).toBe('a-key');
  const files = Object.entries(snapshot(out)).filter(([name]) => !name.endsWith('.gitignore'));
  expect(files.filter(([name]) => name.startsWith('users/'))).toHaveLength(9);
  for (const [name, entry] of files) {
    const isPublic = /^(-----BEGIN (CERTIFICATE|PUBLIC KEY)-----[^-]+-----END [^-]+-----\n)+$/.test(
      read(out, name),
    );
    expect([name, entry.startsWith('600 ')]).toEqual([name, !isPublic]);
  }
});

test("a node's export holds that node's secrets alone", async () => {
  const filesOf = async (...node) =>
    (await pkiJson(['export', 'cfssl', ...node, '--out', tempDir()], { cwd })).files.join(' ');
  const proxy = 'ca.pem kube-proxy-key.pem kube-proxy.kubeconfig kube-proxy.pem';
  expect(await filesOf('w-1')).toBe(
    `${proxy} kubelet-client.crt kubelet-client.key kubelet.crt kubelet.key kubelet.kubeconfig`,
  );
  expect(await filesOf('--node', 'w-2')).toBe(
    `bootstrap.kubeconfig ${proxy} kubelet.crt kubelet.key`,
  );
});

test("with several control planes, no one's kubernetes.pem stands for all", async () => {
  const second = { ...CONTROL_PLANE, name: 'cp-2', addresses: ['127.0.0.2'] };
  const { dir } = await makeCluster({
    endpoint: 'https://localhost:6443',
    nodes: [CONTROL_PLANE, second],
  });
  const { files } = await exportCfssl({ dir, out: tempDir() });
  expect(files.filter((name) => name.endsWith('kubernetes.pem'))).toEqual([
    'nodes/cp-1/kubernetes.pem',
    'nodes/cp-2/kubernetes.pem',
  ]);
  expect(files).toEqual(
    expect.arrayContaining(['ca-key.pem', 'admin-key.pem', 'token.csv', 'kube-proxy.pem']),
  );
});

test('an encrypted CA key is decrypted; without the passphrase nothing is written', async () => {
  const [{ dir }, target] = [await makeCluster(), tempDir()];
  const plain = read(dir, 'ca/etcd/ca.key');
  writeFileSync(
    join(dir, 'ca/etcd/ca.key'),
    await encryptedKeyPem(readPrivateKey(plain), 'secret'),
  );
  await expect(exportCfssl({ dir, out: target })).rejects.toMatchObject({ code: 'KEY_ENCRYPTED' });
  expect(snapshot(target)).toEqual({});
  await exportCfssl({ dir, out: target, passphrase: 'secret' });
  expect(read(target, 'etcd-ca-key.pem')).toBe(plain);
});

test('a dry run, or a file in the way, writes nothing', async () => {
  const target = tempDir({ 'token.csv': 'mine' });
  const before = snapshot(target);
  const run = (...flags) => pki(['export', 'cfssl', '--out', target, ...flags], { cwd });
  expect(await run()).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('token.csv: already exists'),
  });
  expect((await run('--overwrite', '--dry-run')).stdout).toMatch(/^Would write \d+ files/);
  expect(snapshot(target)).toEqual(before);
});

describeWith(['etcd', 'kube-apiserver', 'kubectl', 'cfssl'], 'real programs', () => {
  test('boot from the export, and cfssl signs with its CA', async () => {
    const renamed = (name) => async () =>
      (await pkiFlags(name, { clusterDir: dir, installDir: '/bundle' })).map((flag) =>
        flag.replace(/=\/bundle\/(.+)/, (_, path) => `=${join(out, cfsslName(path))}`),
      );
    const flags = { etcd: renamed('etcd'), 'kube-apiserver': renamed('kube-apiserver') };
    const cluster = await startControlPlane({ flags });
    const ca = read(out, 'ca.pem');
    const nameOf = async (credential) => (await cluster.identify({ ca, ...credential })).username;
    const pair = (cert, key) => ({ cert: read(out, cert), key: read(out, key) });
    expect(await nameOf(pair('admin.pem', 'admin-key.pem'))).toBe('kubernetes-admin');
    expect(await nameOf(pair('kubelet-client.crt', 'kubelet-client.key'))).toBe('system:node:cp-1');
    const [token, user] = read(out, 'token.csv').split(',');
    expect(await nameOf({ token })).toBe(user);
    expect((await cluster.whoami(join(out, 'bootstrap.kubeconfig'))).username).toBe(user);

    const args = ['gencert', '-ca=ca.pem', '-ca-key=ca-key.pem', '-'];
    const signed = await execOk(program('cfssl'), args, { cwd: out, input: '{"CN":"by-cfssl"}' });
    expect(await nameOf(JSON.parse(signed))).toBe('by-cfssl');
    await cluster.stop();
  });
});
