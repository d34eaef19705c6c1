import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import {
  findChain,
  findIssuer,
  findIssuers,
  isTrustBundle,
  isTrustedBy,
} from '../../src/inventory/chains.ts';
import { readInventory } from '../../src/inventory/inventory.ts';
import { inScope } from '../../src/inventory/model.ts';
import { flagValue } from '../../src/kubernetes/flags.ts';
import { findPrivateKey, hasMatchingKeyBeside, tokenKeys } from '../../src/inventory/pairing.ts';
import {
  findAuthorityNames,
  isSelfRotating,
  isSuperseded,
  certificateRoles,
} from '../../src/inventory/roles.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { execOk, read, tempDir } from '../harness/pki.ts';
import { base64, fileAt, foundIn, issue, kubeconfig, link, workerRoot } from './fixtures.ts';

const NOBODY = 65534;

let ca, leaf;
beforeAll(async () => {
  ca = await issue('kubernetes');
  leaf = await issue('dodo', { issuer: ca });
});

const namesIn = (inventory, dir) =>
  inventory.files.filter(inScope).map(({ path }) => relative(dir, path));

describe('scanning a folder', () => {
  test('finds things by content, and passes over state, temporaries, pipes and loops', async () => {
    const dir = tempDir({
      'a b/notes.txt': leaf.pem,
      x: leaf.keyPem,
      'README.md': 'A certificate starts with `-----BEGIN CERTIFICATE-----`.',
      'chart.yaml': 'kind: Secret\ndata: {{ .Values.data | toYaml }} x',
      '.git/ca.crt': ca.pem,
      '.pki/keys/ca.key': ca.keyPem,
      '.ca.crt.pki-0123abcd.tmp': ca.pem,
    });
    await execOk('mkfifo', [join(dir, 'pipe.crt')]);
    link(dir, 'zero.crt', '/dev/zero');
    link(dir, 'a b/up', '..');
    link(dir, 'around', '..');
    link(dir, 'loop', 'loop');
    const inventory = await readInventory([dir]);
    expect(namesIn(inventory, dir)).toEqual(['x', 'a b/notes.txt']);
    expect(inventory.problems).toEqual([]);
    expect(findPrivateKey(inventory, inventory.certificates[0]).copy.file.path).toBe(
      join(dir, 'x'),
    );
  });

  test('reports each file that it cannot read, and reads the rest', async () => {
    const dir = tempDir({
      'bundle.crt': leaf.pem.slice(0, 200) + '\n' + ca.pem,
      'empty.crt': '',
      'a.kubeconfig': kubeconfig({ 'certificate-authority': 'gone.crt' }, { tokenFile: 'pipe' }),
    });
    await execOk('mkfifo', [join(dir, 'pipe')]);
    link(dir, 'loop.crt', 'loop.crt');
    link(dir, 'lost.crt', 'nowhere');
    const { problems, certificates } = await readInventory([dir]);
    expect(problems.map(({ message }) => message.replaceAll(`${dir}/`, '')).sort()).toEqual([
      'a.kubeconfig: certificate-authority of "c" names gone.crt, which does not exist',
      'bundle.crt: line 1: the CERTIFICATE block has no END line',
      'cannot read loop.crt: too many symbolic links encountered',
      'cannot read lost.crt: the link leads to no file',
      'cannot read pipe: not a regular file',
      'empty.crt: is empty',
    ]);
    expect(certificates.map(({ certificate }) => certificate.sha256)).toEqual([
      ca.certificate.sha256,
    ]);
  });

  test('tells a key that it may not read from one that is absent', async () => {
    const dir = fs.mkdtempSync(join(tmpdir(), 'pki-test-'));
    onTestFinished(() => fs.rmSync(dir, { recursive: true }));
    fs.chmodSync(dir, 0o755);
    fs.writeFileSync(join(dir, 'ca.crt'), ca.pem);
    fs.writeFileSync(join(dir, 'ca.key'), ca.keyPem, { mode: 0 });
    // Modes do not bind root.
    const user = process.geteuid();
    process.seteuid(user || NOBODY);
    const inventory = await readInventory([dir]).finally(() => process.seteuid(user));
    const message = `cannot read ${dir}/ca.key: permission denied`;
    expect(inventory.problems).toMatchObject([
      { kind: 'unreadable', message, hint: expect.stringContaining('sudo') },
    ]);
    expect(findPrivateKey(inventory, inventory.certificates[0])).toMatchObject({
      state: 'unreadable',
      reason: message,
    });
  });

  test('gives the exact place of each copy', async () => {
    const webhook = {
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'w' },
      webhooks: [{ clientConfig: { caBundle: base64(leaf.pem + ca.pem) } }],
    };
    const dir = tempDir({
      'ca.crt': `\uFEFF# 证书\r\n${ca.pem}`,
      'objects.yaml': renderYaml({ kind: 'Namespace' }, { kind: 'List', items: [webhook] }),
    });
    const { copies } = (await readInventory([dir])).certificates[0];
    expect(
      copies.map(({ container, start, end }) => `${container.bytes.subarray(start, end)}\n`),
    ).toEqual([ca.pem, ca.pem]);
    expect(copies[1].container).toMatchObject({
      base64: true,
      embedded: { document: 1, keyPath: ['items', 0, 'webhooks', 0, 'clientConfig', 'caBundle'] },
    });
  });
});

