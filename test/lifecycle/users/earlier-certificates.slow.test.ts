import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { addUser, apply, issue, removeUser, revoke, rotateCA } from '../../../src/index.ts';
import { YEAR } from '../../../src/support/duration.ts';
import { editCluster, newCluster } from '../../harness/cluster.ts';
import { pki, pkiOk, snapshot, tempDir } from '../../harness/pki.ts';

const REFUSAL = 'an earlier certificate for "bob" works until';
const VIEW = { users: ['bob'], clusterRole: 'view', clusterWide: true };

async function withoutBob() {
  const dir = await newCluster({ users: [{ name: 'bob' }] });
  await removeUser({ dir, name: 'bob' });
  return dir;
}

it('refuses the name of a removed user, unless it is the same person', async () => {
  const dir = await withoutBob();
  const before = snapshot(dir);
  expect((await pki(['user', 'add', 'bob'], { cwd: dir })).stderr).toMatch(
    /earlier.*--same-person/s,
  );
  expect(snapshot(dir)).toEqual(before);
  await pkiOk(['user', 'add', 'bob', '--same-person'], { cwd: dir });
  editCluster(dir, (config) => (config.bindings = [VIEW]));
  expect((await apply({ dir })).files).toMatchObject([{ path: 'resources/user-bob.yaml' }]);
});

it('frees the name once its certificate has expired, or its CA is gone', async () => {
  const dir = await withoutBob();
  const bob = { dir, name: 'bob', dryRun: true };
  expect(
    (await addUser({ ...bob, now: new Date(Date.now() + 2 * YEAR) })).notes.join(),
  ).not.toContain('earlier');
  for (const step of ['start', 'switch']) await rotateCA(step, { dir });
  await expect(addUser(bob)).rejects.toThrow(REFUSAL);
  await rotateCA('finish', { dir });
  expect((await addUser(bob)).notes).toEqual([]);
});

it('lets a certificate from `issue` be granted to, but not lose its name to a new user', async () => {
  const dir = await newCluster();
  await issue({ dir, profile: 'user', cn: 'bob', out: join(tempDir(), 'bob') });
  editCluster(dir, (config) => (config.bindings = [VIEW]));
  await apply({ dir });
  await expect(addUser({ dir, name: 'bob' })).rejects.toThrow(REFUSAL);
});

it.each([
  ['a user', { users: [{ name: 'bob' }] }],
  ['a binding', { bindings: [VIEW] }],
  ['an ABAC policy', { authorization: { abac: [{ user: 'bob', namespace: '*', resource: '*' }] } }],
])(
  'refuses the name as %s in cluster.yaml, until the printed command is run',
  async (_, settings) => {
    const dir = await withoutBob();
    editCluster(dir, (config) => Object.assign(config, settings));
    const { stderr } = await pki(['apply'], { cwd: dir });
    expect(stderr).toContain(REFUSAL);
    await pkiOk(/run: pki (.*)/.exec(stderr)[1].split(' '), { cwd: dir });
    expect((await apply({ dir })).files).toEqual([]);
  },
);

it('refuses to widen a role that is still bound to the name, but lets it be narrowed', async () => {
  const rule = (resource) => ({ verbs: ['get'], resources: [resource] });
  const dir = await newCluster({
    users: [{ name: 'bob' }],
    roles: [{ name: 'reader', clusterWide: true, rules: [rule('pods'), rule('services')] }],
    bindings: [{ ...VIEW, clusterRole: 'reader' }],
  });
  fs.rmSync(join(dir, 'users/bob.conf'));
  editCluster(dir, (config) => delete config.users);
  await apply({ dir });
  editCluster(dir, ({ roles }) => roles[0].rules.pop());
  await apply({ dir });
  editCluster(dir, ({ roles }) => roles[0].rules.push(rule('secrets')));
  await expect(apply({ dir })).rejects.toThrow(REFUSAL);
});

it('refuses new grants to a name whose leaked certificate still works', async () => {
  const dir = await newCluster({ users: [{ name: 'bob' }] });
  await revoke({ dir, certificates: [join(dir, 'users/bob.conf')] });
  editCluster(dir, (config) => (config.bindings = [VIEW]));
  await expect(apply({ dir })).rejects.toThrow(REFUSAL);
});
