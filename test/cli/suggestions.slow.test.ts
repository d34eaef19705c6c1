import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { init } from '../../src/index.ts';
import { changedFiles, exec, PROGRAM, pki, snapshot, tempDir } from '../harness/pki.ts';

const DAY = 86_400_000;
const clusters = tempDir();
beforeAll(async () => {
  await init({ dir: join(clusters, 'fresh') });
  await init({ dir: join(clusters, 'old'), now: new Date(Date.now() - 360 * DAY) });
  await init({ dir: join(clusters, 'other'), now: new Date(Date.now() - 360 * DAY) });
});

/** Runs the command in `output` that `pattern` captures, and returns what it changed in `own`. */
const follower =
  (own, other, { cwd, env }) =>
  async (output, pattern) => {
    expect(output).toMatch(pattern);
    const [before, otherBefore] = [snapshot(own), snapshot(join(cwd, other))];
    const script = `pki() { "$NODE" "$PROGRAM" "$@"; }; ${pattern.exec(output)[1]}`;
    const programs = { NODE: process.execPath, PROGRAM };
    const result = await exec('sh', ['-c', script], { cwd, env: { ...env, ...programs } });
    expect(result, script).toMatchObject({ code: 0 });
    expect(changedFiles(otherBefore, snapshot(join(cwd, other)))).toEqual([]);
    return changedFiles(before, snapshot(own));
  };

// Each way of naming a cluster, while the default of the shell that follows is another one.
describe.each([
  { way: '--dir cluster, with PKI_DIR set', dir: 'cluster', other: 'c2', shell: { PKI_DIR: 'c2' } },
  { way: 'an awkward --dir, beside ./cluster', dir: "-it's $mine", other: 'cluster' },
  { way: 'PKI_DIR for one run', dir: 'c1', other: 'cluster', once: { PKI_DIR: 'c1' } },
])('with $way', ({ dir, other, shell = {}, once }) => {
  function twoClusters(kind = 'fresh') {
    const cwd = tempDir();
    const own = join(cwd, dir);
    fs.cpSync(join(clusters, kind), own, { recursive: true });
    fs.cpSync(join(clusters, 'other'), join(cwd, other), { recursive: true });
    const env = { ...shell, PKI_PASSPHRASE: 'a passphrase for tests' };
    const run = async (...args) => {
      const named = once || args.includes(`./${dir}`) ? [] : [`--dir=${dir}`];
      const { stdout, stderr } = await pki([...args, ...named], { cwd, env: { ...env, ...once } });
      return stdout + stderr;
    };
    return { own, run, follow: follower(own, other, { cwd, env }) };
  }

  it('status leads to a renewal, and that to its undoing', async () => {
    const { run, follow } = twoClusters('old');
    expect(await follow(await run('status'), /Next: (.*)/)).toContain('users/admin.conf');
    const renewed = await run('renew', '--all', '--rekey');
    expect(await follow(renewed, /To take it back: (.*)/)).toContain('users/admin.conf');
  });

  it("a warning and doctor's fix lead to apply", async () => {
    const { own, run, follow } = twoClusters();
    fs.rmSync(join(own, 'users/admin.conf'));
    expect(await follow(await run('doctor'), /(pki apply --.*)/)).toContain('users/admin.conf');
    const [node] = fs.readdirSync(join(own, 'nodes'));
    fs.rmSync(join(own, 'nodes', node, 'scheduler.conf'));
    const exported = await run('export', 'node', node);
    expect(await follow(exported, /run:? (pki apply[^,\n]*)/)).toContain(
      `nodes/${node}/scheduler.conf`,
    );
  });

  it("an error's hint replaces this cluster's token", async () => {
    const { run, follow } = twoClusters();
    await run('token', 'static', 'add', 'backup');
    const refused = await run('token', 'static', 'add', 'backup');
    expect((await follow(refused, /to replace it: (.*)/)).join()).toContain('token.csv');
  });

  it('a hint that was stored in the history finds the folder', async () => {
    const { run, follow } = twoClusters();
    await run('ca', 'encrypt');
    expect(await follow(await run('undo', `./${dir}`), /run: (.*)/)).toContain('ca/ca.key');
  });

  it('a rotation is started, continued and aborted', async () => {
    const { run, follow } = twoClusters();
    await run('user', 'add', 'dodo');
    const removed = await run('user', 'remove', 'dodo');
    expect(await follow(removed, /replace the CA: (.*)/)).toContain('ca/ca-next.crt');
    expect(await follow(await run('status'), /(pki rotate ca switch.*)/)).toContain('ca/ca.key');
    expect(await follow(await run('undo'), /way back is: (.*)/)).toContain('ca/ca.key');
  });
});

describe('with PKI_DIR naming a cluster, and PATHs that are not it', () => {
  function beside(files) {
    const cwd = tempDir();
    for (const [to, from] of Object.entries({ other: 'other', ...files }))
      fs.cpSync(join(clusters, from), join(cwd, to), { recursive: true });
    const options = { cwd, env: { PKI_DIR: 'other' } };
    const run = async (...args) => Object.values(await pki(args, options)).join('\n');
    return { cwd, run, follow: follower(join(cwd, Object.keys(files)[0]), 'other', options) };
  }

  it("a node's files are renewed, and restored from the history that was named", async () => {
    const { run, follow } = beside({ 'my node': 'old/nodes/cp-1', 'my node/ca': 'old/ca' });
    const renewed = await run('renew', 'my node', '--state-dir', 'my state');
    expect(await follow(renewed, /To take it back: (.*)/)).toContain('pki/apiserver.crt');
    expect(await follow(await run('status', 'my node'), /Next: (.*)/)).toContain(
      'pki/apiserver.crt',
    );
  });

  it('a hint about the second of two clusters names that one', async () => {
    const { cwd, run } = beside({ a: 'fresh', b: 'old' });
    fs.rmSync(join(cwd, 'b/ca/ca.crt'));
    const folders = (await run('doctor', 'a', 'b', '--json')).match(/--dir \w+/g);
    expect(new Set(folders)).toEqual(new Set(['--dir b']));
  });

  it('a command that needs a cluster folder is never sent to the default one', async () => {
    const { run } = beside({ node: 'fresh/nodes/cp-1' });
    const advice = await run('doctor', 'node', '--error', 'You must be logged in (Unauthorized)');
    expect(advice).toContain('pki whoami KUBECONFIG --dir node');
  });
});
