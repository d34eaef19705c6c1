import { generateKeyPairSync } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { history } from '../../src/operations/history.ts';
import { undo } from '../../src/operations/undo.ts';
import { chooseStateFolder } from '../../src/store/find.ts';
import { writeOutput } from '../../src/store/output.ts';
import { transact } from '../../src/store/store.ts';
import { tempDir } from '../harness/pki.ts';
import { change, issued, key, stateOf } from './scenario.ts';

const mode = (...path) => fs.statSync(join(...path)).mode & 0o777;
const newKey = (format = 'pem') =>
  generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format });

describe('a file that every user can read', () => {
  const pem = newKey();
  async function modeAfter(before, content) {
    const dir = tempDir({ a: before });
    fs.chmodSync(join(dir, 'a'), 0o664);
    await change(dir, { a: { content } });
    return mode(dir, 'a');
  }

  test.each([
    ['another key', pem, newKey()],
    ['a key in DER', newKey('der'), newKey('der')],
    ['a key in base64', btoa(pem), btoa(newKey()).replace(/.{64}/g, '$&\n')],
    ['an embedded key', '', `user:\n  client-key-data: ${btoa(pem)}\n`],
    ['a token in JSON', '{}', '{"user": {"token": "abc"}}'],
    ['a password in UTF-16', '', Buffer.from('\ufeffpassword: abc\n', 'utf16le')],
    ['a static token', 'abc,ann,1\n', 'abc,ann,1\ndef,bob,2\n'],
  ])('is closed to them when it gains %s', async (_, before, after) => {
    expect(await modeAfter(before, after)).toBe(0o660);
  });

  test.each([
    ['a certificate beside the same key', `one\n${pem}`, `two\n${pem}`],
    ['a setting beside the same token', 'token: a\nnamespace: x\n', 'token: a\nnamespace: y\n'],
    ['a node that joins by token', 'nodes:\n', 'nodes:\n  - { name: a, join: token, roles: [] }\n'],
  ])('stays open when it gains %s', async (_, before, after) => {
    expect(await modeAfter(before, after)).toBe(0o664);
  });

  test('is closed when undo gives it a secret back', async () => {
    const dir = tempDir({ edited: 'abc,ann,1\n', deleted: pem });
    await change(dir, { edited: '', deleted: null });
    await undo({ path: dir });
    expect([mode(dir, 'edited'), mode(dir, 'deleted')]).toEqual([0o640, 0o640]);
  });
});

describe.runIf(process.geteuid() === 0)("root in a user's folder", () => {
  const USER = 1234;
  function usersFolder(files) {
    const dir = tempDir(files);
    for (const name of ['', ...fs.readdirSync(dir, { recursive: true })])
      fs.chownSync(join(dir, name), USER, USER);
    return dir;
  }
  const notTheirs = (dir) =>
    fs
      .readdirSync(dir, { recursive: true })
      .filter((name) => fs.lstatSync(join(dir, name)).uid !== USER);

  test('leaves them every file, folder and lock', async () => {
    const home = usersFolder({ config: '' });
    const dir = join(home, 'new/cluster');
    await change(dir, { 'ca/ca.key': key('K'), 'd/a': 'a' }, { events: [issued('1')] });
    await change(dir, { 'd/a': null });
    await undo({ path: dir });
    await change(dir, { 'ca/ca.key': key('L') }, { purge: (old) => old.includes('K') });
    await writeOutput([{ path: join(home, 'out/a.key'), content: 'k' }]);
    const whileLocked = await transact(
      stateOf(home),
      { kubeconfigs: [join(home, 'config')] },
      async () => ({
        changes: { command: 'apply', summary: '', files: [] },
        result: notTheirs(home),
      }),
    );
    expect([whileLocked, notTheirs(home)]).toEqual([[], []]);
  });

  test('shares their state where .pki is taken', () => {
    const home = usersFolder({ '.pki/nssdb/cert9.db': '' });
    expect(chooseStateFolder(home)).toBe(join(home, `.pki-${USER}`));
  });

  test("keeps root's own secrets from them, and leaves them their history", async () => {
    const dir = usersFolder({ a: 'a' });
    await change(dir, { a: 'b' });
    fs.writeFileSync(join(dir, 'ca.key'), 'K', { mode: 0o600 });
    await change(dir, { 'ca.key': key('L'), 'next.key': key('M') });
    expect(notTheirs(dir).sort()).toEqual(['.pki/history/000002.jsonl', 'ca.key', 'next.key']);

    fs.chmodSync(join(dir, '..'), 0o711);
    process.seteuid(USER);
    try {
      const { changes } = history({ path: dir });
      expect(changes.map(({ command }) => command)).toEqual(['unknown', 'apply']);
    } finally {
      process.seteuid(0);
    }
  });
});
