import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { writeOutput } from '../../src/store/output.ts';
import { findUnfinishedChange } from '../../src/store/unfinished.ts';
import { execOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { systemError, watching } from './faults.ts';
import { change, issued, key, litter, recover, stateOf, tree } from './scenario.ts';

vi.mock('node:fs', async (original) => (await import('./faults.ts')).withFaults(await original()));

/** Copies of `dir` as a kill ahead of each write of `work` would leave it. */
async function killedCopies(dir, work) {
  const copies = new Map();
  const filter = (path) => !basename(path).startsWith('lock.');
  await watching(() => {
    const look = JSON.stringify([snapshot(dir), fs.readdirSync(dir, { recursive: true })]);
    if (copies.has(look)) return;
    copies.set(look, tempDir());
    fs.cpSync(dir, copies.get(look), { recursive: true, verbatimSymlinks: true, filter });
  }, work);
  return [...copies.values()];
}

describe('recovery while a folder is away', () => {
  async function interrupted(files) {
    const top = tempDir({ 'cluster/a': 'old', 'vault/ca/ca.key': 'old', 'vault/ca/x': 'old' });
    fs.symlinkSync('../vault/ca', join(top, 'cluster/ca'));
    const copies = await killedCopies(top, () =>
      change(join(top, 'cluster'), { a: 'new', ...files }),
    );
    // A copy counts as moved once its original is gone.
    fs.rmSync(join(top, 'cluster'), { recursive: true });
    fs.rmSync(join(top, 'vault'), { recursive: true });
    return copies
      .filter((copy) => {
        const state = stateOf(join(copy, 'cluster'));
        const journal =
          findUnfinishedChange(state) &&
          fs.readdirSync(state).find((name) => name.startsWith('journal'));
        return journal && read(state, journal).includes('vault');
      })
      .map((copy) => () => {
        fs.cpSync(copy, top, { recursive: true, verbatimSymlinks: true });
        return top;
      });
  }

  test.each([
    ['replaces a file', { 'ca/ca.key': key('new') }],
    ['adds a file', { 'ca/next.key': key('new') }],
    ['deletes a file', { 'ca/x': null }],
  ])('waits, if the change %s there', async (_, files) => {
    const restores = await interrupted(files);
    expect(restores.length).toBeGreaterThan(4);
    for (const restore of restores) {
      const top = restore();
      const [dir, volume, aside] = ['cluster', 'vault/ca', 'aside'].map((name) => join(top, name));
      fs.renameSync(volume, aside);
      for (const leaveMountPoint of [false, true]) {
        if (leaveMountPoint) fs.mkdirSync(volume);
        const before = snapshot(top);
        await expect(recover(dir)).rejects.toThrow(`${volume}: the files are not there`);
        expect(snapshot(top)).toEqual(before);
      }
      fs.renameSync(aside, volume);
      await recover(dir);
      const isNew =
        JSON.stringify(tree(volume)) !== JSON.stringify({ 'ca.key': '644 old', x: '644 old' });
      expect([read(dir, 'a'), litter(top)]).toEqual([isNew ? 'new' : 'old', []]);
      for (const path of [dir, volume]) fs.rmSync(path, { recursive: true });
    }
  });

  test('goes on after the printed command, if the folder is lost', async () => {
    const top = (await interrupted({ 'ca/ca.key': key('new') })).at(-1)();
    const dir = join(top, 'cluster');
    fs.rmSync(join(top, 'vault'), { recursive: true });
    const { hint } = await recover(dir).catch((error) => error);
    await execOk('sh', ['-c', /mkdir .*/.exec(hint)[0]]);
    await recover(dir);
    expect([findUnfinishedChange(stateOf(dir)), litter(top)]).toEqual([undefined, []]);
  });
});

const onLinux = test.runIf(process.platform === 'linux');

onLinux('a run that loses its lock during any write makes no further one', async () => {
  let stalls = 0;
  for (let at = 1, reached = true; reached; at++) {
    const dir = tempDir({ a: 'old', 'gone/b': 'old' });
    const later = [];
    let writes = 0;
    const error = await watching(
      (name, [path]) => {
        const lock =
          fs.existsSync(stateOf(dir)) &&
          fs.readdirSync(stateOf(dir)).find((item) => item.startsWith('lock'));
        // A write to an open staged file reaches no name that another run uses.
        const isHarmless = /^f|rmdir/.test(name) || /\/lock\./.test(path);
        if (writes >= at && !isHarmless && !(typeof path === 'number' && isStaged(path)))
          later.push(`${name} ${path}`);
        if (lock && ++writes === at) fs.rmSync(join(stateOf(dir), lock));
      },
      () => change(dir, { a: 'new', 'gone/b': null, 'made/c': 'new' }, { events: [issued('1')] }),
    );
    expect(later, `write ${at}`).toEqual([]);
    if (error) stalls++;
    expect(error?.code ?? 'LOCKED').toBe('LOCKED');
    reached = writes >= at;
    await recover(dir);
    expect(litter(dir)).toEqual([]);
    expect(fs.existsSync(join(dir, '.pki/issued.jsonl'))).toBe(read(dir, 'a') === 'new');
  }
  expect(stalls).toBeGreaterThan(20);

  function isStaged(descriptor) {
    return fs.readlinkSync(`/proc/self/fd/${descriptor}`).includes('.tmp');
  }
});

test.each([
  ['a first change', (dir) => change(dir, { 'ssl/old.pem': 'SECRET', 'nodes/a/k': 'SECRET' })],
  [
    'a new cluster folder',
    (dir) => change(dir, { 'ca/k': 'SECRET', '.gitignore': '/ca/\n/ssl/old.pem\n' }),
  ],
  [
    'output',
    (dir) =>
      writeOutput([{ path: join(dir, 'ssl/old.pem'), content: 'SECRET' }], { overwrite: true }),
  ],
])('git takes nothing hidden that a kill leaves of %s', async (_, run) => {
  const dir = tempDir({ 'ssl/old.pem': 'old', 'ssl/other': '' });
  const copies = await killedCopies(dir, () => run(dir));
  expect(copies.length).toBeGreaterThan(4);
  for (const cwd of copies) {
    const taken = await execOk('sh', ['-c', 'git init -q && git add -A && git ls-files'], { cwd });
    const secrets = taken.split('\n').filter((name) => /\.tmp|journal|history|^ca\//.test(name));
    // These are left empty, and only for the moment before their content is written.
    expect(secrets.filter((name) => read(cwd, name) !== '')).toEqual([]);
  }
});

onLinux('a change is flushed where only a writable file can be, as on Windows', async () => {
  const dir = tempDir({ 'read-only': 'old' });
  fs.chmodSync(join(dir, 'read-only'), 0o400);
  const flushed = [];
  const error = await watching(
    (name, [descriptor]) => {
      if (name !== 'fsync') return;
      const flags = parseInt(/flags:\s*(\d+)/.exec(read(`/proc/self/fdinfo/${descriptor}`))[1], 8);
      if (!(flags & fs.constants.O_RDWR)) throw systemError('EPERM');
      flushed.push(read(`/proc/self/fd/${descriptor}`));
    },
    () => change(dir, { 'read-only': 'one', 'new/a': 'two' }),
  );
  expect(error).toBeUndefined();
  expect(flushed).toEqual(expect.arrayContaining(['one', 'two']));
  expect(tree(dir)).toEqual({ 'read-only': '400 one', new: 'folder', 'new/a': '600 two' });
});
