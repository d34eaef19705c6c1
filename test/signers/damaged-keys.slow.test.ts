import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import * as pki from '../../src/index.ts';
import { newCluster } from '../harness/cluster.ts';
import { execOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { copyOf } from '../lifecycle/reissue/support.ts';
import { damagedKey, damageKeyFile } from '../x509/damage.ts';

const made = await newCluster();
const DAMAGED = /private key is damaged/;
function withDamaged(...paths) {
  const dir = copyOf(made);
  for (const path of paths) damageKeyFile(join(dir, path));
  return dir;
}

it.each(['ca.key', 'sa.key'])('names the good copy of %s, and leaves it alone', async (name) => {
  const dir = withDamaged(`ca/${name}`);
  const before = snapshot(dir);
  const rotate = name === 'ca.key' ? pki.rotateCA : pki.rotateServiceAccountKey;
  for (const run of [() => pki.apply({ dir }), () => rotate('start', { dir })]) {
    await expect(run()).rejects.toMatchObject({
      message: expect.stringMatching(DAMAGED),
      hint: expect.stringContaining(`nodes/cp-1/pki/${name}`),
    });
  }
  expect(snapshot(dir)).toEqual(before);

  const { findings } = await pki.doctor({ dir });
  await execOk('sh', ['-c', findings.find(({ rule }) => rule === 'damaged-file').fix], {
    cwd: process.cwd(),
  });
  expect((await pki.doctor({ dir })).ok).toBe(true);
});

it('does not copy a damaged encrypted key over a good one', async () => {
  const dir = copyOf(made);
  await pki.encryptKeys({ dir, passphrase: 'p' });
  const lines = read(dir, 'ca/ca.key').split('\n');
  lines[3] = [...lines[3]].reverse().join('');
  fs.writeFileSync(join(dir, 'ca/ca.key'), lines.join('\n'));
  const before = snapshot(dir);
  await expect(pki.apply({ dir })).rejects.toMatchObject({ code: 'KEY_ENCRYPTED' });
  await expect(pki.apply({ dir, passphrase: 'p' })).rejects.toThrow(/ca\.key/);
  expect(snapshot(dir)).toEqual(before);
});

it("reports a leaf's damaged key wherever it is met, and apply replaces it", async () => {
  const stem = 'nodes/cp-1/pki/apiserver';
  const dir = withDamaged(`${stem}.key`);
  const [cert, key] = [join(dir, `${stem}.crt`), join(dir, `${stem}.key`)];
  expect((await pki.inspect({ inputs: [key] })).problems[0].message).toMatch(DAMAGED);
  expect((await pki.doctor({ dir })).findings[0].message).toMatch(DAMAGED);
  await expect(pki.exportSecret({ source: cert })).rejects.toThrow(DAMAGED);
  await expect(pki.exportNode({ dir, node: 'cp-1' })).rejects.toThrow(/apiserver.*damaged/);
  await pki.apply({ dir });
  expect((await pki.doctor({ dir })).ok).toBe(true);
});

it('reports a damaged key in a kubeconfig', async () => {
  const dir = copyOf(made);
  const credential = join(dir, 'users/admin.conf');
  const damage = (data) => btoa(damagedKey(atob(data)));
  fs.writeFileSync(credential, read(credential).replace(/(?<=client-key-data: )\S+/, damage));
  await expect(pki.whoami({ dir, credential })).rejects.toThrow(DAMAGED);
  await expect(pki.extractKubeconfig({ kubeconfig: credential, out: tempDir() })).rejects.toThrow(
    DAMAGED,
  );
  await expect(pki.exportCfssl({ dir, out: tempDir() })).rejects.toThrow(/admin.conf.*damaged/);
  expect((await pki.doctor({ dir })).findings[0].message).toMatch(DAMAGED);
});

it.each(['ca.key', 'sa.key'])('neither adopts nor exports a damaged %s', async (name) => {
  const dir = withDamaged(`ca/${name}`, `nodes/cp-1/pki/${name}`);
  const adoption = { dir: join(tempDir(), 'new'), from: [join(dir, 'nodes/cp-1')] };
  await expect(pki.init(adoption)).rejects.toThrow(DAMAGED);
  await expect(pki.exportNode({ dir, node: 'cp-1' })).rejects.toThrow(DAMAGED);
});

it('signs no token with a damaged key', async () => {
  const dir = withDamaged('ca/sa.key');
  const account = { namespace: 'default', name: 'a', uid: 'b' };
  await expect(pki.createServiceAccountToken({ dir, ...account })).rejects.toThrow(DAMAGED);
});
