import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { parseClusterConfig } from '../../../src/cluster/config/config.ts';
import { wantedBindings } from '../../../src/cluster/resources/grants.ts';
import { apply } from '../../../src/operations/apply.ts';
import { init } from '../../../src/operations/init.ts';
import { rotateCA } from '../../../src/operations/rotate.ts';
import { addUser } from '../../../src/operations/user/add.ts';
import { grantsFromOptions } from '../../../src/lifecycle/users/grants.ts';
import { listUsers } from '../../../src/operations/user/list.ts';
import { removeUser } from '../../../src/operations/user/remove.ts';
import { BASE, clusterWith, objectsIn, reconfigure } from '../../cluster/folder.ts';
import { credentialOf } from '../../harness/client.ts';
import {
  changedFiles,
  execOk,
  pki,
  pkiJson,
  pkiOk,
  read,
  snapshot,
  tempDir,
} from '../../harness/pki.ts';
import { stepsIn } from '../../rollout/support.ts';

const DAY = 86_400_000;
const certificateOf = (dir, name) =>
  new X509Certificate(credentialOf(join(dir, `users/${name}.conf`)).cert);
const endOf = (dir, name) =>
  new Date(certificateOf(dir, name).validTo).toISOString().replace('.000', '');
const run = (dir, line) => pkiOk([...line.split(' '), '--dir', dir]);

async function folderFrom(text) {
  const dir = tempDir({ 'cluster.yaml': text });
  await init({ dir });
  return dir;
}

