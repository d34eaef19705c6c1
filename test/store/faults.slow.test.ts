import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { history } from '../../src/operations/history.ts';
import { undo } from '../../src/operations/undo.ts';
import { writeOutput } from '../../src/store/output.ts';
import { readRecord } from '../../src/store/record.ts';
import { findUnfinishedChange } from '../../src/store/unfinished.ts';
import { pki, read, snapshot, tempDir } from '../harness/pki.ts';
import { systemError, watching } from './faults.ts';
import { change, issued, key, litter, recover, stateOf, tree } from './scenario.ts';

vi.mock('node:fs', async (original) => (await import('./faults.ts')).withFaults(await original()));

async function established() {
  const dir = tempDir();
  const files = { 'ca/ca.key': key('KEY 1'), 'gone/deep/a.crt': 'a', 'real/b.conf': 'b' };
  await change(
    dir,
    { ...files, 'c.crt': { content: 'c', mode: 0o644 } },
    { events: [issued('1')] },
  );
  fs.symlinkSync('real/b.conf', join(dir, 'b.conf'));
  fs.symlinkSync('c.crt', join(dir, 'gone/link'));
  return dir;
}

const everyKindOfStep = (dir) =>
  change(
    dir,
    {
      'ca/ca.key': key('KEY 2'),
      'c.crt': 'c2',
      'b.conf': 'b2',
      'new.crt': 'n',
      'nodes/w/pki/k.key': 'k',
      'nodes/w/k.conf': 'kc',
      'gone/deep/a.crt': null,
      'gone/link': null,
    },
    { events: [issued('2'), { event: 'superseded', sha256: '1' }] },
  );

const SCENARIOS = {
  'a first change': [tempDir, everyKindOfStep],
  'a later change': [established, everyKindOfStep],
  'an undo': [
    async () => {
      const dir = await established();
      await change(
        dir,
        { 'c.crt': 'c2', 'x/y': 'y', 'gone/deep/a.crt': null, 'gone/link': null },
        { events: [issued('2')] },
      );
      return dir;
    },
    (dir) => undo({ path: dir }),
  ],
  'a purge': [
    async () => {
      const dir = await established();
      await change(dir, { 'ca/ca.key': key('KEY 2') });
      return dir;
    },
    (dir) => change(dir, { 'ca/ca.key': key('sealed') }, { purge: (old) => old.includes('KEY') }),
  ],
};

