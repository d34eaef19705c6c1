import fc from 'fast-check';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { undo } from '../../src/operations/undo.ts';
import { readRecord } from '../../src/store/record.ts';
import { pki, pkiJson, pkiOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { change, issued, key, stateOf, tree } from './scenario.ts';

async function expectRefusal(dir, message) {
  const before = snapshot(dir);
  await expect(undo({ path: dir })).rejects.toMatchObject({
    code: 'UNDO_REFUSED',
    message: expect.stringContaining(message),
  });
  expect(snapshot(dir)).toEqual(before);
}

describe('undo', () => {
  test('walks back through any series of changes', async () => {
    const name = fc.constantFrom('a', 'b', 'd/a', 'd/e/a', 'd/e/b', 'f/g/h', 'link', 'kept/x');
    const files = fc.dictionary(
      name,
      fc.option(fc.string({ unit: 'binary', maxLength: 3 }), { freq: 3 }),
    );
    const property = fc.asyncProperty(fc.array(files, { maxLength: 6 }), async (series) => {
      const dir = tempDir({ a: 'a', target: 't', 'kept/y': 'y' });
      fs.symlinkSync('target', join(dir, 'link'));
      const states = [tree(dir)];
      for (const step of series) {
        await change(dir, step);
        if (JSON.stringify(tree(dir)) !== JSON.stringify(states.at(-1))) states.push(tree(dir));
      }
      for (const state of states.reverse().slice(1)) {
        await undo({ path: dir });
        expect(tree(dir)).toEqual(state);
      }
      if (states.length > 1) await expectRefusal(dir, 'no change is left to undo');
    });
    await fc.assert(property, { seed: 2, numRuns: 60 });
  });

  test('appends to the record, and never rewinds it', async () => {
    const dir = tempDir();
    const states = () =>
      [...readRecord(stateOf(dir)).values()].map(({ sha256, state }) => `${sha256} ${state}`);
    const superseded = (sha256) => ({ event: 'superseded', sha256 });
    await change(dir, { a: '1' }, { events: [issued('old')] });
    await change(
      dir,
      { a: '2' },
      { events: [issued('new'), superseded('old'), superseded('foreign')] },
    );
    await change(dir, {}, { events: [issued('loose')] });
    const record = read(dir, '.pki/issued.jsonl');

    await undo({ path: dir });
    expect(states()).toEqual(['old current', 'new superseded', 'foreign current', 'loose current']);
    await undo({ path: dir });
    expect(states()[0]).toBe('old removed');
    expect(read(dir, '.pki/issued.jsonl').slice(0, record.length)).toBe(record);
  });

  test('does not reinstate a certificate that its change both issued and retired', async () => {
    const dir = tempDir();
    await change(dir, { a: 'a' }, { events: [issued('1'), { event: 'removed', sha256: '1' }] });
    await undo({ path: dir });
    expect(readRecord(stateOf(dir)).get('1').state).toBe('removed');
  });

  test.each([
    ['edited', (dir) => fs.writeFileSync(join(dir, 'd/a'), 'mine')],
    ['deleted', (dir) => fs.rmSync(join(dir, 'd/a'))],
    ['made again', (dir) => fs.writeFileSync(join(dir, 'd/gone'), 'mine')],
    [
      'moved behind a link',
      (dir) => {
        fs.renameSync(join(dir, 'd'), join(dir, 'elsewhere'));
        fs.symlinkSync('elsewhere', join(dir, 'd'));
      },
    ],
  ])('refuses when a file has been %s', async (_, edit) => {
    const dir = tempDir({ 'd/a': 'old', 'd/gone': 'old' });
    await change(dir, { 'd/a': 'new', 'd/gone': null });
    edit(dir);
    await expectRefusal(dir, 'cannot undo change 1 (apply): changed since: d');
  });

  test('deletes a copy of a key, but never the last', async () => {
    const dir = tempDir();
    await change(dir, { 'ca/ca.key': key('K'), 'nodes/a/pki/ca.key': key('K') });
    await change(dir, { 'nodes/b/pki/ca.key': key('K') });
    await undo({ path: dir });
    expect(fs.readdirSync(join(dir, 'nodes'))).toEqual(['a']);
    await expectRefusal(dir, 'the last copy of a key: ca/ca.key');
    await change(dir, { 'ca/ca.key': key('L') });
    await expectRefusal(dir, 'the last copy of a key: ca/ca.key');
  });

  test.each([
    ['is marked so', { undoable: false }],
    ['revokes', { events: [{ event: 'revoked', sha256: 'a' }] }],
  ])('stops at a change that %s, and at all before it', async (_, final) => {
    const dir = tempDir();
    await change(dir, { a: 'a' });
    await change(dir, { b: 'b' }, { command: 'rotate', undoHint: 'abort it', ...final });
    await change(dir, { c: 'c' });
    await undo({ path: dir });
    await expectRefusal(dir, 'cannot undo change 2 (rotate): it is final');
    await expect(undo({ path: join(dir, 'a') })).rejects.toMatchObject({
      message: 'cannot undo change 1 (apply): change 2 (rotate) after it is final',
      hint: 'abort it',
    });
  });

  describe('of a change that reaches outside the folder', () => {
    async function changed() {
      const top = tempDir({ 'home/cluster/a': 'old', 'home/config': 'old' });
      await change(join(top, 'home/cluster'), { a: 'new', '../config': 'new' });
      return top;
    }

    test('works after the folder has moved', async () => {
      const top = await changed();
      fs.renameSync(join(top, 'home/cluster'), join(top, 'moved'));
      await undo({ path: join(top, 'moved') });
      expect([read(top, 'moved/a'), read(top, 'home/config')]).toEqual(['old', 'old']);
    });

    test('stays within a copy of everything', async () => {
      const top = await changed();
      const original = snapshot(join(top, 'home'));
      fs.cpSync(join(top, 'home'), join(top, 'copy'), { recursive: true });
      await undo({ path: join(top, 'copy/cluster') });
      expect([read(top, 'copy/cluster/a'), read(top, 'copy/config')]).toEqual(['old', 'old']);
      expect(snapshot(join(top, 'home'))).toEqual(original);
    });

    test('is refused in a copy of the folder alone', async () => {
      const top = await changed();
      fs.cpSync(join(top, 'home/cluster'), join(top, 'home/copy'), { recursive: true });
      await expectRefusal(
        join(top, 'home/copy'),
        "../config, which belongs to the folder's original",
      );
    });
  });
});

describe('pki history and pki undo', () => {
  const undated = (text) => text.replace(/\d{4}-\d\d-\d\d \d\d:\d\d UTC/g, 'DATE');
  async function cluster() {
    const cwd = tempDir({ 'cluster/cluster.yaml': '' });
    const dir = join(cwd, 'cluster');
    await change(dir, { a: '1', b: '1' }, { command: 'init', summary: 'made two files' });
    await change(dir, { a: '2', c: '2' }, { summary: 'added \u001b[31mc' });
    return { cwd, dir };
  }

  test('list, preview and take back changes to the cluster folder', async () => {
    const { cwd, dir } = await cluster();
    const before = snapshot(dir);
    expect(await pkiOk(['undo', '--dry-run'], { cwd })).toContain('Would undo change 2 (apply)');
    expect(snapshot(dir)).toEqual(before);
    expect(undated(await pkiOk(['undo'], { cwd }))).toContain(
      'Undid change 2 (apply) of DATE:\n  added \\u001b[31mc\n\n  restored  cluster/a\n  removed   cluster/c\n',
    );
    expect(undated(await pkiOk(['history'], { cwd: dir }))).toBe(
      [
        '3  DATE  undo  2 files',
        '   took back change 2 (apply)',
        '2  DATE  apply  2 files  (undone by 3)',
        '   added \\u001b[31mc',
        '1  DATE  init  2 files',
        '   made two files\n',
      ].join('\n'),
    );
  });

  test('find the history from a file, from the folder above, or where they are told', async () => {
    const { cwd, dir } = await cluster();
    const ids = async (...args) =>
      (await pkiJson(['history', ...args], { cwd })).changes.map(({ id }) => id);
    expect(await ids('cluster/b')).toEqual([1]);
    expect(await ids('.')).toEqual([2, 1]);
    expect(await ids('cluster/.pki')).toEqual([2, 1]);
    expect(await ids('--dir', dir)).toEqual([2, 1]);
    expect(await ids('--state-dir', stateOf(dir), 'cluster/c')).toEqual([2]);
  });

  test('say when there is none', async () => {
    const dir = tempDir({ '.pki/nssdb/cert9.db': 'x' });
    for (const command of ['history', 'undo']) {
      expect(await pki([command, dir])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(`${dir}: pki has made no change here`),
      });
    }
    expect(Object.keys(snapshot(dir))).toEqual(['.pki/nssdb/cert9.db']);
  });
});
