import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { apply } from '../../../src/operations/apply.ts';
import { flags } from '../../../src/operations/flags.ts';
import { readRecord } from '../../../src/store/record.ts';
import { certificateAt, CONTROL_PLANE, editCluster, newCluster } from '../../harness/cluster.ts';
import { changedFiles, execOk, pki, pkiOk, read, snapshot } from '../../harness/pki.ts';
import { stepsIn } from '../../rollout/support.ts';

const WORKER = { name: 'w-1', addresses: ['10.0.0.2'] };
const twoNodes = (settings) => newCluster({ nodes: [CONTROL_PLANE, WORKER], ...settings });

/** Applies an edit, and checks that a second run then changes no byte. */
async function change(dir, edit) {
  editCluster(dir, edit);
  const before = snapshot(dir, { state: false });
  const result = await apply({ dir });
  const changed = changedFiles(before, snapshot(dir, { state: false }));
  expect(result.files.map(({ path }) => path)).toEqual(changed);
  const settled = snapshot(dir);
  expect(await apply({ dir })).toMatchObject({ files: [], issued: [], rollout: [] });
  expect(snapshot(dir)).toEqual(settled);
  const restarts = stepsIn(result, 'restart').map(({ node, component }) => `${node} ${component}`);
  return { ...result, changed, needed: restarts };
}