test('the issuer is the CA whose key signed, among several of one name', async () => {
  const twin = await issue('kubernetes');
  const extended = await issue('kubernetes', { keyPem: ca.keyPem, to: 5000 });
  const middle = await issue('middle', { issuer: ca, isCA: true, to: 900 });
  const deep = await issue('deep', { issuer: middle });
  const dir = tempDir({
    twin: twin.pem,
    ca: ca.pem,
    extended: extended.pem,
    deep: deep.pem + middle.pem,
  });
  const inventory = await readInventory([dir]);
  const digests = (list) => list.map((each) => (each.certificate ?? each).sha256);
  expect(digests(findIssuers(inventory, leaf.certificate))).toEqual(digests([extended, ca]));
  expect(digests(findChain(inventory, deep.certificate))).toEqual(
    digests([deep, middle, extended]),
  );
  expect(findIssuer(inventory, ca.certificate)).toBeUndefined();
  const containers = ['twin', 'ca', 'deep'].map((name) => fileAt(inventory, name).containers[0]);
  expect(
    containers.map((container) => isTrustedBy(inventory, deep.certificate, container)),
  ).toEqual([false, true, true]);
  expect(containers.map(isTrustBundle)).toEqual([true, true, false]);
});

describe('a worker', () => {
  test.each(['its /etc/kubernetes', '--rootfs'])(
    'is read through its units and links, given %s',
    async (way) => {
      const { root, current } = await workerRoot();
      const inventory = await (way === '--rootfs'
        ? readInventory([root], { rootfs: root })
        : readInventory([join(root, 'etc/kubernetes')]));
      expect(inventory.problems).toEqual([]);
      const [kubelet, ...others] = inventory.nodes.flatMap(({ components }) => components);
      expect([kubelet.runBy, kubelet.unit, others]).toEqual(['systemd', 'kubelet.service', []]);
      const flags = ['v', 'read-only-port', 'node-ip', 'client-ca-file'].map((flag) =>
        flagValue(kubelet.flags, flag),
      );
      expect(flags).toEqual([undefined, '0', '10.0.0.7', '/etc/kubernetes/pki/ca.crt']);
      const file = fileAt(inventory, 'kubelet-client-current.pem');
      expect(file.realPath).toBe(
        join(root, 'var/lib/kubelet/pki/kubelet-client-2021-01-01-00-00-00.pem'),
      );
      expect(file.containers[0].certificates[0].certificate.sha256).toBe(
        current.certificate.sha256,
      );
      expect([isSelfRotating(file), isSuperseded(file), inScope(file)]).toEqual([
        true,
        false,
        true,
      ]);
    },
  );

  test('whose configuration turns rotation off is not self-rotating', async () => {
    const { root } = await workerRoot({ rotate: false });
    const inventory = await readInventory([join(root, 'var/lib/kubelet/pki')]);
    expect(isSelfRotating(fileAt(inventory, 'kubelet-client-current.pem'))).toBe(false);
  });

  test("whose /etc/kubernetes alone was copied does not get this machine's files", async () => {
    const { root } = await workerRoot();
    const copy = tempDir();
    fs.cpSync(join(root, 'etc/kubernetes'), copy, { recursive: true });
    const inventory = await readInventory([copy]);
    const { references } = fileAt(inventory, 'kubelet.conf');
    expect(references.map(({ state }) => state)).toEqual(['found', 'elsewhere', 'elsewhere']);
    expect(inventory.problems).toEqual([]);
  });
});