describe('user add', () => {
  test('leaves every other line of cluster.yaml as it was typed', async () => {
    const text = `name: prod          # aligned
serviceAccount: {keyAlgorithm: ecdsa-p256}
nodes:
  - { name: cp-1, addresses: [10.0.1.10], roles: [control-plane, etcd] }
  - { name: w-1,  addresses: [10.0.1.20] }   # a worker
`;
    const dir = await folderFrom(text);
    await addUser({ dir, name: 'dodo' });
    expect(read(dir, 'cluster.yaml')).toBe(`${text}users:\n  - name: dodo\n`);
  });

  test('says that a name with a comma is one name', async () => {
    const { user, notes } = await addUser({ dir: await clusterWith(), name: 'a', groups: ['b,c'] });
    expect(user.groups).toEqual(['b,c']);
    expect(notes).toEqual(['"b,c" is taken as one name; for several, repeat the flag']);
  });

  test('takes a version in a resource, and refuses a misspelt group', () => {
    const grant = (resource) =>
      grantsFromOptions({ verbs: ['get'], resources: [resource], clusterWide: true })[0].rules;
    expect(grant('deployments.v1.apps/scale')).toEqual([
      { verbs: ['get'], apiGroups: ['apps'], resources: ['deployments/scale'] },
    ]);
    expect(() => grant('deployments.app')).toThrow('Kubernetes has no deployments.app');
  });

  test("forgets a removed user's certificate once its CA is replaced", async () => {
    const dir = await clusterWith({ users: [{ name: 'dodo' }] });
    const stateOfDodo = () => listUsers({ dir }).users.find(({ name }) => name === 'dodo')?.state;
    await removeUser({ dir, name: 'dodo' });
    for (const stage of ['start', 'switch']) await rotateCA(stage, { dir });
    expect(stateOfDodo()).toBe('removed');
    await rotateCA('finish', { dir });
    expect(stateOfDodo()).toBeUndefined();
    expect((await addUser({ dir, name: 'dodo' })).notes).toEqual([]);
  });

  test('writes the kubeconfig and the binding, and records the user', async () => {
    const dir = await clusterWith();
    const before = snapshot(dir, { state: false });
    const output = await run(
      dir,
      'user add dodo --group dev -n apps --clusterrole view --expiry 30d',
    );
    expect(changedFiles(before, snapshot(dir, { state: false }))).toEqual([
      'cluster.yaml',
      'resources/user-dodo.yaml',
      'users/dodo.conf',
    ]);
    expect(parse(read(dir, 'cluster.yaml')).users).toEqual([
      {
        name: 'dodo',
        groups: ['dev'],
        expiry: '30d',
        namespace: 'apps',
        grants: [{ clusterRole: 'view', namespace: 'apps' }],
      },
    ]);
    const { subject, validTo } = certificateOf(dir, 'dodo');
    expect([subject, Math.round((Date.parse(validTo) - Date.now()) / DAY)]).toEqual([
      'O=dev\nCN=dodo',
      30,
    ]);
    expect(statSync(join(dir, 'users/dodo.conf')).mode & 0o777).toBe(0o600);
    expect(objectsIn(dir, 'resources/user-dodo.yaml')).toMatchObject([
      {
        kind: 'RoleBinding',
        roleRef: { kind: 'ClusterRole', name: 'view' },
        subjects: [{ kind: 'User', name: 'dodo' }],
      },
    ]);
    expect(output).toContain('kubectl get namespace apps || kubectl create namespace apps');
    expect((await apply({ dir })).files).toEqual([]);
  });

  test('writes nothing with --dry-run, and can be undone', async () => {
    const dir = await clusterWith();
    const before = snapshot(dir, { state: false });
    expect(await run(dir, 'user add dodo --dry-run')).toContain('users/dodo.conf');
    expect(snapshot(dir, { state: false })).toEqual(before);
    await run(dir, 'user add dodo');
    await run(dir, 'undo');
    expect(snapshot(dir, { state: false })).toEqual(before);
  });

  const COMMENTED = `# ours\n${stringify(BASE)}\nusers:\n  # the first\n  - { name: moa } # extinct\n\n# the end\n`;
  test.each([
    ['comments', COMMENTED],
    ['a byte order mark and CRLF', `\uFEFF${COMMENTED.replaceAll('\n', '\r\n')}`],
    ['JSON', `${JSON.stringify({ ...BASE, users: [{ name: 'moa' }] }, null, 4)}\n`],
  ])('and remove leave a cluster.yaml with %s as it was', async (_, text) => {
    const dir = await folderFrom(text);
    await addUser({ dir, name: 'dodo', groups: ['no'], clusterRoles: ['view'], clusterWide: true });
    expect(parse(read(dir, 'cluster.yaml')).users).toMatchObject([
      { name: 'moa' },
      { groups: ['no'] },
    ]);
    await removeUser({ dir, name: 'dodo' });
    expect(read(dir, 'cluster.yaml')).toBe(text);
  });

  test.each([[undefined], [['old']], ['old']])(
    'lists a new namespace beside %j',
    async (namespaces) => {
      const dir = await clusterWith({ namespaces });
      const added = await addUser({
        dir,
        name: 'a',
        namespaces: ['new'],
        roles: ['r'],
        createNamespace: true,
      });
      const names = objectsIn(dir, 'resources/00-namespaces.yaml').map(
        ({ metadata }) => metadata.name,
      );
      expect([names, stepsIn(added, 'ensure-namespace')]).toEqual([
        namespaces ? ['old', 'new'] : ['new'],
        [],
      ]);
    },
  );

  test('takes system: names with --allow-system, and warns of system:masters', async () => {
    const dir = await clusterWith();
    const { stderr } = await pki([
      'user',
      'add',
      'root',
      '--group',
      'system:masters',
      '--allow-system',
      '--dir',
      dir,
    ]);
    expect(certificateOf(dir, 'root').subject).toContain('O=system:masters');
    expect(stderr).toContain('only a new CA takes that back');
  });

  test('warns that an earlier certificate of the name gains the new grants', async () => {
    const dir = await clusterWith({ users: [{ name: 'dodo' }] });
    await removeUser({ dir, name: 'dodo' });
    expect((await addUser({ dir, name: 'dodo', samePerson: true })).notes).toEqual([
      expect.stringContaining('an earlier certificate'),
    ]);
    expect((await addUser({ dir, name: 'kiwi' })).notes).toEqual([]);
  });

  describe('refuses, and writes nothing', () => {
    let dir;
    beforeAll(async () => {
      dir = await clusterWith({ users: [{ name: 'dodo' }] }, { 'text.csr': 'hello' });
      writeFileSync(join(dir, 'users/by-hand.conf'), 'mine');
    });
    test.each([
      [{ name: 'admin' }, 'INVALID_NAME', 'reserved'],
      [{ name: 'Super-Admin' }, 'INVALID_NAME', 'reserved'],
      [{ name: 'kubernetes-admin', allowSystem: true }, 'INVALID_NAME', 'reserved'],
      [{ name: 'kube-apiserver-kubelet-client' }, 'INVALID_NAME', 'reserved'],
      [{ name: 'system:node:x' }, 'INVALID_NAME', 'system:node:x'],
      [{ groups: ['kubeadm:cluster-admins'] }, 'INVALID_NAME', 'kubeadm:cluster-admins'],
      [{ name: 'DODO' }, 'ALREADY_EXISTS', '"dodo" exists'],
      [{ name: 'by-hand' }, 'FILE_EXISTS', 'users/by-hand.conf'],
      [{ name: '../ca/ca' }, 'INVALID_CONFIG', 'is a path'],
      [{ name: 'a\nb' }, 'INVALID_CONFIG', 'control character'],
      [{ groups: [''] }, 'INVALID_CONFIG', '`groups`: is empty'],
      [{ expiry: 'soon' }, 'INVALID_DURATION', '`expiry`'],
      [{ clusterRoles: ['view'] }, 'USAGE', 'needs `namespaces` or `clusterWide`'],
      [{ roles: ['r'], clusterWide: true }, 'USAGE', 'one namespace alone'],
      [{ clusterRoles: ['view'], clusterWide: true, namespaces: ['a'] }, 'USAGE', 'not both'],
      [{ clusterWide: true }, 'USAGE', 'needs `clusterRoles`'],
      [{ namespaces: ['Dev'] }, 'INVALID_CONFIG', '`namespaces`: "Dev"'],
      [{ verbs: ['get'], clusterWide: true }, 'USAGE', 'both `verbs` and `resources`'],
      [{ verbs: ['read'], resources: ['pods'], clusterWide: true }, 'USAGE', 'unknown verb "read"'],
      [{ verbs: ['get'], resources: ['podz'], clusterWide: true }, 'USAGE', 'no resource "podz"'],
      [{ verbs: ['get'], resources: ['pods/*'], clusterWide: true }, 'USAGE', 'not a resource'],
      [{ verbs: ['get'], resources: ['nodes'], namespaces: ['a'] }, 'USAGE', 'in no namespace'],
      [{ csr: 'text.csr' }, 'INVALID_REQUEST', 'text.csr'],
    ])('%j', async ({ csr, ...options }, code, message) => {
      const before = snapshot(dir);
      await expect(
        addUser({ dir, name: 'new', csr: csr && join(dir, csr), ...options }),
      ).rejects.toMatchObject({
        code,
        message: expect.stringContaining(message),
      });
      expect(snapshot(dir)).toEqual(before);
    });
  });

  test('reads resources as kubectl does, with one rule for each group', () => {
    const resources = ['po', 'Deployment', 'pods/log', 'deploy.apps/scale', 'birds.example.com'];
    expect(grantsFromOptions({ verbs: ['GET'], resources, clusterWide: true })[0].rules).toEqual([
      { verbs: ['get'], resources: ['pods', 'pods/log'] },
      { verbs: ['get'], apiGroups: ['apps'], resources: ['deployments', 'deployments/scale'] },
      { verbs: ['get'], apiGroups: ['example.com'], resources: ['birds'] },
    ]);
  });

  test("--csr: apply and renew certify the user's key again, and never hold a private one", async () => {
    const dir = await clusterWith();
    const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-384' });
    const home = tempDir({ key: privateKey.export({ type: 'pkcs8', format: 'pem' }) });
    await execOk('openssl', ['req', '-new', '-key', 'key', '-subj', '/CN=x', '-out', 'csr'], {
      cwd: home,
    });
    const serials = new Set();
    const check = () => {
      serials.add(certificateOf(dir, 'rhea').serialNumber);
      expect(certificateOf(dir, 'rhea').publicKey.equals(publicKey)).toBe(true);
      expect(read(dir, 'users/rhea.conf')).not.toContain('client-key');
    };
    await addUser({ dir, name: 'rhea', csr: join(home, 'csr') });
    check();
    await reconfigure(dir, {
      users: [
        {
          name: 'rhea',
          groups: ['new'],
          publicKey: publicKey.export({ type: 'spki', format: 'pem' }),
        },
      ],
    });
    check();
    await run(dir, 'renew --all --expiry 2y');
    check();
    expect(serials.size).toBe(3);
    expect((await apply({ dir })).files).toEqual([]);
  });
});

