import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { doctor, renew, rotateCA, rotateServiceAccountKey } from '../../../src/index.ts';
import { parseCrl } from '../../../src/x509/crl.ts';
import { readPemBlocks } from '../../../src/x509/pem.ts';
import { exec, execOk, read, snapshot, tempDir } from '../../harness/pki.ts';
import { describeWith, program } from '../../harness/programs.ts';
import { kubeadmTree } from '../../harness/trees.ts';
import { handedOut } from '../../rollout/support.ts';
import { damageKeyFile } from '../../x509/damage.ts';
import { certificateIn, copyOf, NEW_KEY, opensslIn } from '../reissue/support.ts';

const DAMAGED = /private key is damaged/;

/** A tree as openssl's guides lay it out, with the keys in a folder of their own. */
async function opensslTree() {
  const dir = tempDir({
    'index.txt': 'R\t400101000000Z\t200101000000Z\t1234\tunknown\t/CN=gone\n',
    'ca.cnf': '[ca]\ndefault_ca=own\n[own]\ndatabase=index.txt\ndefault_md=sha256\n',
  });
  for (const folder of ['certs', 'private']) fs.mkdirSync(join(dir, folder));
  const request = (name) =>
    `req -x509 ${NEW_KEY} -subj /CN=${name} -keyout private/${name}.key -out certs/${name}.crt`;
  for (const line of [
    `${request('ca')} -days 3650`,
    `${request('dodo')} -CA certs/ca.crt -CAkey private/ca.key -addext basicConstraints=CA:FALSE`,
    'ca -config ca.cnf -gencrl -crldays 30 -cert certs/ca.crt -keyfile private/ca.key -out list.pem',
    'crl -in list.pem -outform DER -out list.crl',
  ])
    await opensslIn(dir)(line);
  return dir;
}

describeWith(['openssl'], 'a rotation of an openssl tree', () => {
  it('keeps each revocation list, in its format, under the CA that signs', async () => {
    const dir = await opensslTree();
    const entries = () => parseCrl(fs.readFileSync(join(dir, 'list.crl'))).revoked;
    const before = entries();
    expect(before).toHaveLength(1);
    for (const step of ['start', 'switch', 'abort', 'switch', 'finish']) {
      await rotateCA(step, { paths: [dir], dryRun: true });
      await rotateCA(step, { paths: [dir] });
      await opensslIn(dir)('x509 -in certs/ca.crt -out signer.pem');
      const args = 'crl -inform DER -in list.crl -CAfile signer.pem -noout'.split(' ');
      const { stderr } = await exec(program('openssl'), args, { cwd: dir });
      fs.rmSync(join(dir, 'signer.pem'));
      expect(stderr, step).toContain('verify OK');
      expect(entries()).toEqual(before);
      expect(readPemBlocks(read(dir, 'list.pem'))[0].der).toEqual(
        fs.readFileSync(join(dir, 'list.crl')),
      );
    }
  });

  it('never gives a new serial to a certificate that a list names', async () => {
    const dir = await opensslTree();
    const ca = 'ca -config ca.cnf -cert certs/ca.crt -keyfile private/ca.key';
    await opensslIn(dir)(`${ca} -revoke certs/dodo.crt`);
    await opensslIn(dir)(`${ca} -gencrl -crldays 30 -out list.pem`);
    const [paths, before] = [[dir], read(dir, 'certs/dodo.crt')];
    for (const step of ['start', 'switch']) {
      await rotateCA(step, { paths });
      expect((await renew({ paths, all: true })).skipped[0].reason).toContain('revocation list');
    }
    expect((await rotateCA('finish', { paths })).stage).toBe('finished');
    expect(read(dir, 'certs/dodo.crt')).toBe(before);
  });

  it("hands out a client's new key with its certificate, and never the CA's", async () => {
    const dir = await opensslTree();
    await rotateCA('start', { paths: [dir] });
    expect(handedOut(await rotateCA('switch', { paths: [dir] }))).toEqual(
      ['certs/ca.crt', 'certs/dodo.crt', 'private/dodo.key'].map((path) => join(dir, path)),
    );
  });

  it('calls a damaged key damaged, although it is not beside its certificate', async () => {
    const dir = await opensslTree();
    damageKeyFile(join(dir, 'private/ca.key'));
    await expect(rotateCA('start', { paths: [dir] })).rejects.toThrow(DAMAGED);
    expect((await renew({ paths: [dir], all: true })).skipped[0].reason).toMatch(DAMAGED);
  });
});

