import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { apply } from '../../../src/operations/apply.ts';
import { init } from '../../../src/operations/init.ts';
import {
  certificateAt,
  CONTROL_PLANE,
  editCluster,
  filesIn,
  newCluster,
} from '../../harness/cluster.ts';
import { startCluster, startControlPlane } from '../../harness/control-plane.ts';
import { pki, pkiOk, read, snapshot, tempDir } from '../../harness/pki.ts';
import { describeWith, KUBERNETES } from '../../harness/programs.ts';
import { cfsslTree, kubeadmTree } from '../../harness/trees.ts';

const leavesIn = (dir) =>
  filesIn(dir).filter((path) => /(?<!bootstrap-kubelet)\.(crt|conf)$/.test(path));

function expectSameCertificates(tree, node) {
  for (const path of leavesIn(tree)) {
    const own = path.endsWith('admin.conf') ? join('../../users', path) : path;
    expect([path, certificateAt(node, own).sha256]).toEqual([
      path,
      certificateAt(tree, path).sha256,
    ]);
  }
}

/** With no memory of the last run, so that every credential is judged afresh. */
async function expectSettled(dir) {
  const applied = JSON.parse(read(dir, '.pki/applied.json'));
  fs.writeFileSync(join(dir, '.pki/applied.json'), JSON.stringify({ ...applied, checked: {} }));
  expect((await apply({ dir })).files).toEqual([]);
}

/** Boots the tree, then the folder on the same data: tokens and clients from before must work. */
async function expectSeamless(tree, dir) {
  const before = await startControlPlane(tree);
  await before.kubectlOk(tree.admin, ['create', 'serviceaccount', 'robot']);
  const token = (await before.kubectlOk(tree.admin, ['create', 'token', 'robot'])).trim();
  const admin = await before.whoami(tree.admin);
  await before.stop();
  const after = await startCluster({ clusterDir: dir, dataDir: before.dataDir });
  expect((await after.identify({ token })).username).toBe('system:serviceaccount:default:robot');
  expect(await after.whoami(tree.admin)).toEqual(admin);
  await after.stop();
}