describe('any name', () => {
  const name = fc
    .oneof(
      fc.string({ unit: 'grapheme', maxLength: 120 }),
      fc.string({ unit: fc.constantFrom(...'aA./\\%:- #"~') }),
    )
    .filter((text) => text.trim() !== '' && !/\p{Cc}/u.test(text));

  test('stays inside users/, and comes back from cluster.yaml as given', async () => {
    const dir = await clusterWith();
    const added = [];
    for (const candidate of fc.sample(name, { seed: 5, numRuns: 40 })) {
      const result = await addUser({ dir, name: candidate, groups: [candidate] }).catch(
        (error) => error,
      );
      if (result.user) added.push(candidate);
      else expect(result.message).toMatch(/is a path|exists/);
    }
    expect(added.length).toBeGreaterThan(25);
    expect(parse(read(dir, 'cluster.yaml')).users).toEqual(
      added.map((one) => ({ name: one, groups: [one] })),
    );
    expect(readdirSync(join(dir, 'users'))).toHaveLength(added.length + 3);
    expect(
      listUsers({ dir })
        .users.slice(2)
        .map(({ user }) => user),
    ).toEqual(added.sort());
  });

  test('gets valid binding names that no other holder or role has', () => {
    const check = (names) => {
      const holders = { users: names, groups: names, namespace: 'a' };
      const roles = [
        { role: 'rules' },
        { clusterRole: 'rules' },
        { rules: { verbs: 'get', resources: 'pods' } },
      ];
      const value = { ...BASE, bindings: roles.map((role) => ({ ...holders, ...role })) };
      const bindings = wantedBindings(parseClusterConfig({ value, locate: () => '' }));
      expect(new Set(bindings.map((binding) => binding.name)).size).toBe(names.length * 6);
      for (const binding of bindings) expect(binding.name).toMatch(/^[a-z0-9.:-]{1,110}$/);
    };
    fc.assert(fc.property(fc.uniqueArray(name, { minLength: 1 }), check), { seed: 6, numRuns: 50 });
  });
});

