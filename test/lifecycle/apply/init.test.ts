import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { flags } from '../../../src/operations/flags.ts';
import { certificateAt, CONTROL_PLANE, filesIn, newCluster } from '../../harness/cluster.ts';
import { execOk, pki, pkiOk, read, snapshot, tempDir } from '../../harness/pki.ts';

const pairs = (...stems) => stems.flatMap((stem) => [`pki/${stem}.crt`, `pki/${stem}.key`]);
const KUBELET = ['kube-proxy.conf', 'pki/ca.crt', ...pairs('kubelet')];
const sansOf = (dir, path) => certificateAt(dir, path).sans.map(({ value }) => value);

describe('pki init', () => {
  it('gives each node what it needs and no other secret', async () => {
    const dir = await newCluster({
      nodes: [
        { name: 'cp-1', addresses: ['10.0.0.1'], roles: ['control-plane'] },
        { name: 'db', addresses: ['fd00::2'], roles: ['etcd'] },
        { name: 'Worker-1', addresses: ['10.0.0.3', 'fd00::3'] },
        { name: 'worker-2', join: 'token' },
      ],
    });
    const on = (node) => filesIn(join(dir, 'nodes', node));
    expect(on('worker-1')).toEqual([...KUBELET, 'kubelet.conf'].sort());
    expect(on('worker-2')).toEqual([...KUBELET, 'bootstrap-kubelet.conf'].sort());
    expect(on('db')).toEqual(
      ['pki/etcd/ca.crt', ...pairs('etcd/server', 'etcd/peer', 'etcd/healthcheck-client')].sort(),
    );
    expect(on('cp-1')).toEqual(
      [
        ...KUBELET,
        ...pairs(
          'apiserver',
          'apiserver-kubelet-client',
          'apiserver-etcd-client',
          'front-proxy-client',
          'controller-manager',
          'scheduler',
        ),
        ...['sa.key', 'sa.pub', 'front-proxy-ca.crt', 'etcd/ca.crt', 'ca-signer.crt', 'ca.key'].map(
          (name) => `pki/${name}`,
        ),
        ...'kubelet.conf controller-manager.conf scheduler.conf token.csv authentication.yaml'.split(
          ' ',
        ),
      ].sort(),
    );
    expect(sansOf(dir, 'nodes/worker-1/pki/kubelet.crt')).toEqual([
      'worker-1',
      '10.0.0.3',
      'fd00::3',
    ]);
    expect(read(dir, 'nodes/worker-1/kube-proxy.conf')).toBe(
      read(dir, 'nodes/cp-1/kube-proxy.conf'),
    );
    expect(flags({ dir, component: 'kube-apiserver' })).toEqual(
      expect.arrayContaining([
        '--etcd-servers=https://[fd00::2]:2379',
        '--token-auth-file=/etc/kubernetes/token.csv',
      ]),
    );
  });

  it('keeps secrets private and out of git', async () => {
    const cwd = tempDir();
    await pkiOk(['init'], { cwd });
    const dir = join(cwd, 'cluster');
    expect(fs.statSync(dir).mode & 0o777).toBe(0o700);
    for (const [name, state] of Object.entries(snapshot(dir, { state: false }))) {
      expect(`${name} ${state.slice(0, 3)}`).toBe(
        `${name} ${/\.(key|conf|csv)$/.test(name) ? 600 : 644}`,
      );
    }
    await execOk('git', ['init', '-q'], { cwd });
    const visible = await execOk('git', ['ls-files', '--others', '--exclude-standard'], { cwd });
    expect(
      visible
        .trim()
        .split('\n')
        .filter((name) => !name.startsWith('cluster/resources/')),
    ).toEqual(['cluster/.gitignore', 'cluster/cluster.yaml']);
    expect(flags({ dir, component: 'kube-apiserver' }).join()).not.toContain('token-auth-file');
  });

  it('names the service address of both families, the endpoint and the extra names', async () => {
    const dir = await newCluster({
      endpoint: 'https://[2001:db8::7]:8443',
      serviceCIDR: ['10.100.5.9/16', 'fd00:10:96::/112'],
      dnsDomain: 'Corp.Local',
      extraSANs: ['*.api.example.'],
    });
    expect(sansOf(dir, 'nodes/cp-1/pki/apiserver.crt')).toEqual(
      expect.arrayContaining([
        '10.100.0.1',
        'fd00:10:96::1',
        '2001:db8::7',
        '*.api.example',
        'kubernetes.default.svc.corp.local',
      ]),
    );
    expect(parse(read(dir, 'users/admin.conf')).clusters[0].cluster.server).toBe(
      'https://[2001:db8::7]:8443',
    );
  });

  it.each([
    ['none', []],
    ['all', ['pki/ca.key', 'pki/etcd/ca.key', 'pki/front-proxy-ca.key']],
  ])('with nodeCAKeys: %s', async (nodeCAKeys, keys) => {
    const dir = await newCluster({ nodeCAKeys });
    expect(filesIn(join(dir, 'nodes/cp-1')).filter((name) => name.endsWith('ca.key'))).toEqual(
      keys,
    );
    expect(
      flags({ dir, component: 'kube-controller-manager' }).join().includes('cluster-signing'),
    ).toBe(keys.length > 0);
  });

  it.each(['ecdsa-p384', 'rsa-2048'])('makes %s keys', async (keyAlgorithm) => {
    const dir = await newCluster({ keyAlgorithm });
    expect(
      ['ca/ca.crt', 'users/admin.conf'].map((path) => certificateAt(dir, path).keyAlgorithm),
    ).toEqual([keyAlgorithm, keyAlgorithm]);
  });

  it("shares no kubeconfig entry's name between two unnamed clusters", async () => {
    const namesIn = (dir) =>
      ['clusters', 'users', 'contexts'].map(
        (list) => parse(read(dir, 'users/admin.conf'))[list][0].name,
      );
    const [first, second] = [namesIn(await newCluster()), namesIn(await newCluster())];
    expect(first.filter((name) => second.includes(name))).toEqual([]);
  });

  it("follows the folder's own profiles, in the bindings too", async () => {
    const files = {
      'profiles/admin.json': '\uFEFF{"cn": "root", "Names": [{"o": "ops-${cluster}"}]}\r\n',
    };
    const dir = await newCluster({ name: 'a"b' }, { files });
    expect(
      certificateAt(dir, 'users/admin.conf').subject.attributes.map(({ value }) => value),
    ).toEqual(['ops-a"b', 'root']);
    expect(parse(read(dir, 'resources/admins.yaml')).subjects[0].name).toBe('ops-a"b');
  });

  it('stops after cluster.yaml when asked, goes on from it, and then refuses', async () => {
    const cwd = tempDir();
    const settings = [
      '--name',
      'prod',
      '--control-plane',
      'a=10.0.0.1',
      '--etcd',
      'b=10.0.0.2',
      '--worker',
      'c=10.0.0.3,fd00::3',
    ];
    await pkiOk(['init', ...settings, '--config-only'], { cwd });
    expect(Object.keys(snapshot(cwd, { state: false }))).toEqual([
      'cluster/.gitignore',
      'cluster/cluster.yaml',
    ]);
    expect((await pki(['init', '--name', 'other'], { cwd })).stderr).toContain(
      'cluster.yaml: exists',
    );
    await pkiOk(['init'], { cwd });
    expect(fs.readdirSync(join(cwd, 'cluster/nodes'))).toEqual(['a', 'b', 'c']);

    const before = snapshot(cwd);
    expect(await pki(['init'], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('already holds credentials'),
    });
    expect(snapshot(cwd)).toEqual(before);
  });

  it('writes nothing in a dry run', async () => {
    const cwd = tempDir();
    expect(await pkiOk(['init', '--dry-run'], { cwd })).toContain('ca/ca.key');
    expect(fs.readdirSync(cwd)).toEqual([]);
  });

  const NODE = `nodes:\n  - ${JSON.stringify(CONTROL_PLANE)}\n`;
  it.each([
    [`${NODE}extraSans: [a]`, /cluster.yaml:3: extraSans: unknown key\n.*did you mean "extraSANs"/],
    ['nods: []', /cluster.yaml:1: nods: unknown key\n.*did you mean "nodes"/],
    [`${NODE}serviceCIDR: 10.96.0.0/33`, /cluster.yaml:3: serviceCIDR.*not a CIDR range/],
    [`${NODE}  - name: CP-1`, /cluster.yaml:3: nodes\[1\].name: the node "cp-1" is listed twice/],
    [`${NODE}  - name: ../x`, /cluster.yaml:3: nodes\[1\].name: "..\/x" is not a valid name/],
    [
      `${NODE}  - name: w\n    roles: [wroker]`,
      /cluster.yaml:4: .*"wroker"\n.*did you mean "worker"/,
    ],
    [`${NODE}users:\n  - name: ../x`, /cluster.yaml:4: users\[0\].name: .* is a path/],
    [`${NODE}users:\n  - name: Admin`, /cluster.yaml:4: users\[0\].name: .*built-in/],
    [`${NODE}users:\n  - name: 007`, /cluster.yaml:4: .*must be text.*\n.*quotes/],
    [`${NODE}expiry: 1 year`, /cluster.yaml:3: expiry: .*not a duration/],
    [`${NODE}name: a\nname: b`, /cluster.yaml:4: the key "name" is repeated/],
    [
      `${NODE}  - {name: b, addresses: [10.0.0.2], roles: [control-plane]}`,
      /cluster.yaml:1: endpoint: is required/,
    ],
    [`${NODE}name: [`, /cluster.yaml:3: not YAML or JSON/],
    [`name: ${'['.repeat(100_000)}`, /cluster.yaml:1: nested over 100 deep/],
    ['', /cluster.yaml:\d: must be a mapping, but is empty/],
  ])('refuses bad input %#, and writes nothing', async (text, message) => {
    const cwd = tempDir({ 'cluster.yaml': text });
    const { code, stdout, stderr } = await pki(['init'], { cwd });
    expect(stderr).toMatch(message);
    expect([code, stdout, stderr.match(/error:/g).length]).toEqual([2, '', 1]);
    expect(fs.readdirSync(cwd)).toEqual(['cluster.yaml']);
  });
});

