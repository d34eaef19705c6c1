import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import * as lib from '../../src/index.ts';
import { editCluster } from '../harness/cluster.ts';
import { changedFiles, execOk, pki, pkiOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { clusterFolder, copyOf } from '../lifecycle/reissue/support.ts';

const OUT_OF_REACH = { code: 'OUT_OF_REACH' };

/** Moves part of a folder into a new one, and leaves a link. Returns the new folder. */
function moveToVault(dir, name) {
  const vault = fs.realpathSync(tempDir());
  fs.renameSync(join(dir, name), join(vault, 'moved'));
  fs.symlinkSync(join(vault, 'moved'), join(dir, name));
  return vault;
}

function relink(dir, name, target) {
  fs.rmSync(join(dir, name), { recursive: true });
  fs.symlinkSync(join(dir, target), join(dir, name));
}

async function rotateWhole(options) {
  for (const step of ['start', 'switch', 'finish']) await lib.rotateCA(step, options);
}

describe('a copy of a cluster folder', () => {
  const admin = (dir) => join(dir, 'users/admin.conf');
  it.each([
    ['ca', 'rotate ca', (dir) => lib.rotateCA('start', { dir })],
    ['ca', 'rotate ca, naming the link', (dir) => lib.rotateCA('start', { paths: [`${dir}/ca`] })],
    ['ca', 'rotate sa', (dir) => lib.rotateServiceAccountKey('start', { dir })],
    ['ca/ca.key', 'ca encrypt', (dir) => lib.encryptKeys({ dir, passphrase: 'a long secret' })],
    ['nodes/cp-1', 'renew', (dir) => lib.renew({ dir, all: true })],
    ['nodes', 'token static add', (dir) => lib.addStaticToken({ dir, user: 'robot' })],
    ['users', 'user add', (dir) => lib.addUser({ dir, name: 'eve' })],
    ['users', 'user remove', (dir) => lib.removeUser({ dir, name: 'dodo' })],
    ['cluster.yaml', 'user add', (dir) => lib.addUser({ dir, name: 'eve' })],
    ['.pki/history', 'user add', (dir) => lib.addUser({ dir, name: 'eve' })],
    ['.pki', 'user add', (dir) => lib.addUser({ dir, name: 'eve' })],
    [
      'users',
      'kubeconfig set',
      (dir) => lib.setKubeconfigContext({ kubeconfig: admin(dir), namespace: 'other' }),
    ],
  ])('does not follow the link %s in %s, as its original does', async (name, _, change) => {
    const dir = await clusterFolder();
    const vault = moveToVault(dir, name);
    const copy = copyOf(dir);
    const before = [snapshot(vault), snapshot(copy)];
    await expect(change(copy)).rejects.toMatchObject(OUT_OF_REACH);
    expect([snapshot(vault), snapshot(copy)]).toEqual(before);

    await change(dir);
    expect(snapshot(vault)).not.toEqual(before[0]);
  });

  it.each(['.pki', '.pki/history'])('undoes nothing of its original through %s', async (name) => {
    const dir = await clusterFolder();
    const vault = moveToVault(dir, name);
    await lib.addUser({ dir, name: 'eve' });
    const copy = copyOf(dir);
    const before = [snapshot(vault), snapshot(dir)];
    await expect(lib.undo({ dir: copy })).rejects.toMatchObject(OUT_OF_REACH);
    expect([snapshot(vault), snapshot(dir)]).toEqual(before);

    await lib.undo({ dir });
    expect(fs.existsSync(join(dir, 'users/eve.conf'))).toBe(false);
  });

  it.each([false, true])('stays a copy after a change of its own (.pki lost: %s)', async (lost) => {
    const dir = await clusterFolder();
    moveToVault(dir, 'ca');
    const copy = copyOf(dir);
    if (lost) fs.rmSync(join(copy, '.pki'), { recursive: true });
    await lib.addUser({ dir: copy, name: 'eve' });
    await expect(lib.rotateCA('start', { dir: copy })).rejects.toMatchObject(OUT_OF_REACH);
  });

  it('is told from a folder that was moved', async () => {
    const dir = await clusterFolder();
    const vault = moveToVault(dir, 'ca');
    const [key, moved] = [read(vault, 'moved/ca.key'), join(tempDir(), 'moved')];
    fs.renameSync(dir, moved);
    await rotateWhole({ dir: moved });
    expect(read(vault, 'moved/ca.key')).not.toBe(key);
  });

  it('goes on with the flag that the refusal prints, and repeats it for the next stage', async () => {
    const dir = await clusterFolder();
    const vault = moveToVault(dir, 'ca');
    fs.rmSync(join(dir, '.pki'), { recursive: true });
    const start = ['rotate', 'ca', 'start', '--dir', dir];
    const flag = /--also-write \S+/.exec((await pki(start)).stderr)[0];
    expect(flag).toBe(`--also-write ${vault}/moved`);
    const { next } = JSON.parse(await pkiOk([...start, ...flag.split(' '), '--json']));
    await pkiOk(next.split(' ').slice(1));
  });

  it("does not undo a change to the original's files", async () => {
    const dir = await clusterFolder();
    const vault = moveToVault(dir, 'users');
    await lib.renew({ dir, all: true });
    const [copy, before] = [copyOf(dir), snapshot(vault)];
    fs.rmSync(join(dir, '.pki'), { recursive: true });
    await expect(lib.undo({ dir: copy })).rejects.toMatchObject({ code: 'UNDO_REFUSED' });
    expect(snapshot(vault)).toEqual(before);
  });
});

it('leaves the original of a copy with hard links as it is', async () => {
  const [original, dir] = [await clusterFolder(), join(tempDir(), 'copy')];
  await execOk('cp', ['-al', original, dir]);
  const before = snapshot(original);
  await lib.addUser({ dir, name: 'eve' });
  await lib.renew({ dir, all: true, rekey: true });
  expect(snapshot(original)).toEqual(before);
  expect(read(dir, '.pki/issued.jsonl')).toContain(read(original, '.pki/issued.jsonl'));
  expect(read(dir, '.pki/issued.jsonl')).toContain('CN=eve');
});

describe('a copy of another tree', () => {
  /** A flat folder whose kubeconfig names its files by their absolute paths. */
  async function flatFolder() {
    const source = await clusterFolder();
    const dir = tempDir();
    for (const name of ['ca.crt', 'ca.key', 'sa.key', 'sa.pub'])
      fs.copyFileSync(join(source, 'ca', name), join(dir, name));
    await lib.issue({ dir: source, profile: 'admin', out: join(dir, 'admin') });
    const user = { 'client-certificate': `${dir}/admin.crt`, 'client-key': `${dir}/admin.key` };
    const cluster = { server: 'https://127.0.0.1:6443', 'certificate-authority': `${dir}/ca.crt` };
    const kubeconfig = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'c', cluster }],
      users: [{ name: 'u', user }],
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    };
    fs.writeFileSync(join(dir, 'admin.kubeconfig'), JSON.stringify(kubeconfig));
    return dir;
  }

  it('never follows an absolute path to the original', async () => {
    const dir = await flatFolder();
    const [copy, before] = [copyOf(dir), snapshot(dir)];
    const kubeconfig = join(copy, 'admin.kubeconfig');
    for (const change of [
      () => lib.renew({ paths: [copy], all: true, rekey: true }),
      () => lib.renew({ paths: [kubeconfig], all: true }),
      () => lib.renew({ paths: [copy], kubeconfig, all: true }),
      () => lib.rotateCA('start', { paths: [copy] }),
    ])
      await expect(change()).rejects.toMatchObject(OUT_OF_REACH);
    expect(snapshot(dir)).toEqual(before);
    await rotateWhole({ paths: [dir] });
  });

  it('reaches the key beside a file that was named', async () => {
    const dir = await flatFolder();
    const before = snapshot(dir, { state: false });
    await lib.renew({ paths: [join(dir, 'admin.crt')], all: true, rekey: true });
    const changed = changedFiles(before, snapshot(dir, { state: false }));
    expect(changed).toEqual(['admin.crt', 'admin.key']);
  });

  it("does not reach a node from a backup in the node's own folder", async () => {
    const root = tempDir();
    const node = join(root, 'etc/kubernetes');
    fs.cpSync(join(await clusterFolder(), 'nodes/cp-1'), node, { recursive: true });
    fs.cpSync(join(node, 'pki'), join(node, 'pki.trial'), { recursive: true });
    const before = snapshot(join(node, 'pki'));
    const trial = lib.renew({ paths: [join(node, 'pki.trial')], all: true, rekey: true });
    await expect(trial).rejects.toMatchObject(OUT_OF_REACH);
    expect(snapshot(join(node, 'pki'))).toEqual(before);
    await rotateWhole({ paths: [join(node, 'pki')] });
  });
});

