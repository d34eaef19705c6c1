import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import { findEndpoints } from '../../src/doctor/live.ts';
import { readDoctorContext } from '../../src/doctor/context.ts';
import { readInventory } from '../../src/inventory/inventory.ts';
import { doctor } from '../../src/operations/doctor.ts';
import { DAY } from '../../src/support/duration.ts';
import { pki, pkiOk, snapshot, tempDir } from '../harness/pki.ts';
import { describeWith } from '../harness/programs.ts';
import { cfsslTree, kubeadmTree } from '../harness/trees.ts';
import { carryOut, editFlags, patient, serious, toolsFor } from './patients.ts';

async function folder(extra = '', workers = 2) {
  const nodes = [
    ...[1, 2, 3].map(
      (i) => `{name: cp-${i}, addresses: [10.0.0.${i}], roles: [control-plane, etcd]}`,
    ),
    ...Array.from({ length: workers }, (_, i) => `{name: w-${i}, addresses: [10.0.1.${i}]}`),
    '{name: joiner, addresses: [10.0.2.1], join: token}',
  ];
  const dir = tempDir({
    'cluster.yaml': `endpoint: api.example\nserviceAccount: {keyAlgorithm: ecdsa-p256}\nnodes: [${nodes}]\n${extra}`,
  });
  await pkiOk(['init', '--dir', dir]);
  return toolsFor(dir);
}

describeWith(['kubectl', 'openssl'], 'a cluster folder', () => {
  it('is sound when fresh, with any of its options', async () => {
    const options = [
      'nodeCAKeys: none\nserviceCIDR: [10.96.0.0/12, "fd00::/112"]',
      'authentication: {webhook: {url: https://hook.example/y}}\nauthorization: {order: [Node, RBAC, Webhook], webhook: {url: https://hook.example/z}}',
      'nodeCAKeys: all\nusers: [{name: dodo, groups: [dev]}]',
    ];
    for (const extra of options) expect(await (await folder(extra)).examine()).toEqual([]);
  });

  it("is sound with a user whose key is not in it, and so is one node's export", async () => {
    const p = await folder();
    await p.newKey('../dodo.key');
    await p.sh('openssl req -new -key ../dodo.key -subj /CN=x | pki user add dodo --csr -');
    expect(await p.examine()).toEqual([]);
    for (const node of ['cp-1', 'w-1', 'joiner'])
      expect(serious(await patient(p.at(`nodes/${node}`)).examine())).toEqual([]);
  });

  it('asks for no passphrase and writes nothing when its keys are encrypted', async () => {
    const p = await folder();
    await p.sh('PKI_PASSPHRASE="correct horse battery" pki ca encrypt');
    expect(serious(await p.examine())).toEqual([]);
    p.edit('cluster.yaml', '10.0.1.1', '10.0.1.99');
    const before = snapshot(p.dir);
    expect(serious(await p.examine())).toMatchObject([{ rule: 'drift' }]);
    expect(snapshot(p.dir)).toEqual(before);
  });

  it('is sound under an outside root', async () => {
    const p = await folder();
    const root = toolsFor(tempDir());
    await root.sign('root', { cn: 'corporate root', isCA: true, days: 9000 });
    await p.sh(`pki ca request && mkdir ${root.at('signed')} && for csr in requests/*.csr; do
      openssl x509 -req -in $csr -copy_extensions copy -CA ${root.at('root.crt')} -CAkey ${root.at('root.key')} \
        -days 3000 -out ${root.at('signed')}/$(basename $csr).crt; done &&
      pki ca import ${root.at('signed')} ${root.at('root.crt')}`);
    expect(serious(await p.examine())).toEqual([]);
  });

  it('is sound at each stage of a rotation', async () => {
    const p = await folder();
    for (const stage of ['start', 'switch', 'abort', 'abort', 'start', 'switch', 'finish']) {
      await p.sh(
        `pki rotate ca ${stage} ${/abort|finish/.test(stage) ? '--force' : ''} && pki rotate sa ${stage}`,
      );
      expect(serious(await p.examine()), stage).toEqual([]);
    }
  });

  it('does not ask to extend a CA that is being replaced', async () => {
    const p = await folder('caExpiry: 300d\nexpiry: 300d');
    const now = new Date(Date.now() + 250 * DAY);
    const dueCAs = async () =>
      (await p.examine({ now })).filter(({ fix }) => fix.includes('--include-ca'));
    expect(await dueCAs()).toHaveLength(3);
    p.edit('cluster.yaml', 'caExpiry: 300d', 'caExpiry: 10y');
    await p.sh('pki rotate ca start');
    expect(await dueCAs()).toEqual([]);
  });

  it('shows the same fault on many nodes as one entry, with one fix', async () => {
    const p = await folder('', 40);
    for (let i = 0; i < 40; i++) fs.chmodSync(p.at(`nodes/w-${i}/pki/kubelet.key`), 0o644);
    expect(await pki(['doctor'], { cwd: p.dir })).toEqual({
      code: 0,
      stderr: '',
      stdout: expect.stringContaining(`
  nodes/w-0/pki/kubelet.key
    has mode 644, which lets every user read its secrets
    Likewise on 39 more nodes: w-1, w-10, w-11 and 36 more
  fix: find . -name kubelet.key -exec chmod go-rwx '{}' +

40 warnings (`),
    });
    const findings = await p.examine();
    expect(findings).toHaveLength(40);
    await carryOut(findings[0]);
    expect(await p.examine()).toEqual([]);
  });

  it('gives one finding for each CA when everything has expired', async () => {
    const findings = await (await folder()).examine({ now: new Date(Date.now() + 4000 * DAY) });
    expect(
      findings.map(({ rule, path }) => `${rule} ${path.replace(/.*?\/ca\//, '')}`).sort(),
    ).toEqual(['expired ca.crt', 'expired etcd/ca.crt', 'expired front-proxy-ca.crt']);
  });

  it('knows where each of its servers listens', async () => {
    const { paths } = await folder('', 0);
    const scene = await readDoctorContext(await readInventory(paths), { now: new Date(), paths });
    const listeners = [1, 2, 3].flatMap((i) =>
      [2379, 6443, 10250].map((port) => `10.0.0.${i}:${port}`),
    );
    expect(
      findEndpoints(scene)
        .map(({ url }) => url.slice(8))
        .sort(),
    ).toEqual([...listeners, '10.0.2.1:10250', 'api.example:6443'].sort());
  });
});

