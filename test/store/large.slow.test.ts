import { createPrivateKey, X509Certificate } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { issueMany } from '../../src/operations/issue.ts';
import { undo } from '../../src/operations/undo.ts';
import { FileCreator } from '../../src/store/file-creator.ts';
import { newCluster } from '../harness/cluster.ts';
import { read, tempDir } from '../harness/pki.ts';
import { change, litter, tree } from './scenario.ts';

// Changes of so many files that a second thread helps to create them.

const range = (count) => Array.from({ length: count }, (_, i) => i);

/** The first batch of such a creator always goes to its thread. */
function threadedCreator(dir) {
  const creator = new FileCreator(Infinity);
  const create = (name, content = name, attributes = undefined) =>
    creator.create({ path: join(dir, name), displayPath: name, content, mode: 0o600, attributes });
  return { creator, create };
}

describe('the second thread', () => {
  test('writes text, parts of buffers and kept modes', async () => {
    const dir = tempDir();
    const { creator, create } = threadedCreator(dir);
    const { uid, gid } = fs.statSync(dir);
    create('text', 'é');
    create('view', Buffer.from('abcdef').subarray(2, 4), { mode: 0o640, uid, gid });
    expect(tree(dir)).toEqual({});
    for (const i of range(150)) create(`late-${i}`);
    await creator.finish();
    expect(tree(dir)).toMatchObject({ text: '600 é', view: '640 cd', 'late-149': '600 late-149' });
  });

  test('reports the file that it could not write', async () => {
    const dir = tempDir({ taken: 'mine' });
    const { creator, create } = threadedCreator(dir);
    create('taken');
    for (const i of range(600)) create(`late-${i}`);
    await expect(creator.finish()).rejects.toMatchObject({
      code: 'WRITE_FAILED',
      message: 'cannot write taken: file already exists',
    });
    expect(read(dir, 'taken')).toBe('mine');
  });
});

test('a large change is made whole, and undone whole', async () => {
  const dir = tempDir();
  const files = (word) => Object.fromEntries(range(5500).map((i) => [`${i % 7}/${i}`, word + i]));
  await change(dir, files('old'));
  fs.chmodSync(join(dir, '2/3999'), 0o644);
  const before = tree(dir);
  await change(dir, files('new'));
  expect(tree(dir)).toEqual(JSON.parse(JSON.stringify(before).replaceAll(' old', ' new')));
  await undo({ path: dir });
  expect(tree(dir)).toEqual(before);
  expect(litter(dir)).toEqual([]);
});

describe('a large batch under a CA of files', () => {
  const batch = async (out) => {
    const ca = join(await newCluster(), 'ca/ca');
    const requests = range(1500).map((i) => ({ profile: 'user', cn: `u${i}`, out: `${out}/${i}` }));
    return [requests, { caCert: `${ca}.crt`, caKey: `${ca}.key` }];
  };

  test('puts each key, private, beside its certificate', async () => {
    const out = join(tempDir(), 'out');
    const results = await issueMany(...(await batch(out)));
    expect(fs.readdirSync(out).filter((name) => name !== '.gitignore')).toHaveLength(3000);
    for (const i of range(30).map((n) => n * 50 + 49)) {
      const certificate = new X509Certificate(read(out, `${i}.crt`));
      expect([certificate.subject, results[i].user]).toEqual([`CN=u${i}`, `u${i}`]);
      expect(certificate.checkPrivateKey(createPrivateKey(read(out, `${i}.key`)))).toBe(true);
      expect(fs.statSync(join(out, `${i}.key`)).mode & 0o777).toBe(0o600);
    }
  });

  test.each([
    ['is wrong', { profile: 'nope' }, 'NOT_FOUND'],
    ['would replace a file', { out: 'taken' }, 'FILE_EXISTS'],
    ["has the first one's name", { out: '0' }, 'WRITE_FAILED'],
  ])('leaves nothing if the last request %s', async (_, { profile = 'user', out = 'z' }, code) => {
    const dir = tempDir({ 'taken.key': 'mine' });
    const [requests, options] = await batch(dir);
    requests.push({ profile, cn: 'last', out: join(dir, out) });
    await expect(issueMany(requests, options)).rejects.toMatchObject({ code });
    expect(fs.readdirSync(dir)).toEqual(['taken.key']);
  });
});
