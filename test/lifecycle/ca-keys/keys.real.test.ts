import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { apply } from '../../../src/operations/apply.ts';
import {
  certificateAt,
  CONTROL_PLANE,
  editCluster,
  filesIn,
  newCluster,
} from '../../harness/cluster.ts';
import { startCluster } from '../../harness/control-plane.ts';
import { execOk, pki, pkiJson, pkiOk, read, snapshot, tempDir } from '../../harness/pki.ts';
import { describeWith, KUBERNETES, program } from '../../harness/programs.ts';

const KEYS = ['ca.key', 'etcd/ca.key', 'front-proxy-ca.key', 'sa.key'];
const env = { PKI_PASSPHRASE: 'correct horse' };

describeWith(['openssl'], 'pki ca encrypt', () => {
  it('leaves no plain copy, in the history either, and every command still works', async () => {
    const cwd = await newCluster({
      nodeCAKeys: 'all',
      endpoint: 'lb',
      nodes: [CONTROL_PLANE, { ...CONTROL_PLANE, name: 'cp-2' }],
    });
    editCluster(cwd, ({ nodes }) => nodes.pop());
    await apply({ dir: cwd });
    const plain = KEYS.map((name) => read(cwd, 'ca', name));
    const holders = () =>
      filesIn(cwd).filter((path) =>
        plain.some((pem) => [pem, btoa(pem)].some((form) => read(cwd, path).includes(form))),
      );
    expect(holders().some((path) => path.startsWith('.pki/'))).toBe(true);

    await pkiOk(['ca', 'encrypt'], { cwd, env });
    expect(holders()).toEqual([]);
    const opened = await execOk(
      program('openssl'),
      'ec -in ca/ca.key -passin env:PKI_PASSPHRASE'.split(' '),
      { cwd, env },
    );
    expect(opened).toBe(plain[0]);
    expect((await pkiJson(['apply'], { cwd })).files).toEqual([]);

    editCluster(cwd, (config) => (config.users = [{ name: 'dodo' }]));
    expect((await pki(['apply'], { cwd })).stderr).toContain('ca/ca.key: the key is encrypted');
    expect((await pki(['apply'], { cwd, env: { PKI_PASSPHRASE: 'no' } })).stderr).toContain(
      'passphrase is wrong',
    );
    const out = tempDir({ secret: `${env.PKI_PASSPHRASE}\r\n` });
    await pkiOk(['apply', '--passphrase-file', join(out, 'secret')], { cwd });
    await pkiOk(['export', 'node', 'cp-1', '--out', join(out, 'node.tar')], { cwd, env });
    expect(await execOk('tar', ['-xOf', 'node.tar', 'pki/sa.key'], { cwd: out })).toBe(plain[3]);
    await pkiOk(['ca', 'request', '--issuer', 'etcd'], { cwd, env });
    expect([holders(), read(cwd, 'ca/etcd/ca-next.key').includes('ENCRYPTED')]).toEqual([[], true]);

    await pkiOk(['ca', 'decrypt'], { cwd, env });
    expect(KEYS.map((name) => read(cwd, 'nodes/cp-1/pki', name))).toEqual(plain);
  });

  it("finds the nodes' copies without .pki, and keys behind a linked folder", async () => {
    const [cwd, vault] = [await newCluster(), tempDir()];
    fs.rmSync(join(cwd, '.pki'), { recursive: true });
    fs.renameSync(join(cwd, 'ca/etcd'), join(vault, 'etcd'));
    fs.symlinkSync(join(vault, 'etcd'), join(cwd, 'ca/etcd'));
    // Without its history, the folder could be a copy.
    await pkiOk(['ca', 'encrypt', '--also-write', vault], { cwd, env });
    for (const path of ['ca/etcd/ca.key', 'nodes/cp-1/pki/ca.key', 'nodes/cp-1/pki/sa.key'])
      expect(read(cwd, path)).toContain('ENCRYPTED');
  });

  it('refuses without a passphrase, or while a stray copy would stay plain', async () => {
    const cwd = await newCluster();
    fs.copyFileSync(join(cwd, 'ca/ca.key'), join(cwd, 'backup.pem'));
    const before = snapshot(cwd);
    expect((await pki(['ca', 'encrypt'], { cwd })).stderr).toContain('no passphrase');
    expect((await pki(['ca', 'encrypt'], { cwd, env })).stderr).toContain(
      'would remain in backup.pem',
    );
    expect(snapshot(cwd)).toEqual(before);
  });
});

describeWith([...KUBERNETES, 'openssl'], 'pki ca revoke', () => {
  it('shuts a client out of etcd, and says that the API server still lets a user in', async () => {
    const cwd = await newCluster();
    const [stolen, stem] = [tempDir(), 'nodes/cp-1/pki/etcd/healthcheck-client'];
    for (const ending of ['crt', 'key'])
      fs.copyFileSync(join(cwd, `${stem}.${ending}`), join(stolen, `x.${ending}`));
    fs.copyFileSync(join(cwd, 'users/admin.conf'), join(stolen, 'admin.conf'));
    const plane = await startCluster({ clusterDir: cwd });
    const reads = async (pair) => {
      const client = { ca: join(cwd, 'ca/etcd/ca.crt'), cert: `${pair}.crt`, key: `${pair}.key` };
      return (
        (await plane.servers.etcd.etcdctl(client, ['--command-timeout=3s', 'get', 'x'])).code === 0
      );
    };
    expect(await reads(join(stolen, 'x'))).toBe(true);

    const { serial } = certificateAt(cwd, `${stem}.crt`);
    expect(await pki(['ca', 'revoke', BigInt(`0x${serial}`).toString()], { cwd })).toMatchObject({
      stdout: expect.stringMatching(/Give etcd the new flags[^]*systemctl restart etcd/),
      stderr: '',
    });
    expect((await pki(['ca', 'revoke', 'users/admin.conf'], { cwd })).stderr).toContain(
      'the API server reads no revocation list',
    );
    await plane.restart();
    expect([await reads(join(stolen, 'x')), await reads(join(cwd, stem))]).toEqual([false, true]);
    expect(read(cwd, `${stem}.key`)).not.toBe(read(stolen, 'x.key'));
    expect((await plane.whoami(join(stolen, 'admin.conf'))).username).toBe('kubernetes-admin');
    await plane.stop();

    await pkiOk(['ca', 'revoke', 'nodes/cp-1/pki/etcd/peer.crt'], { cwd });
    const list = await execOk(
      program('openssl'),
      'crl -inform der -in ca/etcd/ca.crl -CAfile ca/etcd/ca.crt -text'.split(' '),
      { cwd },
    );
    expect([list.match(/Serial Number/g).length, list.includes(serial.toUpperCase())]).toEqual([
      2,
      true,
    ]);
    expect((await pki(['ca', 'revoke', 'ca/ca.crt'], { cwd })).stderr).toContain(
      'a CA cannot be revoked',
    );
    expect(
      (await pki(['ca', 'revoke', join(await newCluster(), 'users/admin.conf')], { cwd })).stderr,
    ).toContain('not signed by a CA of');
  });
});