describeWith(['kubeadm', 'kubectl'], 'kubeadm trees', () => {
  let first, second;
  const copy = (tree = first) => patient(tree.root, 'etc/kubernetes');
  beforeAll(async () => {
    first = await kubeadmTree();
    second = await kubeadmTree({ name: 'cp-2', address: '192.0.2.11', shareWith: first });
  });

  it('are sound: mounted, together, file by file and without manifests', async () => {
    const p = copy();
    expect(await p.examine({ paths: [], rootfs: p.root })).toEqual([]);
    expect(await p.examine({ paths: [p.dir, second.dir] })).toEqual([]);
    for (const path of ['pki', 'admin.conf', 'pki/apiserver.crt', 'manifests/etcd.yaml'])
      expect(await p.examine({ paths: [p.at(path)] }), path).toEqual([]);
    p.remove('manifests');
    expect(await p.examine()).toEqual([]);
    expect(await patient(p.dir).examine()).toEqual([]);
  });

  it('are sound at each stage of a rotation', async () => {
    const p = copy();
    for (const stage of ['start', 'switch', 'finish']) {
      await p.sh(`pki rotate ca ${stage} . && pki rotate sa ${stage} .`);
      expect(serious(await p.examine()), stage).toEqual([]);
    }
  });

  it('are not judged by the manifests that an upgrade has kept', async () => {
    const p = copy();
    const backup = 'tmp/kubeadm-backup-manifests-2030/kube-apiserver.yaml';
    p.copy('manifests/kube-apiserver.yaml', backup);
    editFlags(p.at(backup), 'set --insecure-port=0 --etcd-cafile=/etc/kubernetes/gone.crt');
    expect(await p.examine()).toEqual([]);
  });

  it("get kubeadm's phase for a lost certificate, which no other node has", async () => {
    const p = copy();
    p.write('pki/etcd/peer.crt', '');
    p.remove('scheduler.conf');
    expect((await p.examine()).map(({ fix }) => /phase (\S+ \S+)/.exec(fix)?.[1])).toEqual([
      'certs etcd-peer',
      'kubeconfig scheduler',
    ]);
  });

  it('have a pasted error traced to a file that has a worse fault too', async () => {
    const p = copy();
    await p.sign('pki/apiserver', { ca: 'pki/ca', usages: ['signing', 'client auth'] });
    await p.newKey('pki/apiserver.key');
    expect(await p.examine()).toMatchObject([{ rule: 'key-mismatch' }]);
    const error = 'x509: certificate specifies an incompatible key usage';
    expect(await p.examine({ error })).toMatchObject([{ rule: 'missing-usage' }]);
  });

  it('disagree if each made its own CAs', async () => {
    const alone = await kubeadmTree({ name: 'cp-2', address: '192.0.2.11' });
    expect(await copy().examine({ paths: [first.dir, alone.dir] })).toMatchObject([
      { rule: 'nodes-disagree', severity: 'error', path: join(alone.pki, 'ca.crt') },
    ]);
  });

  it('disagree if each has its own service-account key', async () => {
    const p = copy(second);
    await p.newKey('pki/sa.key');
    await p.sh('openssl pkey -in pki/sa.key -pubout -out pki/sa.pub');
    p.paths.unshift(first.dir);
    const findings = await p.examine();
    expect(findings).toMatchObject([{ rule: 'nodes-disagree', path: p.at('pki/sa.key') }]);
    await carryOut(findings[0]);
    expect(await p.examine()).toEqual([]);
  });

  it("are not blamed for a kubeconfig's other clusters", async () => {
    const [p, other] = [copy(), await kubeadmTree({ port: 7443 })];
    await p.sh(`pki kubeconfig merge admin.conf ${other.admin} --kubeconfig ../../home/config`);
    expect(await p.examine({ paths: [p.dir, p.at('../../home/config')] })).toEqual([]);
  });

  it('keep names as text in a fix, and secrets out of the output', async () => {
    const p = patient(first.dir, '');
    const cn = `-x'; touch owned; $(touch owned) \x1b[2J`;
    await p.signInto('admin.conf', { cn, groups: ['a b'], ca: 'pki/etcd/ca' });
    const { code, stdout } = await pki(['doctor', '.'], { cwd: p.dir });
    expect(code).toBe(1);
    expect(stdout).not.toMatch(/\p{Cc}(?<!\n)|LS0t|BEGIN/u);
    await carryOut((await p.examine())[0], p.dir);
    expect(fs.existsSync(p.at('owned'))).toBe(false);
    expect(await p.examine()).toEqual([]);
    expect(JSON.parse(await p.sh('pki inspect admin.conf --json')).items).toContainEqual(
      expect.objectContaining({ user: cn, groups: ['a b'] }),
    );
  });

  it('survive any one file being cut short or mutated', async () => {
    const p = copy();
    const files = Object.keys(snapshot(p.dir));
    const mutation = fc.tuple(
      fc.constantFrom(...files),
      fc.nat(),
      fc.option(fc.uint8Array({ maxLength: 4 })),
    );
    await fc.assert(
      fc.asyncProperty(mutation, async ([file, position, patch]) => {
        const original = fs.readFileSync(p.at(file));
        const at = position % original.length;
        const rest = patch ? [patch, original.subarray(at + patch.length)] : [];
        p.write(file, Buffer.concat([original.subarray(0, at), ...rest]));
        const findings = await p.examine().finally(() => p.write(file, original));
        for (const { path, message, fix } of findings)
          expect(`${path}\n${message}\n${fix}`).toMatch(
            /^(?![^]*(undefined|PRIVATE KEY-----\n)).+\n[^]+\n[^]+$/,
          );
      }),
      { seed: 3, numRuns: 200 },
    );
  });
});

