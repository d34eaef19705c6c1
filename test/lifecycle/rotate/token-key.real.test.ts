import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { renew } from '../../../src/operations/renew.ts';
import { rotateCA, rotateServiceAccountKey } from '../../../src/operations/rotate.ts';
import { generateKey } from '../../../src/x509/keys.ts';
import { read, snapshot } from '../../harness/pki.ts';
import { describeWith } from '../../harness/programs.ts';
import { cfsslTree, kubeadmTree } from '../../harness/trees.ts';
import { copyOf } from '../reissue/support.ts';

async function expectRefusal(dir, step, words) {
  const before = snapshot(dir);
  await expect(step()).rejects.toMatchObject({
    code: 'ROTATION_REFUSED',
    message: expect.stringContaining(words),
  });
  expect(snapshot(dir)).toEqual(before);
}

describeWith(['cfssl', 'cfssljson', 'kubectl'], 'a folder that hides its token key', () => {
  let made;
  beforeAll(async () => (made = (await cfsslTree()).dir));
  const UNKNOWN = 'nothing says which key signs';

  it('gets a new CA only when forced, which is asked once', async () => {
    const paths = [copyOf(made)];
    await expectRefusal(paths[0], () => rotateCA('start', { paths }), UNKNOWN);
    await rotateCA('start', { paths, force: true });
    await rotateCA('switch', { paths });
    expect((await rotateCA('finish', { paths })).stage).toBe('finished');
  });

  it("is refused without the API server's certificate too", async () => {
    const dir = copyOf(made);
    for (const name of ['kubernetes.pem', 'kubernetes-key.pem']) fs.rmSync(join(dir, name));
    await expectRefusal(dir, () => rotateCA('start', { paths: [dir] }), UNKNOWN);
  });

  it('needs no force while a token key is there, and can go back without one', async () => {
    const paths = [copyOf(made)];
    const key = join(paths[0], 'sa.key');
    fs.writeFileSync(key, (await generateKey('ecdsa-p256')).pem);
    await rotateCA('start', { paths });
    fs.rmSync(key);
    await expectRefusal(paths[0], () => rotateCA('switch', { paths }), UNKNOWN);
    expect((await rotateCA('abort', { paths })).stage).toBe('aborted');
  });

  it("does not switch once the CA's key turns out to sign tokens, until they have their own", async () => {
    const paths = [copyOf(made)];
    await rotateCA('start', { paths, force: true });
    await rotateServiceAccountKey('start', { paths, key: join(paths[0], 'ca-key.pem') });
    await expectRefusal(paths[0], () => rotateCA('switch', { paths }), 'also signs');
    for (const step of ['switch', 'finish']) await rotateServiceAccountKey(step, { paths });
    expect((await rotateCA('switch', { paths })).stage).toBe('switched');
  });

  it("is warned when renew replaces the API server's key, and no other", async () => {
    const dir = copyOf(made);
    const notesFor = async (name) =>
      (await renew({ paths: [join(dir, name)], all: true, rekey: true })).notes.join();
    expect(await notesFor('kubernetes.pem')).toContain('service-account tokens');
    expect(await notesFor('admin.pem')).not.toContain('service-account tokens');
  });
});

describeWith(['kubeadm'], 'a control plane that missed a stage of rotate sa', () => {
  let made;
  beforeAll(async () => (made = (await kubeadmTree()).root));
  const fileOf = (root, name) => join(root, 'etc/kubernetes/pki', name);
  const restore = (root, name) => fs.copyFileSync(fileOf(made, name), fileOf(root, name));

  // The first of the sorted PATHs gets the standby key.
  const orders = [[(paths) => paths.sort()], [(paths) => paths.sort().reverse()]];

  it.each(orders)('verifies with the key that switch gives it %#', async (order) => {
    const paths = order([copyOf(made), copyOf(made)]);
    await rotateServiceAccountKey('start', { paths });
    restore(paths[1], 'sa.pub');
    const { notes } = await rotateServiceAccountKey('switch', { paths });
    expect(read(fileOf(paths[1], 'sa.pub'))).toBe(read(fileOf(paths[0], 'sa.pub')));
    expect(notes.join()).toContain(fileOf(paths[1], 'sa.pub'));
  });

  it.each(orders)('is not left signing with a key that finish drops %#', async (order) => {
    const paths = order([copyOf(made), copyOf(made)]);
    for (const step of ['start', 'switch']) await rotateServiceAccountKey(step, { paths });
    restore(paths[1], 'sa.key');
    const finish = () => rotateServiceAccountKey('finish', { paths });
    await expectRefusal(paths[1], finish, fileOf(paths[1], 'sa.key'));
    fs.copyFileSync(fileOf(paths[0], 'sa.key'), fileOf(paths[1], 'sa.key'));
    expect((await finish()).stage).toBe('finished');
  });
});