describe('a file that a kept path leads to', () => {
  const dropNodeKeys = (dir) => editCluster(dir, (config) => (config.nodeCAKeys = 'none'));
  async function expectRefusal(dir) {
    const before = snapshot(dir);
    await expect(lib.apply({ dir })).rejects.toThrow(/through a link it is also .*must stay/);
    expect(snapshot(dir)).toEqual(before);
  }

  it('is not deleted, until the link is replaced by a copy', async () => {
    const dir = await clusterFolder();
    const key = read(dir, 'ca/ca.key');
    relink(dir, 'ca/ca.key', 'nodes/cp-1/pki/ca.key');
    dropNodeKeys(dir);
    await expectRefusal(dir);

    fs.rmSync(join(dir, 'ca/ca.key'));
    fs.writeFileSync(join(dir, 'ca/ca.key'), key);
    await lib.apply({ dir });
    expect(fs.existsSync(join(dir, 'nodes/cp-1/pki/ca.key'))).toBe(false);
  });

  it('does not lose a link on the way to it', async () => {
    const dir = await clusterFolder();
    moveToVault(dir, 'nodes/cp-1/pki/ca.key');
    relink(dir, 'ca/ca.key', 'nodes/cp-1/pki/ca.key');
    dropNodeKeys(dir);
    await expectRefusal(dir);
  });

  it('is not replaced by something else', async () => {
    const dir = await clusterFolder();
    relink(dir, 'nodes/cp-1/pki/apiserver.key', 'ca/ca.key');
    await expectRefusal(dir);
  });

  it('outlives a link to it, and is rotated under all its names', async () => {
    const dir = await clusterFolder();
    relink(dir, 'nodes/cp-1/pki/ca.key', 'ca/ca.key');
    relink(dir, 'nodes/worker-1/pki/ca.crt', 'ca/ca.crt');
    await rotateWhole({ dir });
    const key = read(dir, 'ca/ca.key');
    dropNodeKeys(dir);
    await lib.apply({ dir });
    expect(read(dir, 'ca/ca.key')).toBe(key);
  });
});