describe('pki apply', () => {
  it('changes no file after .pki is lost, and names the nodes that it cannot account for', async () => {
    const dir = await twoNodes();
    fs.rmSync(join(dir, '.pki'), { recursive: true });
    editCluster(dir, ({ nodes }) => nodes.pop());
    expect(await apply({ dir })).toMatchObject({
      files: [],
      notes: [expect.stringContaining('nodes/w-1')],
    });
  });

  it('changes nothing after init, even without its notes of the last run', async () => {
    const dir = await twoNodes({ name: 'prod' });
    expect((await change(dir, () => {})).changed).toEqual([]);
    fs.rmSync(join(dir, '.pki'), { recursive: true });
    expect(await change(dir, () => {})).toMatchObject({ changed: [], rollout: [] });
  });

  it('adds a node, and touches no other', async () => {
    const result = await change(await twoNodes(), ({ nodes }) => nodes.push({ name: 'w-2' }));
    expect(result.changed.filter((path) => !path.startsWith('nodes/w-2/'))).toEqual([]);
    expect(result.issued).toHaveLength(2);
    expect(stepsIn(result)).toMatchObject([
      { node: 'w-2', action: 'install' },
      { node: 'w-2', action: 'set-up' },
    ]);
  });

  it("adds a SAN on the API server's own key", async () => {
    const result = await change(await twoNodes(), (config) => (config.extraSANs = ['api.example']));
    expect(result.files).toEqual([
      { path: 'nodes/cp-1/pki/apiserver.crt', action: 'updated', reason: 'adds api.example' },
    ]);
    expect(stepsIn(result, 'restart', 'reload')).toMatchObject([
      { node: 'cp-1', component: 'kube-apiserver', action: 'reload' },
    ]);
  });

  it('follows a changed address', async () => {
    const result = await change(
      await twoNodes(),
      ({ nodes }) => (nodes[1].addresses = ['10.0.0.9']),
    );
    expect(result.files).toMatchObject([
      { path: 'nodes/w-1/pki/kubelet.crt', reason: 'adds 10.0.0.9; drops 10.0.0.2' },
    ]);
    expect(result.needed).toEqual(['w-1 kubelet']);
    expect(result.notes).toEqual([]);
  });

  it('says that etcd must be told of a member that moves, but not of an added address', async () => {
    const dir = await twoNodes();
    const manual = async (edit) => stepsIn(await change(dir, edit), 'manual');
    expect(await manual(({ nodes }) => nodes[0].addresses.push('10.0.0.8'))).toEqual([]);
    expect(await manual(({ nodes }) => (nodes[0].addresses[1] = '10.0.0.9'))).toMatchObject([
      {
        code: 'move-etcd-member',
        text: expect.stringMatching(/etcd on cp-1 .*etcdctl member update/),
      },
    ]);
  });

  it('repoints kubeconfigs at a new endpoint, keeping certificates and edits', async () => {
    const dir = await twoNodes();
    fs.appendFileSync(join(dir, 'users/admin.conf'), '# mine\npreferences: {}\n');
    const { sha256 } = certificateAt(dir, 'users/admin.conf');
    const result = await change(dir, (config) => (config.endpoint = 'lb.example:443'));
    expect(result.issued.map(({ path }) => path)).toEqual(['nodes/cp-1/pki/apiserver.crt']);
    expect(read(dir, 'users/admin.conf')).toMatch(/https:\/\/lb.example:443[^]*# mine/);
    expect(certificateAt(dir, 'users/admin.conf').sha256).toBe(sha256);
    expect(result.needed).toEqual(
      expect.arrayContaining(['cp-1 kube-scheduler', 'w-1 kubelet', 'w-1 kube-proxy']),
    );
  });

  it('leaves a kubeconfig whose entries were renamed', async () => {
    const dir = await twoNodes({ name: 'prod' });
    const path = join(dir, 'users/admin.conf');
    fs.writeFileSync(path, read(path).replaceAll('admin@prod', 'me').replaceAll('\n', '\r\n'));
    expect((await change(dir, () => {})).changed).toEqual([]);
    await change(dir, (config) => (config.endpoint = 'lb.example'));
    expect(read(path)).toMatch(/lb.example:6443\r\n[^]*name: me\r\n/);
  });

  it('says when flags change though no file of the node does', async () => {
    const result = await change(await twoNodes(), ({ nodes }) => (nodes[1].join = 'token'));
    expect(result.needed).toEqual(['cp-1 kube-apiserver', 'w-1 kubelet']);
    expect(stepsIn(result, 'update-flags')).toMatchObject([
      { node: 'cp-1', components: ['kube-apiserver'] },
      { node: 'w-1', components: ['kubelet'] },
    ]);
  });

  it('follows a new key algorithm and lifetime, but leaves the CAs', async () => {
    const dir = await twoNodes();
    const result = await change(dir, (config) =>
      Object.assign(config, { keyAlgorithm: 'ecdsa-p384', expiry: '30d' }),
    );
    const { keyAlgorithm, notAfter } = certificateAt(dir, 'nodes/w-1/kubelet.conf');
    expect([keyAlgorithm, Math.round((notAfter - Date.now()) / 86400e3)]).toEqual([
      'ecdsa-p384',
      30,
    ]);
    expect(result.changed.filter((path) => path.startsWith('ca/'))).toEqual([]);
    expect(result.notes.join()).toContain('pki rotate ca');
  });

  it('says until when a removed node or user still gets in, and spares files that are not its own', async () => {
    const dir = await twoNodes({ users: [{ name: 'dodo', groups: ['dev'] }] });
    const [user, kubelet, proxy] = [
      'users/dodo.conf',
      'nodes/w-1/kubelet.conf',
      'nodes/w-1/kube-proxy.conf',
    ].map((path) => certificateAt(dir, path));
    fs.copyFileSync(join(dir, 'users/admin.conf'), join(dir, 'users/mine.conf'));
    editCluster(dir, (config) => Object.assign(config, { users: [], nodes: [CONTROL_PLANE] }));
    const output = await pkiOk(['apply', '--dir', dir]);
    expect(output).toMatch(
      new RegExp(`users/dodo.conf +works until ${user.notAfter.toISOString().slice(0, 10)}`),
    );
    expect(output).toMatch(/nodes\/w-1\/kubelet.conf +works until/);
    expect(
      ['nodes/w-1', 'users/dodo.conf', 'users/mine.conf'].map((path) =>
        fs.existsSync(join(dir, path)),
      ),
    ).toEqual([false, false, true]);
    const record = readRecord(join(dir, '.pki'));
    expect([user, kubelet, proxy].map(({ sha256 }) => record.get(sha256).state)).toEqual([
      'removed',
      'removed',
      'current',
    ]);
  });

  it('says that a dropped group lives on in the old certificate', async () => {
    const dir = await twoNodes({ users: [{ name: 'dodo', groups: ['dev', 'ops'] }] });
    const result = await change(dir, ({ users }) => users[0].groups.pop());
    expect([result.retired, result.issued]).toMatchObject([
      [{ groups: ['dev', 'ops'] }],
      [{ groups: ['dev'] }],
    ]);
  });

  it.each([
    ['nodes/w-1/pki/kubelet.key', (path) => fs.rmSync(path), 1],
    ['nodes/w-1/pki/kubelet.crt', (path) => fs.truncateSync(path, 100), 1],
    ['nodes/w-1/kubelet.conf', (path) => fs.writeFileSync(path, '{'), 1],
    ['nodes/cp-1/kube-proxy.conf', (path) => fs.rmSync(path), 0],
    ['nodes/cp-1/pki/sa.key', (path) => fs.rmSync(path), 0],
  ])('repairs %s', async (path, damage, issued) => {
    const dir = await twoNodes();
    damage(join(dir, path));
    const result = await change(dir, () => {});
    expect([result.changed.includes(path), result.issued.length]).toEqual([true, issued]);
  });

  it.each(['ca.key', 'ca.crt', 'etcd/ca.key', 'front-proxy-ca.crt', 'sa.key', 'sa.pub'])(
    'never makes ca/%s anew',
    async (name) => {
      const dir = await twoNodes();
      fs.rmSync(join(dir, 'ca', name));
      const before = snapshot(dir);
      expect(await pki(['apply', '--dir', dir])).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(`ca/${name}: .*\n.*restore it`),
      });
      expect(snapshot(dir)).toEqual(before);
    },
  );

  it.each(['ca.key', 'sa.key'])('refuses the wrong key in ca/%s', async (name) => {
    const dir = await twoNodes();
    fs.copyFileSync(join(dir, 'ca/etcd/ca.key'), join(dir, 'ca', name));
    await expect(apply({ dir })).rejects.toMatchObject({ code: 'KEY_MISMATCH' });
  });

  it("replaces another node's file with a new key, and leaves that node's certificate current", async () => {
    const dir = await twoNodes();
    fs.copyFileSync(join(dir, 'nodes/cp-1/kubelet.conf'), join(dir, 'nodes/w-1/kubelet.conf'));
    expect((await change(dir, () => {})).retired).toEqual([]);
    const [own, repaired] = ['cp-1', 'w-1'].map((node) =>
      certificateAt(dir, `nodes/${node}/kubelet.conf`),
    );
    expect(readRecord(join(dir, '.pki')).get(own.sha256).state).toBe('current');
    expect(repaired.publicKey).not.toEqual(own.publicKey);
  });

  it('spreads a hand edit of token.csv, and refuses two that differ', async () => {
    const dir = await newCluster({
      endpoint: 'lb.example',
      nodes: [CONTROL_PLANE, { ...CONTROL_PLANE, name: 'cp-2' }],
    });
    const add = (node, row) => fs.appendFileSync(join(dir, 'nodes', node, 'token.csv'), row);
    add('cp-2', 'secret,robot,1\n');
    expect((await change(dir, () => {})).needed).toEqual([
      'cp-1 kube-apiserver',
      'cp-2 kube-apiserver',
    ]);
    expect(read(dir, 'nodes/cp-1/token.csv')).toContain('robot');
    expect(flags({ dir, node: 'cp-1', component: 'kube-apiserver' }).join()).toContain(
      'token-auth-file',
    );
    add('cp-1', 'a,b,2\n');
    add('cp-2', 'c,d,3\n');
    await expect(apply({ dir })).rejects.toMatchObject({ code: 'AMBIGUOUS' });
  });

  it('warns that nothing signs for a token node', async () => {
    const { notes } = await change(
      await twoNodes({ nodeCAKeys: 'none' }),
      ({ nodes }) => (nodes[1].join = 'token'),
    );
    expect(notes).toEqual([expect.stringContaining('needs a signer of your own')]);
  });

  it.runIf(process.getuid() === 0)(
    "leaves a user's folder all theirs when root runs it",
    async () => {
      const dir = await twoNodes();
      await execOk('chown', ['-R', '1234:1234', dir]);
      await change(dir, ({ nodes }) => nodes.push({ name: 'w-2' }));
      expect(await execOk('find', [dir, '!', '-uid', '1234'])).toBe('');
    },
  );

  it('warns of expired certificates', async () => {
    const dir = await twoNodes();
    const { notes } = await apply({ dir, now: new Date(Date.now() + 400 * 86400e3) });
    expect(notes).toEqual([`18 certificates have expired: run pki renew --dir ${dir}`]);
  });

  it('reaches the same files and identities as init, from any earlier description', async () => {
    const node = (name) =>
      fc.record({
        name: fc.constant(name),
        addresses: fc.uniqueArray(fc.constantFrom('10.0.0.5', 'fd00::5', 'n.example'), {
          minLength: 1,
        }),
        roles: fc.constantFrom(['worker'], ['control-plane'], ['control-plane', 'etcd']),
        join: fc.constantFrom('token', 'certificate'),
      });
    const description = fc.record({
      endpoint: fc.constantFrom('a.example', 'b.example'),
      name: fc.constantFrom('a', 'b'),
      nodeCAKeys: fc.constantFrom('signer', 'all', 'none'),
      nodes: fc
        .tuple(node('x'), node('y'), fc.nat(2))
        .map(([x, y, count]) => [CONTROL_PLANE, ...[x, y].slice(count)]),
      users: fc.subarray([{ name: 'u', groups: ['g'] }, { name: 'v' }]),
    });
    const identities = (dir) =>
      Object.entries(snapshot(dir, { state: false })).map(([path, state]) => {
        const { subject, sans = [] } = /(?<!bootstrap-kubelet)\.(conf|crt)$/.test(path)
          ? certificateAt(dir, path)
          : {};
        return [
          path,
          state.slice(0, 3),
          subject?.attributes,
          sans.map(({ value }) => value).sort(),
        ];
      });
    await fc.assert(
      fc.asyncProperty(description, description, async (before, after) => {
        const dir = await newCluster(before);
        await change(dir, (config) => Object.assign(config, after));
        // Only the revocation list remembers a node that has lost its access to etcd.
        const kept = (name) => after.nodes.find((one) => one.name === name)?.roles ?? [];
        const hasLostAccess = before.nodes.some(({ name, roles }) =>
          roles.some((role) => role !== 'worker' && !kept(name).includes(role)),
        );
        const isList = ([path]) => path.endsWith('/etcd/ca.crl') || path === 'ca/revoked.jsonl';
        expect(identities(dir).some(isList)).toBe(hasLostAccess);
        expect(identities(dir).filter((file) => !isList(file))).toEqual(
          identities(await newCluster(after)),
        );
      }),
      { seed: 2, numRuns: 12 },
    );
  });
});