describe('user list and remove', () => {
  const settings = {
    users: [
      {
        name: 'dodo',
        groups: ['dev'],
        expiry: '10d',
        grants: {
          rules: { verbs: ['get', 'list'], apiGroups: 'apps', resources: 'deployments' },
          namespace: 'apps',
        },
      },
      { name: 'kiwi' },
    ],
    bindings: [
      { groups: 'dev', clusterRole: 'view', clusterWide: true },
      { users: ['kiwi', 'dodo'], clusterRole: 'edit', namespace: 'both' },
      { users: 'dodo', role: 'own', namespace: 'alone' },
      { users: 'dodo', serviceAccounts: 'ci/bot', role: 'shared', namespace: 'ci' },
    ],
  };

  test('list shows who holds what until when', async () => {
    const dir = await clusterWith(settings);
    expect((await run(dir, 'user list')).replace(/\d{4}-\d\d-\d\d/g, 'YYYY-MM-DD')).toBe(`\
USER         UNTIL       STATE       GROUPS
admin        YYYY-MM-DD  valid       kubeadm:cluster-admins
  cluster-admin cluster-wide (group kubeadm:cluster-admins)
super-admin  YYYY-MM-DD  valid       system:masters
  cluster-admin cluster-wide (group system:masters)
dodo         YYYY-MM-DD  valid       dev
  get,list deployments.apps in apps
  edit in both
  Role own in alone
  Role shared in ci
  view cluster-wide (group dev)
kiwi         YYYY-MM-DD  valid       -
  edit in both
`);
    const { users } = await pkiJson(['user', 'list', '--dir', dir]);
    expect(users[2].notAfter).toBe(endOf(dir, 'dodo'));
    expect(listUsers({ dir, now: new Date(Date.now() + 11 * DAY) }).users[2].state).toBe('expired');
  });

  test("remove takes the name out of every binding, and leaves others' alone", async () => {
    const dir = await clusterWith(settings);
    const output = await run(dir, 'user remove dodo');
    expect(
      output
        .replace(/:[0-9a-f]{16}/g, '')
        .match(/kubectl delete .*(?= --ignore)/g)
        .sort(),
    ).toEqual([
      'kubectl delete role pki:dodo:rules -n apps',
      'kubectl delete rolebinding pki:dodo:edit -n both',
      'kubectl delete rolebinding pki:dodo:own -n alone',
      'kubectl delete rolebinding pki:dodo:rules -n apps',
      'kubectl delete rolebinding pki:dodo:shared -n ci',
    ]);
    expect(output).toMatch(
      /Until .* UTC, dodo can still sign in.* groups: dev, system:authenticated/,
    );
    expect(output).toContain('view cluster-wide (group dev)');
    expect(parse(read(dir, 'cluster.yaml')).bindings).toEqual([
      settings.bindings[0],
      { users: ['kiwi'], clusterRole: 'edit', namespace: 'both' },
      { serviceAccounts: 'ci/bot', role: 'shared', namespace: 'ci' },
    ]);
    expect(Object.keys(snapshot(dir, { state: false })).join()).not.toContain('dodo');
    expect(listUsers({ dir }).users.at(-1)).toMatchObject({
      name: 'dodo',
      state: 'removed',
      groups: ['dev'],
    });
    expect(listUsers({ dir, now: new Date(Date.now() + 11 * DAY) }).users.at(-1).name).toBe('kiwi');
  });

  test('remove counts the groups and the end of a certificate that was replaced', async () => {
    const dir = await clusterWith({ users: [{ name: 'dodo', groups: ['old'], expiry: '2y' }] });
    const until = endOf(dir, 'dodo');
    await reconfigure(dir, { users: [{ name: 'dodo', groups: ['new'], expiry: '1d' }] });
    expect((await removeUser({ dir, name: 'dodo' })).remaining).toMatchObject({
      groups: ['old', 'new'],
      until,
    });
  });

  test('remove says where an ABAC policy still gives access', async () => {
    const authorization = { abac: { group: 'dev', resource: 'nodes' } };
    const dir = await clusterWith({ users: settings.users, authorization });
    expect((await removeUser({ dir, name: 'kiwi' })).notes).toEqual([]);
    expect((await removeUser({ dir, name: 'dodo' })).notes).toEqual([
      expect.stringContaining('abac'),
    ]);
  });

  test('remove refuses a built-in or unknown user', async () => {
    const dir = await clusterWith(settings);
    await expect(removeUser({ dir, name: 'admin' })).rejects.toMatchObject({
      code: 'INVALID_NAME',
    });
    await expect(removeUser({ dir, name: 'dido' })).rejects.toMatchObject({
      code: 'NOT_FOUND',
      hint: 'did you mean "dodo"?',
    });
  });

  test('a binding that only moves to another file, or a role that narrows, is not deleted', async () => {
    const grant = (verbs) => ({ rules: { verbs, resources: 'pods' }, clusterWide: true });
    const dir = await clusterWith({ bindings: [{ users: 'dodo', ...grant('*') }] });
    const result = await reconfigure(dir, {
      users: [{ name: 'dodo', grants: grant('get') }],
    });
    expect(stepsIn(result, 'delete-object')).toEqual([]);
    expect(objectsIn(dir, 'resources/user-dodo.yaml')[0].rules[0].verbs).toEqual(['get']);
  });
});
