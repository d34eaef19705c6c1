import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { history } from '../../src/operations/history.ts';
import { writeOutput } from '../../src/store/output.ts';
import { readRecord } from '../../src/store/record.ts';
import { transact } from '../../src/store/store.ts';
import { read, snapshot, tempDir } from '../harness/pki.ts';
import { change, issued, key, litter, stateOf, tree } from './scenario.ts';

const modeOf = (...path) => fs.statSync(join(...path)).mode & 0o777;
const asRoot = test.runIf(process.geteuid() === 0);
const states = (dir) =>
  Object.fromEntries([...readRecord(stateOf(dir))].map(([sha256, { state }]) => [sha256, state]));

describe('a commit', () => {
  test('makes private files and folders, and marks the format', async () => {
    const dir = join(tempDir(), 'new/cluster');
    const files = { 'a/b/x.key': 'k', 'a/x.crt': { content: 'c', mode: 0o644 } };
    expect(await change(dir, { ...files, '.pki/rotation.json': '{}' })).toBe('done');
    expect(tree(dir)).toEqual({
      a: 'folder',
      'a/b': 'folder',
      'a/b/x.key': '600 k',
      'a/x.crt': '644 c',
    });
    expect(['', 'a', 'a/b', '.pki'].map((name) => modeOf(dir, name))).toEqual(Array(4).fill(0o700));
    expect(read(dir, '.pki/format')).toBe('kube-pki 1\n');
    expect(read(dir, '.pki/rotation.json')).toBe('{}');
    expect(modeOf(dir, '.pki/history/000001.jsonl')).toBe(0o600);
  });

  test('keeps the mode of a file that exists', async () => {
    const dir = tempDir({ a: 'old' });
    fs.chmodSync(join(dir, 'a'), 0o460);
    await change(dir, { a: { content: 'new', mode: 0o644 } });
    expect(tree(dir)).toEqual({ a: '460 new' });
  });

  asRoot('keeps the owner of a file that exists', async () => {
    const dir = tempDir({ a: 'old' });
    fs.chownSync(join(dir, 'a'), 1234, 5678);
    await change(dir, { a: 'new' });
    expect(fs.statSync(join(dir, 'a'))).toMatchObject({ uid: 1234, gid: 5678 });
  });

  test('writes through links: chained, dangling, to folders, and with .. behind a link', async () => {
    const dir = tempDir({ 'real/deep/a': 'old' });
    const links = {
      folder: 'real/deep',
      one: 'two',
      two: 'folder/a',
      dangling: 'made/b',
      up: 'folder/../c',
    };
    for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, join(dir, name));
    const before = tree(dir);
    await change(dir, { one: 'a', dangling: 'b', up: 'c', 'folder/d': 'd' });
    expect(tree(dir)).toEqual({
      ...before,
      'real/deep/a': '644 a',
      made: 'folder',
      'made/b': '600 b',
      'real/c': '600 c',
      'real/deep/d': '600 d',
    });
  });

  test('deletes a link, not what it points to, and the folders left empty', async () => {
    const dir = tempDir({ 'ca/ca.crt': 'ca', 'nodes/a/pki/x': 'x', 'nodes/b/y': 'y' });
    fs.symlinkSync('../../ca/ca.crt', join(dir, 'nodes/a/ca.crt'));
    await change(dir, { 'nodes/a/ca.crt': null, 'nodes/a/pki/x': null, absent: null });
    expect(Object.keys(tree(dir))).toEqual(['ca', 'ca/ca.crt', 'nodes', 'nodes/b', 'nodes/b/y']);
  });

  test.runIf(fs.existsSync('/dev/shm'))('spans file systems', async () => {
    const [dir, other] = [tempDir(), fs.mkdtempSync('/dev/shm/pki-test-')];
    try {
      fs.symlinkSync(other, join(dir, 'other'));
      await change(dir, { a: 'a', 'other/b/c': 'c' });
      expect([read(dir, 'a'), read(other, 'b/c')]).toEqual(['a', 'c']);
    } finally {
      fs.rmSync(other, { recursive: true });
    }
  });

  test('takes thousands of files, any bytes and the longest name', async () => {
    const dir = tempDir();
    const files = Object.fromEntries(
      Array.from({ length: 2000 }, (_, i) => [`n/${i % 500}/${i}`, `${i}`]),
    );
    const bytes = Buffer.from([0, 255, 10, 13]);
    await change(dir, { ...files, ['é'.repeat(127)]: { content: bytes } });
    expect(fs.readFileSync(join(dir, 'é'.repeat(127)))).toEqual(bytes);
    expect(Object.keys(files).map((name) => read(dir, name))).toEqual(Object.values(files));
    expect(litter(dir)).toEqual([]);
  });
});