describeWith(['cfssl', 'cfssljson', 'kubectl', 'openssl'], 'folders without flags', () => {
  let tree;
  beforeAll(async () => (tree = await cfsslTree()));

  // Go leaves the identifier out of a certificate that has its CA's subject, as the guides' has.
  it("finds in the cfssl guides' folder only what a renewal mends", async () => {
    const findings = await toolsFor(tree.dir).examine();
    expect(findings).toMatchObject([{ rule: 'key-identifiers', severity: 'warning' }]);
    await carryOut(findings[0]);
    expect(await toolsFor(tree.dir).examine()).toEqual([]);
  });

  it('repairs a pair under its cfssl names', async () => {
    const p = patient(tree.dir);
    p.edit('admin.kubeconfig', '127.0.0.1', 'api.example');
    const findings = await p.examine();
    expect(findings).toMatchObject([{ rule: 'missing-san', path: p.at('kubernetes.pem') }]);
    await carryOut(findings[0]);
    expect(await p.examine()).toEqual([]);
    expect(Object.keys(snapshot(p.dir))).toEqual([
      '.gitignore',
      ...Object.keys(snapshot(tree.dir)),
    ]);
  });

  it('keeps a key that signs tokens when it issues its certificate anew', async () => {
    const p = patient(tree.dir);
    const flags = tree.flags['kube-apiserver'].join(' ').replaceAll(tree.dir, p.dir);
    const unit = `[Service]\nExecStart=/bin/kube-apiserver ${flags.replaceAll('ca-key', 'kubernetes-key')} --service-cluster-ip-range=10.32.0.0/24\n`;
    p.write('kube-apiserver.service', unit);
    const key = p.read('kubernetes-key.pem');
    await carryOut((await p.examine()).find(({ rule }) => rule === 'missing-san'));
    expect((await p.examine()).map(({ rule }) => rule)).toEqual([
      'open-access',
      'token-key-shared',
    ]);
    expect(p.read('kubernetes-key.pem')).toBe(key);
  });

  it('blames a CA that was made again, and not each certificate', async () => {
    const p = patient(tree.dir);
    await p.sh(
      'pki cfssl gencert -initca ca-csr.json | pki cfssljson -bare new && mv new.pem ca.pem && mv new-key.pem ca-key.pem',
    );
    expect(serious(await p.examine())).toMatchObject([
      { rule: 'wrong-trust', path: p.at('ca.pem') },
    ]);
  });

  it("says how to mount a copy of k3s's folder, and leaves its join tokens alone", async () => {
    const p = toolsFor(tempDir());
    const server = 'var/lib/rancher/k3s-copy/server';
    await p.sign(`${server}/tls/server-ca`, { cn: 'k3s-server-ca@1', isCA: true });
    p.write(`${server}/cred/passwd`, 'secret,node,node,k3s:agent\n');
    const cluster = `{server: "https://127.0.0.1:6443", certificate-authority: /${server}/tls/server-ca.crt}`;
    p.write(
      `${server}/cred/a.kubeconfig`,
      `kind: Config\nclusters: [{name: a, cluster: ${cluster}}]`,
    );
    p.paths[0] = p.at(server);
    expect(serious(await p.examine())).toMatchObject([
      { rule: 'missing-file', fix: `pki doctor ${p.at(server)} --rootfs ${p.dir}` },
    ]);
    expect(serious(await p.examine({ rootfs: p.dir }))).toEqual([]);
  });

  it("follows a kubeconfig in minikube's style to files that openssl made", async () => {
    const p = toolsFor(tempDir());
    await p.sh(`umask 077 && mkdir -p .minikube/profiles/minikube .kube && cd .minikube &&
      key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes' && signed='-CA ca.crt -CAkey ca.key -days 365 -addext basicConstraints=CA:false' &&
      openssl req -x509 $key -keyout ca.key -out ca.crt -subj /CN=minikubeCA -days 3650 -addext keyUsage=critical,keyCertSign &&
      for who in client apiserver; do openssl req -x509 $key $signed -subj /O=system:masters/CN=minikube \
        -keyout profiles/minikube/$who.key -out profiles/minikube/$who.crt \
        $([ $who = client ] || echo -addext subjectAltName=DNS:kubernetes.default.svc,IP:192.168.49.2); done &&
      export KUBECONFIG=../.kube/config &&
      kubectl config set-cluster minikube --server=https://192.168.49.2:8443 --certificate-authority=$PWD/ca.crt &&
      kubectl config set-credentials minikube --client-certificate=$PWD/profiles/minikube/client.crt --client-key=$PWD/profiles/minikube/client.key &&
      kubectl config set-context minikube --cluster=minikube --user=minikube && kubectl config use-context minikube`);
    await p.sign('docker', { cn: 'docker', isCA: true, days: 3650 });
    p.copy('docker.crt', '.minikube/ca.pem');
    p.copy('docker.crt', '.minikube/certs/ca.pem');
    p.copy('docker.key', '.minikube/certs/ca-key.pem');
    expect(await p.examine()).toEqual([]);
    await p.newKey('.minikube/profiles/minikube/client.key');
    p.paths[0] = p.at('.kube/config');
    const findings = await p.examine();
    expect(findings).toMatchObject([
      { rule: 'key-mismatch', path: p.at('.minikube/profiles/minikube/client.crt') },
    ]);
    await carryOut(findings[0]);
    expect(await p.examine()).toEqual([]);
  });
});

describe('the command', () => {
  it('exits 1 on an error, with the keys of --json that stay', async () => {
    const { code, stdout } = await pki(['doctor', tempDir({ 'ca.crt': '' }), '--json']);
    expect(code).toBe(1);
    expect(JSON.parse(stdout).findings).toMatchObject([
      {
        rule: 'damaged-file',
        severity: 'error',
        message: 'is empty',
        path: expect.stringMatching(/ca\.crt$/),
        fix: expect.stringMatching(/restore/),
      },
    ]);
  });

  it('says once what holds for several files', async () => {
    const { stdout } = await pki(['doctor', '.'], { cwd: tempDir({ 'a.crt': '', 'b.crt': '' }) });
    expect(stdout).toMatch(/\n {2}a.crt\n {2}b.crt\n {4}is empty\n {2}fix: .*\n\n2 errors/);
  });

  it('does not call a folder without credentials sound', async () => {
    await expect(doctor({ paths: [tempDir({ 'notes.txt': 'hello' })] })).rejects.toMatchObject({
      code: 'NOT_FOUND',
    });
  });
});