describeWith(['kubeadm'], 'a rotation of a kubeadm tree', () => {
  let made;
  async function treeAfter(rotate, ...steps) {
    const root = copyOf((await (made ??= kubeadmTree())).root);
    const options = { paths: [root] };
    for (const step of steps) await rotate(step, options);
    return { root, options, pki: join(root, 'etc/kubernetes/pki') };
  }

  it.each([
    ['damaged', damageKeyFile, DAMAGED],
    ['away', fs.rmSync, /ca\.key: is not there/],
    ['wrong', (path) => fs.copyFileSync(join(path, '../apiserver.key'), path), /is not beside it/],
  ])('does not go on with the other CAs while one key is %s', async (_, spoil, message) => {
    const { root, options, pki } = await treeAfter(rotateCA, 'start');
    for (const step of ['switch', 'finish']) {
      const key = read(pki, 'ca.key');
      spoil(join(pki, 'ca.key'));
      const before = snapshot(root);
      await expect(rotateCA(step, options)).rejects.toThrow(message);
      expect(snapshot(root)).toEqual(before);
      fs.writeFileSync(join(pki, 'ca.key'), key);
      expect((await rotateCA(step, options)).keys).toHaveLength(3);
    }
  });

  it('ends without a damaged standby token key, but not without the one that signs', async () => {
    const rotate = rotateServiceAccountKey;
    const { options, pki } = await treeAfter(rotate, 'start');
    damageKeyFile(join(pki, 'sa-next.key'));
    await expect(rotate('switch', options)).rejects.toMatchObject({
      message: expect.stringMatching(DAMAGED),
      hint: expect.stringContaining('abort'),
    });
    for (const step of ['abort', 'start', 'switch']) await rotate(step, options);
    const key = read(pki, 'sa.key');
    for (const name of ['sa.key', 'sa-previous.key']) damageKeyFile(join(pki, name));
    await expect(rotate('finish', options)).rejects.toThrow(/sa\.key.*damaged/);
    fs.writeFileSync(join(pki, 'sa.key'), key);
    await rotate('finish', options);
    expect(read(pki, 'sa.pub').match(/BEGIN/g)).toHaveLength(1);
  });

  it("renews with a good copy of the CA's key, and reports the damaged one", async () => {
    const [good, bad] = [await treeAfter(), await treeAfter()];
    damageKeyFile(join(bad.pki, 'ca.key'));
    const { renewed, skipped } = await renew({ paths: [good.root, bad.root], all: true });
    expect(renewed.length).toBeGreaterThan(0);
    expect(skipped).toMatchObject([
      { path: join(bad.pki, 'ca.key'), fix: expect.stringContaining(join(good.pki, 'ca.key')) },
    ]);
  });

  it.each(['with', 'without'])('starts again after a restore %s the manifests', async (how) => {
    const [backup, { root, options, pki }] = [
      await treeAfter(),
      await treeAfter(rotateCA, 'start', 'switch'),
    ];
    const filter = (path) => how === 'with' || !path.endsWith('/manifests');
    fs.cpSync(backup.root, root, { recursive: true, filter });
    if (how === 'without') {
      const paths = [copyOf(root)];
      const { findings } = await doctor({ paths });
      const { fix } = findings.find(({ rule }) => rule === 'key-mismatch');
      await execOk('sh', ['-c', fix], { cwd: process.cwd() });
      expect((await doctor({ paths })).ok).toBe(true);
    }
    expect((await rotateCA('start', options)).notes.join()).not.toContain('not rotated');
    expect(certificateIn(pki, 'ca-signer.crt').sha256).toBe(certificateIn(pki, 'ca.crt').sha256);
    await expect(rotateCA('start', options)).rejects.toMatchObject({
      hint: expect.stringContaining('show'),
    });
    for (const step of ['switch', 'finish']) await rotateCA(step, options);
    expect((await doctor(options)).ok).toBe(true);
  });
});
