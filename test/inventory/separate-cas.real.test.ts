import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { startControlPlane } from '../harness/control-plane.ts';
import { execOk, pki, pkiJson, pkiOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { freePort } from '../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../harness/programs.ts';
import { kubeadmTree, manifestFlags } from '../harness/trees.ts';
import {
  certificateIn,
  certificatesIn,
  isSignedBy,
  opensslIn,
} from '../lifecycle/reissue/support.ts';
import { CAS, LEAVES, separateCAsTree } from './separate-cas.ts';

async function problemsIn(dir) {
  const { findings } = JSON.parse((await pki(['doctor', dir, '--json'])).stdout);
  return findings.filter(({ severity }) => severity !== 'note');
}

/** The names that `status` gives the CAs, by their subjects. */
async function namesIn(dir) {
  const { certificates } = await pkiJson(['status', dir]);
  const cas = certificates.filter(({ isCA }) => isCA);
  return cas.map(({ subject, authorities }) => `${subject} ${authorities}`).sort();
}
const NAMES = Object.entries(CAS).map(([domain, name]) => `CN=${name} ${domain}`);

async function expectLeavesUnderTheirOwnCAs(folder) {
  for (const [name, [domain]] of Object.entries(LEAVES)) {
    const args = ['verify', '-CAfile', `${CAS[domain]}.crt`, `${name}.crt`];
    await execOk(program('openssl'), args, { cwd: folder });
  }
}

const keysOfCAs = (folder) => Object.values(CAS).map((name) => read(folder, `${name}.key`));

describeWith(['openssl'], 'a tree with a CA for each trust domain', () => {
  it('is healthy, and each CA is named by its domain', async () => {
    const { dir } = await separateCAsTree();
    expect(await problemsIn(dir)).toEqual([]);
    expect(await namesIn(dir)).toEqual(NAMES);
  });

  it('has a client certificate from the server CA reported', async () => {
    const { dir, pki: folder } = await separateCAsTree();
    await opensslIn(folder)(
      'req -x509 -key to-store.key -subj /CN=kube-apiserver-etcd-client -CA ecru.crt -CAkey ecru.key -days 200 -addext basicConstraints=CA:FALSE -out to-store.crt',
    );
    const errors = (await problemsIn(dir)).filter(({ severity }) => severity === 'error');
    expect(errors).toMatchObject([{ rule: 'wrong-issuer', path: join(folder, 'to-store.crt') }]);
  });

  it.each([
    ['cluster', ['cluster-client', 'cluster-server']],
    ['etcd-peer', ['etcd-peer']],
  ])('has --issuer %s replace %s alone', async (issuer, domains) => {
    const { dir, pki: folder } = await separateCAsTree();
    const before = keysOfCAs(folder);
    for (const step of ['start', 'switch', 'finish'])
      await pkiOk(['rotate', 'ca', step, dir, '--issuer', issuer]);
    const after = keysOfCAs(folder);
    expect(Object.keys(CAS).filter((_, i) => before[i] !== after[i])).toEqual(domains);
    await expectLeavesUnderTheirOwnCAs(folder);
  });

  it.each([[[]], [['--config-only']]])('is not adopted by init --from %s', async (flags) => {
    const [{ dir }, target] = [await separateCAsTree(), tempDir()];
    const { code, stderr } = await pki(['init', '--from', dir, '--dir', target, ...flags]);
    expect(code).not.toBe(0);
    expect(stderr).toMatch(/amber\.crt \(cluster-client\).*blue\.crt \(cluster-server\)/s);
    expect(snapshot(target)).toEqual({});
  });
});

describeWith(['openssl', ...KUBERNETES], 'a control plane with a CA for each trust domain', () => {
  it('runs on through a renewal, and through each stage of a rotation', async () => {
    const port = await freePort();
    const { root, dir, pki: folder, admin } = await separateCAsTree(port);
    const components = ['kube-controller-manager'];
    const plane = await startControlPlane({ dir, port, flags: manifestFlags(root), components });
    onTestFinished(plane.stop);
    const expectToWork = async () => {
      await expectLeavesUnderTheirOwnCAs(folder);
      await plane.restart();
      expect((await plane.whoami(admin)).username).toBe('root');
      expect(await problemsIn(dir)).toEqual([]);
    };

    const [leaf, oldKeys] = [certificateIn(folder, 'api.crt'), keysOfCAs(folder)];
    await pkiOk(['renew', dir, '--all']);
    expect(certificateIn(folder, 'api.crt').serial).not.toBe(leaf.serial);
    await expectToWork();

    const live = ['--live', '--server', plane.url, '--etcd-server', plane.servers.etcd.url];
    await pkiOk(['rotate', 'ca', 'start', dir]);
    const early = await pki(['rotate', 'ca', 'switch', dir, ...live, '--json']);
    expect(JSON.parse(early.stdout).refused).toBe(true);
    await expectToWork();
    await pkiOk(['rotate', 'ca', 'switch', dir, ...live]);
    await expectToWork();
    const { joinHash, keys } = await pkiJson(['rotate', 'ca', 'finish', dir, ...live]);
    await expectToWork();

    const server = keys.find(({ authorities }) => authorities.includes('cluster-server'));
    expect(joinHash).toBe(`sha256:${server.to}`);
    expect(keysOfCAs(folder).filter((key) => oldKeys.includes(key))).toEqual([]);
    for (const name of Object.values(CAS))
      expect(certificatesIn(folder, `${name}.crt`)).toHaveLength(1);
    expect(isSignedBy(leaf, certificateIn(folder, 'blue.crt'))).toBe(false);
    expect(await namesIn(dir)).toEqual(NAMES);
  }, 600_000);

  it('is not taken for one because a flag of a kubeadm node names the wrong CA', async () => {
    const { dir } = await kubeadmTree();
    const manifest = join(dir, 'manifests/kube-apiserver.yaml');
    const wrong = read(manifest).replace(/(--etcd-cafile=.*)etcd\/ca/, '$1front-proxy-ca');
    fs.writeFileSync(manifest, wrong);
    expect(await namesIn(dir)).toEqual([
      'CN=etcd-ca etcd',
      'CN=front-proxy-ca etcd,front-proxy',
      'CN=kubernetes cluster',
    ]);
  });
});