test("a unit in a guide's working folder names the files beside it", async () => {
  const dir = tempDir({
    'ca.pem': ca.pem,
    'ca-key.pem': ca.keyPem,
    'etcd.conf': 'ETCD_TRUSTED_CA_FILE="/etc/etcd/ca.pem"\n',
    'units/etcd.service': '[Service]\nEnvironmentFile=/etc/etcd/etcd.conf\nExecStart=/bin/etcd\n',
    'units/kcm.service':
      '[Service]\nExecStart=/bin/kube-controller-manager --service-account-private-key-file=/var/lib/kubernetes/ca-key.pem --kubeconfig=/etc/passwd\n',
  });
  const inventory = await readInventory([dir]);
  expect(tokenKeys(inventory).map(({ publicKey }) => publicKey)).toEqual([
    ca.certificate.publicKey,
  ]);
  expect(findAuthorityNames(foundIn(inventory, 'ca.pem'))).toEqual(['etcd']);
  expect(inventory.uses.find(({ flag }) => flag === 'kubeconfig').state).toBe('elsewhere');
});

test("a static pod's paths lead through its volumes", async () => {
  const container = {
    name: 'etcd',
    command: ['/bin/sh', '-c', 'exec etcd --trusted-ca-file /certs/x'],
    volumeMounts: [{ name: 'v', mountPath: '/certs' }],
  };
  const spec = {
    containers: [container],
    volumes: [{ name: 'v', hostPath: { path: '/srv/tls' } }],
  };
  const root = tempDir({
    'etc/kubernetes/manifests/e.json': JSON.stringify({ kind: 'Pod', spec }),
    'srv/tls/x': ca.pem,
  });
  const inventory = await readInventory(['/etc/kubernetes'], { rootfs: root });
  expect(findAuthorityNames(foundIn(inventory, 'srv/tls/x'))).toEqual(['etcd']);
});

test("a kubeconfig in minikube's style leads to its files and their CA's key", async () => {
  const user = await issue('minikube-user', { issuer: ca, groups: ['system:masters'] });
  const home = tempDir({
    '.minikube/ca.crt': ca.pem,
    '.minikube/ca.key': ca.keyPem,
    '.minikube/profiles/minikube/client.crt': user.pem,
    '.minikube/profiles/minikube/client.key': user.keyPem,
    '.kube/cache': '',
  });
  const client = '../.minikube/profiles/minikube/client';
  const config = kubeconfig(
    { 'certificate-authority': join(home, '.minikube/ca.crt') },
    { 'client-certificate': `${client}.crt`, 'client-key': `${client}.key` },
  );
  fs.writeFileSync(join(home, '.kube/config'), config);
  const inventory = await readInventory([join(home, '.kube/config')]);
  expect(namesIn(inventory, home)).toEqual([
    '.kube/config',
    '.minikube/ca.crt',
    `${client.slice(3)}.crt`,
    `${client.slice(3)}.key`,
  ]);
  const found = foundIn(inventory, 'client.crt');
  expect([certificateRoles(found), hasMatchingKeyBeside(inventory, found.copies[0])]).toEqual([
    ['super-admin'],
    true,
  ]);
  const { copy } = findPrivateKey(inventory, findIssuer(inventory, user.certificate));
  expect(read(copy.file.realPath)).toBe(ca.keyPem);
});

test('tells how far it is through a folder of many nodes', async () => {
  const files = Object.fromEntries(Array.from({ length: 120 }, (_, i) => [`n/${i}/x/a`, '']));
  const calls = [];
  await readInventory([tempDir(files)], { onProgress: (...call) => calls.push(call) });
  expect(calls).toEqual(Array.from({ length: 121 }, (_, done) => ['Reading', done, 120]));
});