describe('the disk stays as it was', () => {
  const plans = {
    'an empty change': (dir) => change(dir, {}),
    'a change that changes nothing': (dir) => change(dir, { absent: null }),
    'a dry run': (dir) => change(dir, { a: 'a' }, {}, { dryRun: true }),
    'a plan that throws': (dir) =>
      expect(transact(stateOf(dir), {}, () => Promise.reject(new Error('no')))).rejects.toThrow(
        'no',
      ),
  };
  test.each(Object.entries(plans))('after %s', async (_, run) => {
    const parent = tempDir();
    await run(join(parent, 'new/cluster'));
    expect(fs.readdirSync(parent)).toEqual([]);

    await change(parent, { b: 'b' });
    const before = snapshot(parent);
    await run(parent);
    expect(snapshot(parent)).toEqual(before);
  });

  test.each([
    [
      'a file is not as the plan read it',
      { a: { content: 'x', expected: 'b' } },
      'CHANGED_MEANWHILE',
      'a: changed by',
    ],
    [
      'a file has appeared',
      { a: { content: 'x', expected: null } },
      'CHANGED_MEANWHILE',
      'a: changed by',
    ],
    ['a folder is in the way', { folder: 'x' }, 'WRITE_FAILED', 'not a regular file'],
    ['a file is in the way', { 'a/b': 'x' }, 'WRITE_FAILED', 'a is not a folder'],
    ['links loop', { loop: 'x' }, 'WRITE_FAILED', 'form a loop'],
    [
      'two names for one file differ',
      { a: 'x', alias: 'y' },
      'WRITE_FAILED',
      'is the same file as',
    ],
  ])('when %s', async (_, files, code, message) => {
    const dir = tempDir({ a: 'a', 'folder/b': 'b' });
    fs.symlinkSync('loop', join(dir, 'loop'));
    fs.symlinkSync('a', join(dir, 'alias'));
    const before = snapshot(dir);
    await expect(change(dir, { first: 'x', ...files })).rejects.toMatchObject({
      code,
      message: expect.stringContaining(message),
    });
    expect(snapshot(dir)).toEqual(before);
    expect(fs.existsSync(stateOf(dir))).toBe(false);
  });

  test.each([
    ['a newer format', { '.pki/format': 'kube-pki 2\n' }, 'STATE_TOO_NEW'],
    ['a damaged format', { '.pki/format': '' }, 'STATE_DAMAGED'],
    ["NSS's .pki", { '.pki/nssdb/cert9.db': 'x' }, 'STATE_DAMAGED'],
  ])('with %s', async (_, files, code) => {
    const dir = tempDir(files);
    const before = snapshot(dir);
    await expect(change(dir, { a: 'a' })).rejects.toMatchObject({ code });
    expect(snapshot(dir)).toEqual(before);
  });

  asRoot("with another user's .pki", async () => {
    const dir = tempDir({ '.pki/format': 'kube-pki 1\n' });
    fs.chownSync(stateOf(dir), 1234, 1234);
    await expect(change(dir, { a: 'a' })).rejects.toThrow('belongs to another program or user');
  });
});

describe('the issuance record', () => {
  test('folds events, and nothing ends a revocation', async () => {
    const dir = tempDir();
    expect(states(dir)).toEqual({});
    const record = (...events) => change(dir, {}, { events });
    await record(...['a', 'b', 'c', 'd'].map(issued));
    await record({ event: 'superseded', sha256: 'a' }, { event: 'removed', sha256: 'b' });
    expect(history({ path: dir }).changes).toEqual([]);
    await record({ event: 'revoked', sha256: 'c' }, { event: 'revoked', sha256: 'x', serial: '7' });
    await record({ event: 'reinstated', sha256: 'c' }, issued('c'));
    expect(states(dir)).toEqual({
      a: 'superseded',
      b: 'removed',
      c: 'revoked',
      d: 'current',
      x: 'revoked',
    });
    const entries = readRecord(stateOf(dir));
    expect({ event: 'issued', ...entries.get('a').certificate }).toEqual(issued('a'));
    expect(entries.get('x')).toMatchObject({ serial: '7', certificate: undefined });
    expect(Date.now() - Date.parse(entries.get('x').when)).toBeLessThan(60_000);
  });

  test('survives an editor, and names a damaged line', async () => {
    const dir = tempDir();
    const path = join(dir, '.pki/issued.jsonl');
    await change(dir, {}, { events: [issued('a')] });
    fs.writeFileSync(path, `\r\n${read(path).trimEnd()}`);
    await change(dir, {}, { events: [issued('b')] });
    expect(states(dir)).toEqual({ a: 'current', b: 'current' });
    fs.appendFileSync(path, '<<<<<<< HEAD\n');
    expect(() => states(dir)).toThrow(`${path}:4: damaged`);
  });
});

