import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { doctor, issue, renew, rotateCA, status } from '../../../src/index.ts';
import { certificatePem } from '../../../src/x509/certificate.ts';
import { prepareCertificate, signPrepared } from '../../../src/x509/sign.ts';
import { pkiOk, read, tempDir } from '../../harness/pki.ts';
import { certificateIn, clusterFolder, DAY, daysAgo, lengthOf } from '../reissue/support.ts';
import { editCluster } from '../../harness/cluster.ts';
import { readPrivateKey } from '../../../src/x509/keys.ts';

const SERVER = 'nodes/cp-1/pki/apiserver.crt';

describe('a certificate that a cluster folder does not know', () => {
  async function withStray(stem) {
    const dir = await clusterFolder({}, { now: daysAgo(100) });
    const ca = { caCert: join(dir, 'ca/ca.crt'), caKey: join(dir, 'ca/ca.key') };
    const dates = { now: daysAgo(50), expiry: '10d' };
    await issue({ ...ca, ...dates, profile: 'super-admin', out: join(dir, stem), overwrite: true });
    return dir;
  }

  it('is renewed only by the command that names it', async () => {
    const dir = await withStray('evidence/old');
    const before = read(dir, 'evidence/old.crt');
    const { skipped } = await renew({ dir, all: true });
    expect(skipped).toMatchObject([{ reason: 'neither cluster.yaml nor the record knows it' }]);
    for (const step of ['start', 'switch']) await rotateCA(step, { dir });
    expect(read(dir, 'evidence/old.crt')).toBe(before);

    await pkiOk(skipped[0].fix.split(': pki ')[1].split(' '));
    expect(certificateIn(dir, 'evidence/old.crt').notAfter > new Date()).toBe(true);
  });

  it("is not renewed for lying in a known certificate's place", async () => {
    const dir = await withStray('nodes/cp-1/pki/apiserver-kubelet-client');
    expect(await renew({ dir })).toMatchObject({ renewed: [], skipped: [{}] });
  });

  it('is told from what cluster.yaml wants, without the record', async () => {
    const dir = await withStray('evidence/old');
    fs.rmSync(join(dir, '.pki'), { recursive: true });
    const { renewed, skipped } = await renew({ dir, all: true });
    expect(skipped.map(({ path }) => path)).toEqual([join(dir, 'evidence/old.crt')]);
    expect(renewed.map(({ path }) => path)).toContain(join(dir, SERVER));
  });
});

it("doctor says to move away a removed node's files, which renew does not sign", async () => {
  const dir = await clusterFolder({}, { now: daysAgo(400) });
  fs.rmSync(join(dir, '.pki'), { recursive: true });
  editCluster(dir, (config) => config.nodes.pop());
  await renew({ dir });
  const errors = (await doctor({ dir })).findings.filter(({ severity }) => severity === 'error');
  expect(errors).not.toEqual([]);
  for (const { fix } of errors) expect(fix).toContain(`move ${dir}/nodes/worker-1 out of`);
});

/** A flat folder with a cluster's CA, and its API server's pair. */
function flatFolder(source, names = ['ca.crt', 'ca.key', 'apiserver.crt', 'apiserver.key']) {
  return tempDir(Object.fromEntries(names.map((n) => [n, read(source, 'nodes/cp-1/pki', n)])));
}

it("rekey leaves the API server's key until the files show the token key", async () => {
  const source = await clusterFolder();
  const dir = flatFolder(source);
  const rekey = () => renew({ paths: [dir], all: true, rekey: true });
  const { renewed, notes } = await rekey();
  expect(renewed).toMatchObject([{ rekeyed: false }]);
  expect(notes.join()).toContain('may sign service-account tokens');

  for (const name of ['sa.key', 'sa.pub'])
    fs.copyFileSync(join(source, 'ca', name), join(dir, name));
  expect((await rekey()).renewed).toMatchObject([{ rekeyed: true }]);
});

describe('a leaf that starts when its CA starts', () => {
  /** The API server's certificate gets the CA's start, and ends at `end(start)`. */
  async function startingWithCA(age, end) {
    const source = await clusterFolder({}, { now: daysAgo(age) });
    const dir = flatFolder(source, ['ca.crt', 'ca.key', 'apiserver.key', 'sa.key', 'sa.pub']);
    const certificate = certificateIn(dir, 'ca.crt');
    const { subject, publicKey, extensions } = certificateIn(source, SERVER);
    const [{ notBefore }, now] = [certificate, new Date()];
    const spec = { subject, publicKey, extensions, notBefore, lifetime: end(+notBefore) - now };
    const key = readPrivateKey(read(dir, 'ca.key'));
    const leaf = await signPrepared(prepareCertificate(spec, { certificate, key }, now), key);
    fs.writeFileSync(join(dir, 'apiserver.crt'), certificatePem(leaf));
    return dir;
  }
  const backdated = (age, daysLeft) => startingWithCA(age, () => Date.now() + daysLeft * DAY);
  const days = (dir) => Math.round(lengthOf(certificateIn(dir, 'apiserver.crt')) / DAY);

  it.each([
    [360, false],
    [130, false],
    [110, true],
  ])('with %i days left is due: %s', async (daysLeft, isDue) => {
    const paths = [await backdated(1400.3, daysLeft)];
    const { certificates } = await status({ paths });
    expect(certificates.some(({ state }) => state === 'due')).toBe(isDue);
    const { findings } = await doctor({ paths });
    expect(findings.some(({ rule }) => rule === 'expiring')).toBe(isDue);
    expect((await renew({ paths })).renewed).toHaveLength(Number(isDue));
  });

  it('gets a year from a renewal, and from a rotation', async () => {
    const [renewed, rotated] = [await backdated(1400.3, 300), await backdated(1400.3, 300)];
    await renew({ paths: [renewed], all: true });
    for (const step of ['start', 'switch']) await rotateCA(step, { paths: [rotated] });
    expect([days(renewed), days(rotated)]).toEqual([365, 365]);
  });

  it('is renewed when its CA is extended, which hides the backdating', async () => {
    const dir = await backdated(3300.3, 300);
    await renew({ paths: [dir], includeCA: true });
    expect(days(dir)).toBe(365);
  });

  it('keeps a long lifetime that was chosen', async () => {
    const dir = await startingWithCA(1600.3, (start) => start + 1825 * DAY);
    await renew({ paths: [dir] });
    expect(days(dir)).toBe(1825);
  });
});