describeWith([...KUBERNETES, 'cfssl', 'cfssljson'], 'pki init --from', () => {
  const cluster = {
    networking: { serviceSubnet: '10.200.0.0/16', dnsDomain: 'corp.local' },
    apiServer: {
      certSANs: ['localhost', 'api.example'],
      extraArgs: [{ name: 'service-account-issuer', value: 'https://issuer.example' }],
    },
  };

  it('adopts a kubeadm node whole', async () => {
    const [tree, dir] = [await kubeadmTree({ cluster }), tempDir()];
    const before = snapshot(tree.root);
    expect(await pkiOk(['init', '--from', tree.dir, '--dir', dir])).toContain(
      'nothing needs installing',
    );
    expect(snapshot(tree.root)).toEqual(before);
    expectSameCertificates(tree.dir, join(dir, 'nodes/cp-1'));
    expect(parse(read(dir, 'cluster.yaml'))).toMatchObject({
      nodes: [{ name: 'cp-1', addresses: ['192.0.2.10'], roles: ['control-plane', 'etcd'] }],
      serviceCIDR: ['10.200.0.0/16'],
      dnsDomain: 'corp.local',
      extraSANs: ['api.example', 'localhost'],
      serviceAccount: { issuer: 'https://issuer.example' },
    });
    await expectSettled(dir);
    await expectSeamless(tree, dir);

    editCluster(dir, (config) => config.extraSANs.push('more.example'));
    expect((await apply({ dir })).files).toMatchObject([{ reason: 'adds more.example' }]);
  });

  it('adopts several control planes, each with its own names', async () => {
    const first = await kubeadmTree({ sans: ['one.example'] });
    const second = await kubeadmTree({ name: 'cp-2', address: '192.0.2.11', shareWith: first });
    fs.rmSync(join(second.dir, 'admin.conf'));
    fs.rmSync(join(second.dir, 'super-admin.conf'));
    const dir = tempDir();
    await init({ dir, from: [first.dir, second.dir] });
    expectSameCertificates(first.dir, join(dir, 'nodes/cp-1'));
    expectSameCertificates(second.dir, join(dir, 'nodes/cp-2'));
    await expectSettled(dir);
  });

  it("gives a later control plane its own address, whatever etcd's extra names", async () => {
    const etcd = { local: { peerCertSANs: ['10.9.9.9'] } };
    const [tree, dir] = [await kubeadmTree({ cluster: { etcd } }), tempDir()];
    fs.rmSync(join(tree.dir, 'manifests'), { recursive: true });
    await init({ dir, from: [tree.dir] });
    editCluster(dir, ({ nodes }) =>
      nodes.push({ ...CONTROL_PLANE, name: 'cp-2', addresses: ['192.0.2.11'] }),
    );
    await apply({ dir });
    for (const name of ['apiserver', 'etcd/server', 'etcd/peer']) {
      const names = certificateAt(dir, `nodes/cp-2/pki/${name}.crt`).sans.map(({ value }) => value);
      expect(names.filter((value) => value.startsWith('192.'))).toEqual(['192.0.2.11']);
    }
  });

  it('follows a kubeadm configuration to its tree, or starts anew without one', async () => {
    const [tree, adopted, fresh] = [
      await kubeadmTree({ cluster, validity: '720h' }),
      tempDir(),
      tempDir(),
    ];
    await init({ dir: adopted, from: [tree.config] });
    expectSameCertificates(tree.dir, join(adopted, 'nodes/cp-1'));
    fs.rmSync(tree.dir, { recursive: true });
    expect((await init({ dir: fresh, from: [tree.config] })).notes[0]).toContain('the CAs are new');
    expect(parse(read(fresh, 'cluster.yaml'))).toMatchObject({
      expiry: '720h',
      keyAlgorithm: 'ecdsa-p256',
    });
    expect(
      certificateAt(fresh, 'nodes/cp-1/pki/apiserver.crt').sans.map(({ value }) => value),
    ).toEqual(
      expect.arrayContaining([
        '10.200.0.1',
        'api.example',
        '192.0.2.10',
        'kubernetes.default.svc.corp.local',
      ]),
    );
  });

  it('adopts a flat cfssl folder with its one CA, but never guesses the token key', async () => {
    const [tree, dir] = [await cfsslTree(), tempDir()];
    const adopt = (...more) => pki(['init', '--from', tree.dir, '--dir', dir, ...more]);
    expect(await adopt()).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--token-key'),
    });
    expect(fs.readdirSync(dir)).toEqual([]);
    expect((await adopt('--token-key', join(tree.dir, 'ca-key.pem'))).code).toBe(0);
    const pairs = {
      'ca/ca.crt': 'ca',
      'ca/etcd/ca.crt': 'ca',
      'nodes/cp-1/pki/apiserver.crt': 'kubernetes',
      'users/super-admin.conf': 'admin',
      'nodes/cp-1/kube-proxy.conf': 'kube-proxy',
    };
    for (const [path, name] of Object.entries(pairs))
      expect(certificateAt(dir, path).sha256).toBe(certificateAt(tree.dir, `${name}.pem`).sha256);
    expect(read(dir, 'nodes/cp-1/token.csv')).toBe(read(tree.dir, 'token.csv'));
    await expectSettled(dir);
    await expectSeamless(tree, dir);
  });

  it('does not take a missing CA key for an external CA, unless cluster.yaml says so', async () => {
    const [tree, dir] = [await kubeadmTree(), tempDir()];
    fs.rmSync(join(tree.pki, 'ca.key'));
    await expect(init({ dir, from: [tree.dir] })).rejects.toMatchObject({ code: 'KEY_MISSING' });
    await init({ dir, from: [tree.dir], configOnly: true });
    editCluster(dir, (config) => (config.externalCA = true));
    expect((await init({ dir, from: [tree.dir] })).requests).toContain(
      'requests/cluster/kube-proxy.csr',
    );
    expectSameCertificates(tree.dir, join(dir, 'nodes/cp-1'));
  });

  it('rebuilds a lost cluster folder from its nodes, workers and encryption key too', async () => {
    const lost = await newCluster({
      nodeCAKeys: 'all',
      encryption: true,
      nodes: [CONTROL_PLANE, { name: 'w-1', addresses: ['10.0.0.2'] }],
    });
    const [copies, dir] = [tempDir(), tempDir()];
    fs.cpSync(join(lost, 'nodes'), copies, { recursive: true });
    await init({ dir, from: ['cp-1', 'w-1'].map((node) => join(copies, node)) });
    for (const node of ['cp-1', 'w-1'])
      expectSameCertificates(join(copies, node), join(dir, 'nodes', node));
    expect(read(dir, 'ca/encryption.yaml')).toBe(read(lost, 'ca/encryption.yaml'));
  });
});
