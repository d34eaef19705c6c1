import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import * as pki from '../../src/index.ts';
import { CONTROL_PLANE, editCluster, newCluster } from '../harness/cluster.ts';
import { pkiOk, read, tempDir } from '../harness/pki.ts';

const FILE = 'nodes/cp-1/token.csv';
const ROW = `${'b'.repeat(32)},backup,7\n`;
const users = async (dir) => (await pki.listStaticTokens({ dir })).tokens.map(({ user }) => user);
const add = (dir, user = 'backup') => pki.addStaticToken({ dir, user });

it.each([
  ['added', add],
  [
    'imported',
    (dir) =>
      pki.importPasswordFile({ dir, passwordFile: join(tempDir({ p: 'secret,backup,7\n' }), 'p') }),
  ],
  [
    'written by hand',
    (dir) => {
      fs.appendFileSync(join(dir, FILE), ROW);
      return pki.apply({ dir });
    },
  ],
  [
    'added after a rotation of the first',
    async (dir) => {
      await pki.rotateStaticTokens({ dir, users: ['kubelet-bootstrap'] });
      await add(dir);
    },
  ],
  [
    'added without .pki',
    (dir) => {
      fs.rmSync(join(dir, '.pki'), { recursive: true });
      return add(dir);
    },
  ],
])('drops the idle bootstrap token when another is %s', async (_, change) => {
  const dir = await newCluster();
  expect(await users(dir)).toEqual(['kubelet-bootstrap']);
  await change(dir);
  expect(await users(dir)).toEqual(['backup']);
  expect((await pki.apply({ dir })).files).toEqual([]);
});

it('keeps a bootstrap token that was asked for, or already works', async () => {
  const dir = await newCluster();
  await add(dir);
  await add(dir, 'kubelet-bootstrap');
  await add(dir, 'other');
  expect(await users(dir)).toEqual(['backup', 'kubelet-bootstrap', 'other']);

  const joined = await newCluster({ nodes: [CONTROL_PLANE, { name: 'w-1', join: 'token' }] });
  editCluster(joined, ({ nodes }) => nodes.pop());
  await add(joined);
  expect(await users(joined)).toEqual(['kubelet-bootstrap', 'backup']);
});

it('adopts no token that the API server is not known to accept', async () => {
  const [source, dir] = [await newCluster(), tempDir()];
  fs.appendFileSync(join(source, FILE), ROW);
  const { notes } = await pki.init({ dir, from: [source] });
  expect(notes.join()).toContain('nothing shows that the API server reads it');
  expect(read(dir, FILE)).not.toContain('backup');
  expect(await pkiOk(['flags', 'kube-apiserver'], { cwd: dir })).not.toContain('token-auth-file');
});
