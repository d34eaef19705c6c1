import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import * as pki from '../../src/index.ts';
import { newCluster } from '../harness/cluster.ts';
import { execOk, pkiOk, read, tempDir } from '../harness/pki.ts';

const made = await newCluster({ encryption: true });

async function addedFiles(cwd) {
  await execOk('git', ['add', '-A'], { cwd });
  return (await execOk('git', ['ls-files', '-z'], { cwd })).split('\0').filter(Boolean);
}

it.each(['.', 'cluster'])('lets git add take no secret that was written in %s', async (folder) => {
  const root = tempDir({ '.gitignore': 'mine\n!*.key' });
  const dir = join(root, 'cluster');
  fs.cpSync(made, dir, { recursive: true });
  await execOk('git', ['init', '-q'], { cwd: root });
  const out = (name) => join(root, folder, name);
  const admin = join(dir, 'users/admin.conf');

  await pki.exportNode({ dir, node: 'cp-1', out: out('odd [name]*.bundle ') });
  await pki.exportCfssl({ dir, out: out('ssl') });
  await pki.exportSecret({ dir, source: 'admin', out: out('tls.yaml') });
  await pki.exportPkcs12({ dir, source: 'admin', out: out('admin.pfx'), password: 'x' });
  await pki.extractKubeconfig({
    kubeconfig: join(dir, 'users/bootstrap-kubelet.conf'),
    out: out('boot'),
  });
  await pki.extractKubeconfig({ kubeconfig: admin, out: out('admin') });
  await pki.createBootstrapToken({ dir, out: out('join') });
  await pki.addStaticToken({ file: out('users.csv'), user: 'ada' });
  await pki.mergeKubeconfigs({ kubeconfig: out('config'), files: [admin] });

  const added = await addedFiles(root);
  const isPrivate = (path) => (fs.statSync(join(root, path)).mode & 0o044) === 0;
  expect(added.filter((path) => isPrivate(path) && !path.includes('.pki/'))).toEqual([]);
  expect(added).toContain(join(folder, 'ssl/ca.pem'));
  expect(read(root, '.gitignore')).toMatch(/^mine\n!\*\.key(\n|$)/);
});

it('adds no line that is not needed', async () => {
  const rules = read(made, '.gitignore');
  await pki.exportNode({ dir: made, node: 'cp-1', out: join(made, 'cp-1.tar') });
  expect(read(made, '.gitignore')).toBe(rules);
});

it('guards a folder that it made before there was a repository', async () => {
  const root = tempDir();
  await pki.exportCfssl({ dir: made, out: join(root, 'ssl') });
  await execOk('git', ['init', '-q'], { cwd: root });
  expect((await addedFiles(root)).filter((path) => /key|token|kubeconfig/.test(path))).toEqual([]);
});

it('guards a folder that becomes a repository later, whatever is ignored above it', async () => {
  const cwd = join(tempDir({ '.gitignore': '*.key\n', 'work/empty.conf': '' }), 'work');
  await pkiOk(['export', 'node', 'cp-1', '--dir', made], { cwd });
  await pkiOk(['issue', 'user', '--cn', 'ada', '--out', 'ada', '--dir', made], { cwd });
  await pkiOk(['token', 'static', 'add', 'ada', '--file', 'users.csv'], { cwd });
  const admin = join(made, 'users/admin.conf');
  await pkiOk(['kubeconfig', 'merge', admin, '--kubeconfig', 'empty.conf'], { cwd });
  await execOk('git', ['init', '-q'], { cwd });
  const added = await addedFiles(cwd);
  expect(added.filter((path) => !path.startsWith('.'))).toEqual(['ada.crt']);
});

it('writes nothing else in a shared folder, or through a link', async () => {
  const [shared, linked] = [tempDir(), tempDir({ rules: 'mine\n' })];
  fs.chmodSync(shared, 0o1777);
  fs.symlinkSync('rules', join(linked, '.gitignore'));
  for (const folder of [shared, linked])
    await pki.exportNode({ dir: made, node: 'cp-1', out: join(folder, 'cp-1.tar') });
  expect([fs.readdirSync(shared), read(linked, 'rules')]).toEqual([['cp-1.tar'], 'mine\n']);
});

it('gives a cluster folder its lost .gitignore back', async () => {
  const dir = tempDir();
  fs.cpSync(made, dir, { recursive: true });
  fs.rmSync(join(dir, '.gitignore'));
  await pki.addUser({ dir, name: 'eve' });
  await execOk('git', ['init', '-q'], { cwd: dir });
  expect((await addedFiles(dir)).filter((path) => /\.(key|conf)$/.test(path))).toEqual([]);
});