describe('pki init, in what it advises and refuses', () => {
  it('names a control plane in the next steps, though a worker comes first', async () => {
    const cwd = tempDir({ 'cluster.yaml': stringify({ nodes: [{ name: 'a' }, CONTROL_PLANE] }) });
    expect(await pkiOk(['init'], { cwd })).toContain('kube-apiserver --node cp-1');
  });

  it('refuses --token-key without --from, rather than make a new key', async () => {
    const cwd = tempDir();
    expect((await pki(['init', '--token-key', 'sa.key'], { cwd })).stderr).toContain(
      'without --from',
    );
    expect(fs.readdirSync(cwd)).toEqual([]);
  });

  it.each(['Admin.json', 'admin.yaml', 'super_admin.json'])(
    'does not pass over profiles/%s',
    async (name) => {
      const files = { [`profiles/${name}`]: '{"CN": "boss"}' };
      await expect(newCluster({}, { files })).rejects.toThrow(`${name}: would not be read`);
    },
  );
});

describe('pki export node', () => {
  it('keeps secrets private though the folder has lost its modes', async () => {
    const [dir, unpacked] = [await newCluster({ encryption: true }), tempDir()];
    const node = join(dir, 'nodes/cp-1');
    const before = snapshot(node);
    for (const file of filesIn(node)) fs.chmodSync(join(node, file), 0o644);
    await pkiOk(['export', 'node', 'cp-1'], { cwd: dir });
    await execOk('tar', ['-xpf', join(dir, 'cp-1.tar.gz'), '-C', unpacked]);
    expect(snapshot(unpacked)).toEqual(before);
  });

  it.each(['node.tar.gz', 'node.tar'])(
    "unpacks from %s to the node's files and modes",
    async (out) => {
      const [dir, cwd] = [await newCluster(), tempDir()];
      fs.writeFileSync(join(dir, 'nodes/cp-1/notes.txt'), 'not part of the bundle');
      await pkiOk(['export', 'node', 'cp-1', '--dir', dir, '--out', out], { cwd });
      const unpacked = tempDir();
      await execOk('tar', ['-xpf', out, '-C', unpacked], { cwd });
      const { 'notes.txt': _, ...bundle } = snapshot(join(dir, 'nodes/cp-1'));
      expect(snapshot(unpacked)).toEqual(bundle);
      expect(snapshot(cwd)[out]).toMatch(/^600/);
      expect((await pki(['export', 'node', 'cp1', '--dir', dir])).stderr).toContain(
        'did you mean "cp-1"',
      );
    },
  );
});