/** All that a change alters, apart from times. */
function stateIn(dir) {
  const folder = join(stateOf(dir), 'history');
  const packs = fs.existsSync(folder)
    ? fs.readdirSync(folder).filter((name) => name.endsWith('.jsonl'))
    : [];
  return JSON.stringify({
    files: tree(dir),
    record: [...readRecord(stateOf(dir)).values()].map(({ sha256, state }) => [sha256, state]),
    history: packs.map((name) => [name, read(folder, name).match(/"content":"[^"]*"/g)]),
  });
}

/** The folder as a kill at this moment would leave it, elsewhere. */
function crashImage(dir) {
  const image = tempDir();
  const filter = (path) => !basename(path).startsWith('lock.');
  fs.cpSync(dir, image, { recursive: true, verbatimSymlinks: true, filter });
  return image;
}

/** An image of `dir` ahead of each write of `work`, but for those that repeat the one before. */
async function crashImages(dir, work, fail = () => {}) {
  const images = new Map();
  const error = await watching((...call) => {
    const look = JSON.stringify([snapshot(dir), fs.readdirSync(dir, { recursive: true })]);
    if (!/\/lock\./.test(call[1][0]) && !images.has(look)) images.set(look, crashImage(dir));
    fail(...call);
  }, work);
  return { images: [...images.values()], error };
}

/** Fails the writes whose number `when` picks. */
function failing(code, when) {
  let number = 0;
  const before = (name, [path]) => {
    // The claim of a run that could not remove it ends with its process, which ours does not.
    if (name === 'rmSync' && /\/lock\./.test(path)) return;
    // An empty folder that cannot be removed stays, by design.
    if (name === 'rmdirSync') return;
    if (!when(++number, name)) return;
    before.fired = true;
    throw systemError(code);
  };
  return before;
}

describe.each(Object.entries(SCENARIOS))('%s', (_, [prepare, run]) => {
  async function outcomes() {
    const start = await prepare();
    const end = crashImage(start);
    await run(end);
    expect(stateIn(end)).not.toBe(stateIn(start));
    return { start, before: stateIn(start), after: stateIn(end) };
  }

  test.each([
    ['fails once', 'EIO', (n, at) => n === at],
    [
      'finds the disk full from then on',
      'ENOSPC',
      (n, at, name) => n >= at && /open|write|mkdir|symlink/.test(name),
    ],
    ['fails, as do all after it', 'EIO', (n, at) => n >= at],
  ])('is whole or absent when any write %s', async (_, code, when) => {
    const { start, before, after } = await outcomes();
    let failures = 0;
    for (let at = 1, fired = true; fired; at++) {
      const dir = crashImage(start);
      const fault = failing(code, (n, name) => when(n, at, name));
      const error = await watching(fault, () => run(dir));
      fired = fault.fired;
      if (error) {
        failures++;
        expect(error, `write ${at}`).toMatchObject({ code: 'WRITE_FAILED' });
        expect(error.message).toContain(dir);
      }
      if (findUnfinishedChange(stateOf(dir))) {
        expect(error.message).toContain('the change is unfinished');
        await recover(dir);
        expect([before, after], `write ${at}`).toContain(stateIn(dir));
      } else {
        expect(stateIn(dir), `write ${at}`).toBe(error ? before : after);
        if (error) expect(snapshot(dir), `write ${at}`).toEqual(snapshot(start));
      }
      expect(litter(dir), `write ${at}`).toEqual([]);
    }
    expect(failures).toBeGreaterThan(12);
  });

  test('is whole or absent after a crash at any write, and another in its recovery', async () => {
    const { start, before, after } = await outcomes();
    const seen = new Set();
    for (const image of (await crashImages(start, () => run(start))).images) {
      const mixed = ![before, after].includes(stateIn(image));
      if (mixed) expect(findUnfinishedChange(stateOf(image))).toBeDefined();
      const again = await crashImages(image, () => recover(image));
      expect(again.error).toBeUndefined();
      const outcome = stateIn(image);
      seen.add(outcome);
      for (const second of [image, ...again.images]) {
        await recover(second);
        expect(stateIn(second)).toBe(outcome);
        expect(litter(second)).toEqual([]);
      }
    }
    expect(seen).toEqual(new Set([before, after]));
  });

  test('is absent after a crash at any write while it is being taken back', async () => {
    const { start, before } = await outcomes();
    const lastStep = (name, [path]) => {
      const closes = /journal.installing$/.test(path) && name !== 'openSync' && !lastStep.fired;
      if (closes) throw (lastStep.fired = systemError('EIO'));
    };
    const { images, error } = await crashImages(start, () => run(start), lastStep);
    expect(error).toMatchObject({ code: 'WRITE_FAILED' });
    const reverting = images.filter((dir) => fs.existsSync(join(dir, '.pki/journal.reverting')));
    expect(reverting.length).toBeGreaterThan(3);
    for (const image of reverting) {
      await recover(image);
      expect(stateIn(image)).toBe(before);
      expect(litter(image)).toEqual([]);
    }
  });
});

/** A folder in which `everyKindOfStep` was killed ahead of its first write to `path`. */
async function interruptedAt(pattern, prepare = established, run = everyKindOfStep) {
  const dir = await prepare();
  let image;
  await watching(
    (name, args) => {
      if (pattern.test(`${name} ${args[name === 'renameSync' ? 1 : 0]}`)) image ??= crashImage(dir);
    },
    () => run(dir),
  );
  return image;
}

describe('an interrupted change', () => {
  const HALFWAY = /renameSync .*\/c.crt$/;

  test('is completed even if any write of a first recovery fails', async () => {
    const start = await interruptedAt(HALFWAY);
    const whole = crashImage(start);
    await recover(whole);
    for (let at = 1, fired = true; fired; at++) {
      const dir = crashImage(start);
      const fault = failing('ENOSPC', (n) => n >= at);
      const error = await watching(fault, () => recover(dir));
      fired = fault.fired;
      expect(error?.code).toBe(fired ? 'WRITE_FAILED' : undefined);
      await recover(dir);
      expect(stateIn(dir)).toBe(stateIn(whole));
    }
  });

  test('is reported by commands that read, and by a dry run, which leave it', async () => {
    const dir = await interruptedAt(HALFWAY);
    const before = snapshot(dir);
    expect((await pki(['history', dir])).stderr).toContain('a change (apply) is unfinished');
    await expect(change(dir, { x: 'x' }, {}, { dryRun: true })).rejects.toMatchObject({
      message: expect.stringContaining('(apply) is unfinished'),
    });
    expect(snapshot(dir)).toEqual(before);
  });

  test('does not overwrite an edit made after the crash', async () => {
    const dir = await interruptedAt(HALFWAY);
    fs.writeFileSync(join(dir, 'c.crt'), 'by hand');
    await expect(recover(dir)).rejects.toMatchObject({ code: 'CHANGED_MEANWHILE' });
    fs.renameSync(join(dir, 'c.crt'), join(dir, 'aside'));
    await recover(dir);
    expect([read(dir, 'c.crt'), read(dir, 'aside')]).toEqual(['c2', 'by hand']);
  });

  test('is taken back, keeping its new key, if its staged files were cleaned away', async () => {
    const dir = await interruptedAt(HALFWAY);
    for (const name of litter(dir).filter((path) => path.endsWith('.tmp'))) {
      fs.rmSync(join(dir, name), { recursive: true, force: true });
    }
    await recover(dir);
    expect(tree(dir)).toEqual(tree(await established()));
    const kept = fs.readdirSync(join(dir, '.pki/keys'));
    expect(kept.map((name) => read(dir, '.pki/keys', name))).toEqual(['KEY 2']);
  });

  test('is what undo takes back, not the change before it', async () => {
    const dir = await interruptedAt(/openSync .*new.crt/);
    expect(await undo({ path: dir })).toMatchObject({ discarded: 'apply', undone: undefined });
    expect(tree(dir)).toEqual(tree(await established()));
  });

  test('that was an undo is not followed by a second one', async () => {
    const dir = await interruptedAt(HALFWAY, ...SCENARIOS['an undo']);
    expect((await undo({ path: dir })).undone.id).toBe(2);
    expect(history({ path: dir }).changes.map(({ id }) => id)).toEqual([3, 2, 1]);
  });

  test('in a copy never writes to the outside files of the original', async () => {
    const home = tempDir({ 'cluster/a': 'old', config: 'old' });
    const [dir, copy] = [join(home, 'cluster'), join(home, 'copy')];
    const filter = (path) => !path.includes('/lock.');
    await watching(
      (name, [, to]) => {
        if (name !== 'renameSync' || to !== join(dir, 'a')) return;
        fs.cpSync(dir, copy, { recursive: true, filter });
      },
      () => change(dir, { a: 'new', '../config': 'new' }),
    );
    await undo({ path: dir });

    await recover(copy);
    expect([read(copy, 'a'), read(dir, 'a'), read(home, 'config')]).toEqual(['new', 'old', 'old']);
  });
});

test('a file that can never be replaced leaves the old state, not a stuck one', async () => {
  const dir = await established();
  const before = snapshot(dir);
  const error = await watching(
    (name, [, to]) => {
      if (name === 'renameSync' && to.endsWith('real/b.conf')) throw systemError('EBUSY');
    },
    () => everyKindOfStep(dir),
  );
  expect(error.message).toBe(`cannot write ${dir}/real/b.conf: resource busy`);
  expect(snapshot(dir)).toEqual(before);
});

test('a file edited while the change is staged is not lost', async () => {
  const dir = await established();
  const error = await watching(
    (name, [path]) => {
      if (name === 'openSync' && path.includes('new.crt'))
        fs.writeFileSync(join(dir, 'c.crt'), 'mine');
    },
    () => everyKindOfStep(dir),
  );
  expect(error.code).toBe('CHANGED_MEANWHILE');
  expect(tree(dir)).toEqual({ ...tree(await established()), 'c.crt': '644 mine' });
});

test('everything is hidden, private and flushed before anything shows', async () => {
  const dir = await established();
  const known = new Set(Object.keys(tree(dir)));
  const inodeOf = (descriptor) => fs.fstatSync(descriptor).ino;
  const [unflushed, problems] = [new Set(), []];
  let shows = false;
  const error = await watching(
    (name, [first, second]) => {
      if (name === 'writeFileSync' && typeof first === 'number') {
        unflushed.add(inodeOf(first));
        if (/KEY|"format"/.test(second) && fs.fstatSync(first).mode & 0o077)
          problems.push('readable');
      }
      if (name === 'fsync') unflushed.delete(inodeOf(first));
      if (name === 'renameSync') {
        if (/journal/.test(first) && unflushed.size > 0) problems.push(`unflushed at ${second}`);
        if (first.endsWith('tmp') && unflushed.has(fs.statSync(stateOf(dir)).ino))
          problems.push(first);
        unflushed.add(fs.statSync(dirname(second)).ino);
        shows = true;
      }
      const visible = Object.keys(tree(dir)).filter((path) => !/(^|\/)\./.test(path));
      if (!shows) problems.push(...visible.filter((path) => !known.has(path)));
    },
    () => everyKindOfStep(dir),
  );
  expect([error, shows, problems]).toEqual([undefined, true, []]);
});

test('output is all old or all new when any write fails', async () => {
  let failures = 0;
  for (let at = 1, fired = true; fired; at++) {
    const dir = tempDir({ 'a.crt': 'old', 'a.key': 'old' });
    const before = tree(dir);
    const files = ['a.crt', 'sub/b', 'a.key'].map((name) => ({
      path: join(dir, name),
      content: 'new',
    }));
    const fault = failing('ENOSPC', (n) => n === at);
    const error = await watching(fault, () => writeOutput(files, { overwrite: true }));
    fired = fault.fired;
    if (!error) expect(files.map(({ path }) => read(path))).toEqual(['new', 'new', 'new']);
    else expect([error.code, tree(dir)]).toEqual(['WRITE_FAILED', before]);
    if (error) failures++;
  }
  expect(failures).toBeGreaterThan(10);
});

test('a change of many files is taken back whole when one rename among them fails', async () => {
  const files = (content) =>
    Object.fromEntries(Array.from({ length: 700 }, (_, i) => [`d/${i}`, content]));
  const dir = tempDir(files('old'));
  const before = snapshot(dir);
  const error = await watching(
    (name, [, to]) => {
      if (name === 'rename' && to.endsWith('d/500')) throw systemError('EBUSY');
    },
    () => change(dir, files('new')),
  );
  expect(error.message).toBe(`cannot write ${dir}/d/500: resource busy`);
  expect(snapshot(dir)).toEqual(before);
});

test.runIf(process.geteuid() === 0).each([
  ['our file loses a group that we may not give, and its rights', 0, undefined, '600 new'],
  ["another user's file is not taken from them", 1234, 'WRITE_FAILED', '640 old'],
])('without the right to chown, %s', async (_, uid, code, file) => {
  const dir = tempDir({ a: 'old' });
  fs.chownSync(join(dir, 'a'), uid, 5678);
  fs.chmodSync(join(dir, 'a'), 0o640);
  const error = await watching(
    (name) => {
      if (name === 'fchownSync') throw systemError('EPERM');
    },
    () => change(dir, { a: 'new' }),
  );
  expect([error?.code, tree(dir)]).toEqual([code, { a: file }]);
});
