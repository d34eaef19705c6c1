import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { apply } from '../../../src/operations/apply.ts';
import { flags } from '../../../src/operations/flags.ts';
import { init } from '../../../src/operations/init.ts';
import { kubernetesUser } from '../../../src/x509/name.ts';
import { certificateAt, CONTROL_PLANE, editCluster, newCluster } from '../../harness/cluster.ts';
import { execOk, pkiOk, read, tempDir } from '../../harness/pki.ts';
import { describeWith, program } from '../../harness/programs.ts';
import { installedNodes } from '../../rollout/support.ts';

const NEW_KEY = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
const SERVICE = 'kubernetes,kubernetes.default,kubernetes.default.svc.cluster';
const openssl = (cwd, line) => execOk(program('openssl'), line.split(' '), { cwd });
const namesAt = (dir, path) => certificateAt(dir, path).sans.map(({ value }) => value);
const makeCA = (dir) =>
  openssl(dir, `req -x509 ${NEW_KEY} -keyout ca.key -out ca.crt -subj /CN=ca`);

function makeLeaf(dir, name, subject, hosts) {
  const sans = hosts.split(',').map((host) => `${/^\d/.test(host) ? 'IP' : 'DNS'}:${host}`);
  const extensions = [
    'basicConstraints=CA:FALSE',
    'extendedKeyUsage=serverAuth,clientAuth',
    `subjectAltName=${sans}`,
  ];
  return openssl(
    dir,
    `req -x509 -CA ca.crt -CAkey ca.key ${NEW_KEY} -keyout ${name}.key -out ${name}.crt -subj ${subject} -addext ${extensions.join(' -addext ')}`,
  );
}

describeWith(['openssl'], 'pki init --from, on a flat folder for several nodes', () => {
  const secret = randomBytes(32).toString('base64');
  let tree;
  beforeAll(async () => {
    const providers = [{ aescbc: { keys: [{ name: 'key', secret }] } }];
    tree = tempDir({
      'secrets.yaml': stringify({
        apiVersion: 'apiserver.config.k8s.io/v1',
        kind: 'EncryptionConfiguration',
        resources: [{ resources: ['secrets'], providers }],
      }),
    });
    await makeCA(tree);
    await openssl(tree, 'ecparam -genkey -name prime256v1 -noout -out sa.key');
    await makeLeaf(tree, 'api', '/CN=api', `${SERVICE},10.32.0.1,10.0.0.10,10.0.0.11`);
    for (const n of [1, 2])
      await makeLeaf(
        tree,
        `w${n}`,
        `/O=system:nodes/CN=system:node:w${n}`,
        `w${n},w${n}.lan,10.0.0.2${n}`,
      );
  });
  const copyOfTree = () => {
    const copy = tempDir();
    fs.cpSync(tree, copy, { recursive: true });
    return copy;
  };

  it("keeps each kubelet's certificate, and gives a new node no name of another", async () => {
    const dir = tempDir();
    await init({ dir, from: [tree] });
    for (const file of ['kubelet.conf', 'pki/kubelet.crt'])
      expect(certificateAt(dir, `nodes/w2/${file}`).sha256).toBe(
        certificateAt(tree, 'w2.crt').sha256,
      );
    editCluster(dir, ({ nodes }) => nodes.push({ name: 'w3', addresses: ['10.0.0.23'] }));
    expect(installedNodes(await apply({ dir }))).toEqual(['w3']);
    expect(namesAt(dir, 'nodes/w3/kubelet.conf')).toEqual(['w3', '10.0.0.23']);
    expect(kubernetesUser(certificateAt(dir, 'nodes/w3/kubelet.conf').subject)).toBe(
      'system:node:w3',
    );
  });

  it('carries over the encryption key and the service address, though no flag names them', async () => {
    const dir = tempDir();
    await init({ dir, from: [tree] });
    expect(read(dir, 'nodes/cp-1/encryption.yaml')).toContain(secret);
    expect(flags({ dir, component: 'kube-apiserver' })).toEqual(
      expect.arrayContaining([
        '--service-cluster-ip-range=10.32.0.0/24',
        '--service-account-issuer=https://kubernetes.default.svc.cluster.local',
      ]),
    );
    expect(await apply({ dir })).toMatchObject({ files: [], notes: [] });
  });

  it('repeats --from in its advice, and follows a corrected list of control planes', async () => {
    const dir = tempDir();
    const advice = await pkiOk(['init', '--from', tree, '--config-only', '--dir', dir]);
    expect(advice).toContain(`pki init --from ${tree} --dir ${dir}`);
    editCluster(dir, (config) => {
      config.endpoint = '10.0.0.10';
      config.nodes = [0, 1].map((n) => ({
        ...CONTROL_PLANE,
        name: `m${n}`,
        addresses: [`10.0.0.1${n}`],
      }));
    });
    await init({ dir, from: [tree] });
    for (const node of ['m0', 'm1'])
      expect(read(dir, `nodes/${node}/pki/apiserver.crt`)).toBe(read(tree, 'api.crt'));
  });

  it('says which certificates it had to replace', async () => {
    const copy = copyOfTree();
    fs.rmSync(join(copy, 'w1.key'));
    expect((await init({ dir: tempDir(), from: [copy] })).notes).toContainEqual(
      expect.stringMatching(/new certificates in place of.*w1\.crt$/),
    );
  });

  it('never merges two CAs into one trust bundle, nor invents a cluster', async () => {
    const copy = copyOfTree();
    fs.mkdirSync(join(copy, 'old'));
    await makeCA(join(copy, 'old'));
    await expect(init({ dir: tempDir(), from: [copy] })).rejects.toThrow('different cluster CAs');
    await expect(init({ dir: tempDir(), from: [join(copy, 'old')] })).rejects.toThrow(
      "holds no API server's certificate",
    );
  });
});

it("trusts no key of a backup beside a node's files, and sees that a node joins by token", async () => {
  const nodes = [CONTROL_PLANE, { name: 'w-1', join: 'token' }];
  const [live, earlier] = [await newCluster({ nodeCAKeys: 'all', nodes }), await newCluster()];
  const [copies, dir] = [tempDir(), tempDir()];
  fs.cpSync(join(live, 'nodes'), copies, { recursive: true });
  fs.cpSync(join(earlier, 'nodes/cp-1/pki'), join(copies, 'cp-1/pki.bak'), { recursive: true });
  await init({ dir, from: ['cp-1', 'w-1'].map((node) => join(copies, node)) });
  for (const file of ['ca/ca.crt', 'ca/sa.pub', 'nodes/cp-1/pki/apiserver.crt'])
    expect(read(dir, file)).toBe(read(live, file));
  expect(parse(read(dir, 'cluster.yaml')).nodes[1]).toMatchObject({ name: 'w-1', join: 'token' });
});
