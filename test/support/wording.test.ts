import { join } from 'node:path';
import { expect, it } from 'vitest';
import { addUser, apply, issue, listUsers, renew } from '../../src/index.ts';
import { pki, tempDir } from '../harness/pki.ts';

const failure = (call) => call.then(expect.unreachable, (error) => error);

it.each([
  [
    () => renew({ caExpiry: '1y' }),
    ['renew', '--ca-expiry', '1y'],
    '`caExpiry` has no effect without `includeCA`',
    '--ca-expiry has no effect without --include-ca',
  ],
  [
    () => addUser({ name: 'dodo', namespaces: ['dev'], clusterWide: true, clusterRoles: ['view'] }),
    ['user', 'add', 'dodo', '--namespace', 'dev', '--cluster-wide', '--clusterrole', 'view'],
    'give `namespaces` or `clusterWide`, not both',
    'give --namespace or --cluster-wide, not both',
  ],
  [
    () => issue({ profile: 'user', out: 'x', caCert: 'ca.crt' }),
    ['issue', 'user', '--out', 'x', '--ca-cert', 'ca.crt'],
    'give either `issuer`, or both `caCert` and `caKey`',
    'give either --issuer, or both --ca-cert and --ca-key',
  ],
])('names options in the library, and flags in the program (%#)', async (call, args, ...said) => {
  expect((await failure(call())).message).toBe(said[0]);
  expect((await pki(args)).stderr).toContain(said[1]);
});

it("leaves the user's own text as it is", async () => {
  const text = '--ca-expiry `caExpiry` pki apply';
  expect((await failure(renew({ within: text }))).message).toContain(text);
  expect((await pki(['renew', `--within=${text}`])).stderr).toContain(text);
});

it('gives each of several calls at once its own place', async () => {
  const dirs = ['a', 'b', 'c'].map((name) => join(tempDir(), name));
  const hintFor = (dir) =>
    `name the cluster folder with \`dir\`, or start one with: pki init --dir ${dir}`;
  const errors = await Promise.all(dirs.map((dir) => failure(apply({ dir }))));
  expect(errors.map(({ hint }) => hint)).toEqual(dirs.map(hintFor));
  expect(() => listUsers({ dir: dirs[0] })).toThrow(
    expect.objectContaining({ hint: hintFor(dirs[0]) }),
  );
});
