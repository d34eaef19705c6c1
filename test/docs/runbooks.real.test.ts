import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { rotateServiceAccountKey } from '../../src/operations/rotate.ts';
import { credentialOf } from '../harness/client.ts';
import { editCluster } from '../harness/cluster.ts';
import { readerIn, sectionsOf } from '../harness/pages.ts';
import { pki, read, snapshot, tempDir } from '../harness/pki.ts';
import { freePort, waitFor } from '../harness/processes.ts';
import { describeWith, KUBERNETES } from '../harness/programs.ts';
import { kubeadmTree } from '../harness/trees.ts';
import {
  certificateIn,
  clusterFolder,
  daysAgo,
  inDays,
  trustedBy,
} from '../lifecycle/reissue/support.ts';

const { Runbooks: _introduction, ...RUNBOOKS } = sectionsOf('docs/runbooks.md');
const followed = new Set();

function runbook(title) {
  followed.add(title);
  return RUNBOOKS[title];
}

const follow = (title, cwd, node) => readerIn(cwd, { node }).follow(runbook(title));

async function workplace(settings, options) {
  const cwd = tempDir();
  const dir = join(cwd, 'cluster');
  fs.renameSync(await clusterFolder(settings, options), dir);
  return { cwd, dir };
}

describeWith(KUBERNETES, 'the runbooks', () => {
  it('renew expired certificates', async () => {
    const { dir } = await kubeadmTree({ validity: '1s' });
    const cwd = tempDir({ '.kube/config': read(dir, 'admin.conf') });
    await waitFor(
      'the expiry',
      () => certificateIn(dir, 'scheduler.conf').notAfter < new Date(Date.now() - 1000),
    );
    await follow('Certificates have expired', cwd, dir);
    expect(certificateIn(cwd, '.kube/config').notAfter > new Date()).toBe(true);
    expect(read(cwd, '.kube/config')).toBe(read(dir, 'admin.conf'));
  });

  it("renew a worker's certificate", async () => {
    const { dir } = await kubeadmTree({ validity: '1s' });
    const { cert, key } = credentialOf(join(dir, 'kubelet.conf'));
    const [current, dated] = ['current', '2020-01-01-00-00-00'].map(
      (name) => `/var/lib/kubelet/pki/kubelet-client-${name}.pem`,
    );
    const cwd = tempDir({
      'root@worker-1/etc/kubernetes/pki/ca.crt': read(dir, 'pki/ca.crt'),
      'root@worker-1/etc/kubernetes/kubelet.conf': read(dir, 'kubelet.conf').replace(
        /(client-\w+)-data: .*/g,
        `$1: ${current}`,
      ),
      [`root@worker-1${dated}`]: cert + key,
    });
    fs.symlinkSync(dated, join(cwd, 'root@worker-1', current));
    fs.rmSync(join(dir, 'kubelet.conf'));
    const expired = certificateIn(cwd, `root@worker-1${dated}`);
    await waitFor('the expiry', () => expired.notAfter < new Date(Date.now() - 1000));

    const output = await follow("A worker's certificate has expired", cwd, dir);
    expect(output).toContain(`-C worker-1 ${dated.slice(1)}`);
    expect(certificateIn(cwd, `worker-1${dated}`).notAfter > expired.notAfter).toBe(true);
  });

  it('find the way on in a rotation', async () => {
    const { cwd, dir } = await workplace();
    await pki(['rotate', 'ca', 'start'], { cwd });
    const before = snapshot(dir);
    expect(await follow('A rotation stopped halfway', cwd)).toContain('pki rotate ca switch');
    expect(snapshot(dir)).toEqual(before);
  });

  it('extend a CA', async () => {
    const { cwd, dir } = await workplace({ expiry: '10y' }, { now: daysAgo(3500) });
    const old = certificateIn(dir, 'ca/ca.crt');
    await follow('A CA expires soon', cwd);
    const [ca] = trustedBy(dir, 'users/dodo.conf');
    expect([ca.publicKey, ca.notAfter > inDays(3600)]).toEqual([old.publicKey, true]);
    expect((await pki(['status', dir])).code).toBe(0);
  });

  it('lock out a leaked kubeconfig', async () => {
    const port = await freePort();
    const { cwd, dir } = await workplace({ endpoint: `https://127.0.0.1:${port}` });
    fs.copyFileSync(join(dir, 'users/admin.conf'), join(cwd, 'leaked.conf'));
    fs.copyFileSync(join(dir, 'users/super-admin.conf'), join(cwd, 'masters.conf'));
    const reader = readerIn(cwd, { port });
    const plane = await reader.rollOut();
    await plane.kubectlOk(plane.admin, ['apply', '-f', join(dir, 'resources')]);
    const answerTo = async (path) => {
      const credential = { ...credentialOf(join(cwd, path)), ca: undefined };
      return (await plane.request({ ...credential, path: '/api/v1/secrets' })).status;
    };
    const expectAnswer = (path, status) =>
      expect.poll(() => answerTo(path), { timeout: 30_000 }).toBe(status);
    await expectAnswer('leaked.conf', 200);

    const [first, rest] = runbook('An admin kubeconfig has leaked').split(/^(?=3\. )/m);
    expect(await reader.follow(first)).toContain('kubeadm:cluster-admins');
    await expectAnswer('leaked.conf', 403);
    await expectAnswer('masters.conf', 200);
    await reader.follow(rest);
    await expectAnswer('leaked.conf', 401);
    await expectAnswer('masters.conf', 401);
    await expectAnswer('cluster/users/admin.conf', 200);

    // With no address given, --live asks the endpoint of cluster.yaml.
    await rotateServiceAccountKey('start', { dir });
    const { servers } = await rotateServiceAccountKey('switch', { dir, live: true });
    expect(servers).toEqual([
      { url: plane.url, ready: false, finding: 'does not accept the new key' },
    ]);
    await plane.stop();
  });

  it('follow a changed address', async () => {
    const { cwd, dir } = await workplace();
    editCluster(dir, ({ nodes }) => (nodes[0].addresses = ['10.0.9.9']));
    await follow('An address has changed', cwd);
    for (const name of ['apiserver', 'etcd/peer', 'kubelet'])
      expect(
        certificateIn(dir, `nodes/cp-1/pki/${name}.crt`).sans.map(({ value }) => value),
      ).toContain('10.0.9.9');
  });

  it('restore a folder whole, with a rotation under way', async () => {
    const { cwd, dir } = await workplace();
    await pki(['rotate', 'ca', 'start'], { cwd });
    expect(await follow('Back up and restore the cluster folder', cwd)).toContain(
      'No file to change',
    );
    const restored = join(cwd, 'restored/cluster');
    const original = snapshot(dir);
    expect(snapshot(restored)).toEqual(original);
    expect((await pki(['rotate', 'ca', 'switch', restored])).code).toBe(0);
    expect(snapshot(dir)).toEqual(original);
  });

  it('were all followed', () => {
    expect([...followed].sort()).toEqual(Object.keys(RUNBOOKS).sort());
  });
});
