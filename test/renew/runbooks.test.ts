import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { rotateServiceAccountKey } from '../../src/operations/rotate.ts';
import { credentialOf } from '../support/client.ts';
import { editCluster } from '../support/cluster.ts';
import { startCluster } from '../support/control-plane.ts';
import { exec, pki, PROGRAM, PROJECT, read, snapshot, tempDir } from '../support/pki.ts';
import { freePort, waitFor } from '../support/processes.ts';
import { describeWith, KUBERNETES } from '../support/programs.ts';
import { kubeadmTree } from '../support/trees.ts';
import { certificateIn, clusterFolder, daysAgo, inDays, trustedBy } from './support.ts';

const SECTIONS = read(PROJECT, 'docs/runbooks.md').split(/^## /m).slice(1);
const followed = [];

/** Runs a runbook's lines in `cwd`, but for kubectl's. `node` stands for /etc/kubernetes. */
async function follow(title, cwd, node = join(cwd, 'no-node')) {
  const section = SECTIONS.find((text) => text.startsWith(`${title}\n`));
  const blocks = Array.from(section.matchAll(/```sh\n([^]*?)```/g), ([, block]) => block.trim());
  const lines = blocks
    .flatMap((block) => block.split(/\n */))
    .filter((line) => !line.startsWith('kubectl'));
  expect(lines.filter((line) => line.startsWith('pki ')).length).toBeGreaterThan(2);
  const env = { HOME: cwd, NODE: process.execPath, PROGRAM };
  let output = '';
  for (const line of lines) {
    const script = `pki() { "$NODE" "$PROGRAM" "$@"; }; ${line.replaceAll('/etc/kubernetes', node)}`;
    const { code, stdout, stderr } = await exec('sh', ['-c', script], { cwd, env });
    expect(code, `${line}\n${stdout}${stderr}`).toBe(line.endsWith('# exits 1') ? 1 : 0);
    output += stdout;
  }
  followed.push(title);
  return output;
}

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
    const admin = join(dir, 'users/super-admin.conf');
    fs.copyFileSync(admin, join(cwd, 'leaked.conf'));
    const leaked = { ...credentialOf(admin), ca: undefined };
    const plane = await startCluster({ clusterDir: dir, port });
    expect((await plane.identify(leaked)).groups).toContain('system:masters');

    expect(await follow('An admin kubeconfig has leaked', cwd)).toContain('system:masters');
    await plane.restart();
    expect(await plane.identify(leaked)).toBe(401);
    expect((await plane.whoami(admin)).username).toBe('kubernetes-super-admin');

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
    expect(followed).toEqual(SECTIONS.map((text) => text.split('\n')[0]));
  });
});