describe('the history', () => {
  const keptKeys = (dir) =>
    fs.readdirSync(join(dir, '.pki/keys')).map((name) => read(dir, '.pki/keys', name));
  const fill = async (dir) => {
    for (let i = 0; i < 50; i++) await change(dir, { counter: `${i}` });
  };

  test('keeps 50 changes, every last copy of a key, and the whole record', async () => {
    const dir = tempDir({
      'ca.key': 'lost',
      'sa.key': 'shared',
      'n/sa.key': 'shared',
      'leaf.key': 'x',
    });
    await change(
      dir,
      { 'ca.key': key('new'), 'n/sa.key': key(null), 'leaf.key': 'y' },
      { events: [issued('a')] },
    );
    await fill(dir);
    const ids = history({ path: dir }).changes.map(({ id }) => id);
    expect([ids.length, ids[0], ids.at(-1)]).toEqual([50, 51, 2]);
    expect(keptKeys(dir)).toEqual(['lost']);
    expect(states(dir)).toEqual({ a: 'current' });
  });

  test('keeps 64 MiB, but always the last change', async () => {
    const dir = tempDir();
    const ids = [];
    for (const size of [20, 21, 50, 0]) {
      await change(dir, { big: { content: Buffer.alloc(size << 20) } });
      ids.push(fs.readdirSync(join(dir, '.pki/history')).map((name) => parseInt(name)));
    }
    expect(ids).toEqual([[1], [1, 2], [1, 2, 3], [4]]);
  });

  test('can be purged of a secret, wherever it is kept', async () => {
    const dir = tempDir({ 'ca.key': 'SECRET', 'old.key': 'retired' });
    await change(dir, { 'ca.key': key('other'), 'old.key': key(null) });
    await fill(dir);
    await change(dir, { 'ca.key': key('SECRET'), copy: key('SECRET') });
    await change(dir, { copy: key(null) });
    const holders = () =>
      Object.keys(snapshot(dir)).filter((name) => /SECRET|U0VDUkVU/.test(read(dir, name)));
    expect(holders()).toHaveLength(3);

    await change(dir, { 'ca.key': key('sealed') }, { purge: (old) => old.includes('SECRET') });
    expect(holders()).toEqual([]);
    expect(keptKeys(dir)).toEqual(['retired']);
    const { changes } = history({ path: dir });
    expect(changes[0].files).toEqual([{ path: join(dir, 'ca.key'), action: 'replaced' }]);
    expect(changes.map(({ undoable }) => undoable)).toEqual(Array(50).fill(false));
  });
});

describe('output', () => {
  const pair = (dir) => [
    { path: join(dir, 'a.crt'), content: 'crt', mode: 0o644 },
    { path: join(dir, 'a.key'), content: 'key' },
  ];

  test('leaves no state behind, and on a dry run nothing', async () => {
    const dir = tempDir();
    await writeOutput(pair(join(dir, 'out')), { dryRun: true });
    expect(fs.readdirSync(dir)).toEqual([]);
    await writeOutput(pair(join(dir, 'out')), {});
    expect(fs.readdirSync(dir)).toEqual(['out']);
    expect(tree(join(dir, 'out'))).toEqual({
      '.gitignore': '644 /a.key\n',
      'a.crt': '644 crt',
      'a.key': '600 key',
    });
  });

  test('replaces a file only when told to, and never exposes a secret', async () => {
    const dir = tempDir({ 'a.key': 'old' });
    for (const dryRun of [true, false]) {
      await expect(writeOutput(pair(dir), { dryRun })).rejects.toMatchObject({
        code: 'FILE_EXISTS',
      });
    }
    expect(tree(dir)).toEqual({ 'a.key': '644 old' });
    await writeOutput(pair(dir), { overwrite: true });
    expect(tree(dir)).toEqual({
      '.gitignore': '644 /a.key\n',
      'a.crt': '644 crt',
      'a.key': '600 key',
    });
  });
});
