import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { expiryState } from '../../src/inventory/expiry.ts';
import { rotateCA } from '../../src/operations/rotate.ts';
import { status } from '../../src/operations/status/status.ts';
import { journalPath } from '../../src/store/layout.ts';
import { DAY } from '../../src/support/duration.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { exec, execOk, pki, pkiJson, pkiOk, PROJECT, snapshot, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';
import { kubeadmTree } from '../harness/trees.ts';
import { embeddedKubeconfig, inDays, issue, workerRoot } from '../inventory/fixtures.ts';

let ca;
beforeAll(async () => (ca = await issue('kubernetes', { to: 3600 })));

const leaf = (from, to, options) => issue('dodo', { issuer: ca, from, to, ...options });
const statesOf = ({ certificates }) =>
  certificates.map(({ path, state }) => `${path.replace(/.*\//, '')} ${state}`);

test.each([
  [false, -59, 31, undefined, 'valid'],
  [false, -61, 29, undefined, 'due'],
  [false, -2600, 1000, undefined, 'due'],
  [true, -3000, 366, undefined, 'valid'],
  [true, -3000, 364, undefined, 'due'],
  [true, -59, 31, undefined, 'valid'],
  [true, -61, 29, undefined, 'due'],
  [false, -61, 29, 28, 'valid'],
  [true, -1, 400, 401, 'due'],
  [false, -9, -1, 0, 'expired'],
  [false, 1, 9, 30, 'not-yet-valid'],
])('CA: %s, from day %d to day %d, within %s days, is %s', (isCA, from, to, days, state) => {
  const dates = { isCA, notBefore: inDays(from), notAfter: inDays(to) };
  expect(expiryState(dates, { now: new Date(), within: days && days * DAY })).toBe(state);
});

describe('the table', () => {
  test('is sorted by expiry, with embedded certificates, and exit 1 if any needs care', async () => {
    const cwd = tempDir({
      'pki/ca.crt': ca.pem,
      'pki/old.crt': (await leaf(-100, -10.5)).pem,
      'pki/early.crt': (await leaf(10, 200.5)).pem,
      'admin.conf': embeddedKubeconfig(ca, await leaf(-80, 20.5)),
    });
    const before = snapshot(cwd);
    const { code, stdout } = await pki(['status', '.'], { cwd });
    expect(stdout.replace(/\d{4}-\d\d-\d\d( \d\d:\d\d)?/g, 'YYYY-MM-DD'))
      .toBe(`STATE          LEFT  EXPIRES     LIFE USED   CERTIFICATE
expired        -10d  YYYY-MM-DD  ##########  pki/old.crt
due            20d   YYYY-MM-DD  ########--  admin.conf
not-yet-valid  200d  YYYY-MM-DD  ----------  pki/early.crt
valid          9y    YYYY-MM-DD  ----------  pki/ca.crt (CA)

4 certificates: 1 valid, 1 due, 1 expired, 1 not yet valid.
Next: pki renew .
Check this machine's clock: it says YYYY-MM-DD UTC.
`);
    expect(code).toBe(1);
    expect((await pki(['status', 'admin.conf', '--within', '20d'], { cwd })).code).toBe(0);
    expect((await pki(['status', 'admin.conf', '--within', '21d'], { cwd })).code).toBe(1);
    expect(snapshot(cwd)).toEqual(before);
  });

  test("goes by the chain's earliest date, even when the CA is only nearby", async () => {
    const ending = await issue('ending', { from: -3000, to: 30 });
    const dir = tempDir({
      'ca.crt': ending.pem,
      'a.crt': (await leaf(-1, 365, { issuer: ending })).pem,
    });
    const paths = [join(dir, 'a.crt')];
    const report = await status({ paths });
    expect([report.ok, statesOf(report)]).toEqual([false, ['a.crt valid', 'ca.crt due']]);
    expect(report.certificates[0]).toMatchObject({
      expires: report.certificates[1].notAfter,
      limitedBy: 'CN=ending',
    });
    expect(statesOf(await status({ paths, within: '40d' }))).toEqual(['a.crt due', 'ca.crt due']);
    expect(statesOf(await status({ paths, now: inDays(31) }))).toEqual([
      'a.crt expired',
      'ca.crt expired',
    ]);
  });

  test('becomes a summary when there are many, which still shows what is due', async () => {
    const leaves = await Promise.all(
      Array.from({ length: 100 }, (_, i) => (i === 77 ? leaf(-90, 5) : leaf())),
    );
    const cwd = tempDir(Object.fromEntries(leaves.map(({ pem }, i) => [`${i}.crt`, pem])));
    const { stdout } = await pki(['status', '.'], { cwd });
    expect(stdout).toMatch(
      /^ROLE +VALID +DUE.*\nuser +99 +1 +- .*\n\nSTATE.*\ndue .* 77\.crt\n\n100 certificates/,
    );
    expect((await pki(['status', '.', '-v'], { cwd })).stdout.match(/\.crt/g)).toHaveLength(100);
    fs.rmSync(join(cwd, '77.crt'));
    expect(await pkiOk(['status', '.'], { cwd })).toMatch(
      /^ROLE.*\nuser +99 .*\n\n99 certificates/,
    );
  });

  test('counts the certificates in a PKCS#7 bundle, and says if it is damaged', async () => {
    const cwd = tempDir({ 'a.crt': (await leaf(-90, -1)).pem, 'ca.crt': ca.pem });
    const args = 'crl2pkcs7 -nocrl -certfile a.crt -certfile ca.crt -out a.p7b'.split(' ');
    await execOk(program('openssl'), args, { cwd });
    fs.rmSync(join(cwd, 'a.crt'));
    expect(statesOf(await status({ paths: [cwd] }))).toEqual(['a.p7b expired', 'ca.crt valid']);
    fs.writeFileSync(join(cwd, 'a.p7b'), '-----BEGIN PKCS7-----\nMAA=\n-----END PKCS7-----\n');
    expect(await status({ paths: [cwd] })).toMatchObject({
      ok: false,
      problems: [{ kind: 'damaged' }],
    });
  });

  test('leaves out what a kubelet has replaced, unless it is asked for by name', async () => {
    const { root } = await workerRoot();
    const report = await status({ rootfs: root });
    expect([report.ok, report.superseded, statesOf(report)]).toEqual([
      true,
      1,
      ['kubelet-client-current.pem valid', 'ca.crt valid'],
    ]);
    const paths = [join(root, 'var/lib/kubelet/pki/kubelet-client-2020-01-01-00-00-00.pem')];
    expect((await status({ paths })).counts.expired).toBe(1);
  });

  test('is never fine when it has seen nothing, or could not read a certificate', async () => {
    expect(await pki(['status', tempDir()])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no certificate found'),
    });
    const torn = await pki(['status', tempDir({ 'ca.crt': ca.pem, 'a.crt': ca.pem.slice(0, 99) })]);
    expect(torn).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('1 valid'),
      stderr: expect.stringContaining('a.crt: line 1'),
    });
    expect((await pki(['status', tempDir({ 'ca.crt': ca.pem, 'ca.key': '' })])).code).toBe(0);
  });
});

describeWith(['kubeadm'], 'a kubeadm tree', () => {
  test('has the dates that kubeadm reports', async () => {
    const { dir, config } = await kubeadmTree();
    const { certificates } = await pkiJson(['status', dir]);
    const args = [
      'certs',
      'check-expiration',
      '-o=json',
      `--config=${config}`,
      `--kubeconfig=${dir}/none`,
    ];
    const theirs = JSON.parse(await execOk(program('kubeadm'), args));
    const present = [...theirs.certificates, ...theirs.certificateAuthorities].filter(
      ({ missing, name }) => !missing && !name.endsWith('.conf'),
    );
    const nameOf = ({ path }) => path.replace(/.*\/pki\/|\.crt$/g, '').replace('/', '-');
    expect(
      Object.fromEntries(
        certificates.filter(({ field }) => !field).map((each) => [nameOf(each), each.notAfter]),
      ),
    ).toEqual(
      Object.fromEntries(present.map(({ name, expirationDate }) => [name, expirationDate])),
    );
    expect(certificates.filter(({ field }) => field)).toHaveLength(5);
  });
});

describe('a cluster folder', () => {
  let cwd;
  beforeAll(() => pkiOk(['init'], { cwd: (cwd = tempDir()) }));

  test('finds a certificate by serial or fingerprint, in the record once its file is gone', async () => {
    const [admin] = (await pkiJson(['status', 'cluster/users/admin.conf'], { cwd })).certificates;
    const colons = (hex) => hex.toUpperCase().match(/../g).join(':');
    const dir = join(cwd, 'cluster');
    const serials = [
      admin.serial,
      `0x${admin.serial}`,
      colons(admin.serial),
      `${BigInt(`0x${admin.serial}`)}`,
    ];
    const fingerprints = [
      admin.sha256.slice(0, 12),
      colons(admin.sha256),
      `X509SHA256=${admin.sha256}`,
    ];
    for (const query of [
      ...serials.map((serial) => ({ serial })),
      ...fingerprints.map((fingerprint) => ({ fingerprint })),
    ]) {
      expect((await status({ dir, ...query })).certificates).toMatchObject([
        { sha256: admin.sha256, record: { state: 'current' } },
      ]);
    }
    fs.rmSync(join(dir, 'users/admin.conf'));
    expect(await pkiOk(['status', '--serial', admin.serial], { cwd })).toMatch(
      /CN=kubernetes-admin\n[^]*Issuer +CN=kubernetes\n[^]*none now; it was issued for .*users\/admin.conf/,
    );
    expect((await pki(['status', '--serial', '12345'], { cwd })).code).toBe(1);
    expect((await pki(['status', '--serial', 'xyz'], { cwd })).code).toBe(2);
  });

  test('shows a rotation in progress, and the command that takes it on', async () => {
    const rotating = tempDir();
    const dir = join(rotating, 'cluster');
    fs.cpSync(join(cwd, 'cluster'), dir, { recursive: true });
    await rotateCA('start', { dir, issuer: 'etcd' });
    await rotateCA('switch', { dir });
    expect(await pkiOk(['status'], { cwd: rotating })).toMatch(
      /Rotation in progress: CA \(etcd\)\n.*"switched" since \d{4}-[^]*\n +pki rotate ca finish\n/,
    );
  });

  test.each([['status'], ['inspect', 'cluster/nodes/cp-1/pki/ca.crt']])(
    '%s warns of an unfinished change',
    async (...args) => {
      const journal = journalPath(join(cwd, 'cluster/.pki'), 'staging');
      fs.writeFileSync(journal, '{"command":"apply"}\n');
      expect((await pki(args, { cwd })).stderr).toContain('a change (apply) is unfinished');
      fs.rmSync(journal);
    },
  );
});

describeWith(['promtool'], 'Prometheus', () => {
  test('promtool accepts the metrics, whatever the names', async () => {
    const odd = await issue('a"b\\c\nd', { issuer: ca });
    const twin = await issue('kubernetes');
    const input = await pkiOk([
      'status',
      tempDir({ 'we"ird\n.crt': odd.pem, 'ca.crt': ca.pem + twin.pem }),
      '--format',
      'prometheus',
    ]);
    expect(await exec(program('promtool'), ['check', 'metrics'], { input })).toMatchObject({
      code: 0,
      stdout: '',
    });
    const series = input.match(/^pki_certificate_expiry.*(?= \d+$)/gm);
    expect(new Set(series).size).toBe(3);
    expect(input).toContain(`} ${odd.certificate.notAfter / 1000}\n`);
  });

  test('each alert fires when it should, on the metrics that status prints', async () => {
    const dir = tempDir({
      'a.crt': (await leaf(1, 31)).pem,
      'torn.crt': '',
      '.pki/journal.staging': '',
    });
    const start = Math.floor(Date.now() / 1000);
    const { stdout } = await pki(['status', dir, '--format', 'prometheus']);
    // promtool's clock starts at zero.
    const samples = [...stdout.matchAll(/^(pki_.*) (\d+)$/gm)].map(([, series, value]) => ({
      series,
      values: `${series.includes('timestamp') ? value - start : value}+0x770`,
    }));
    const always = ['PkiChangeUnfinished', 'PkiFilesUnreadable'];
    const firing = {
      '0h': [],
      '12h': [...always, 'PkiCertificateNotYetValid'],
      '36h': always,
      '20d': [...always, 'PkiStatusStale'],
      '23d': [...always, 'PkiStatusStale', 'PkiCertificateDue'],
      '29d': [...always, 'PkiStatusStale', 'PkiCertificateDue', 'PkiCertificateExpiresSoon'],
      '32d': [...always, 'PkiStatusStale', 'PkiCertificateExpired'],
    };
    const checks = Object.entries(firing).map(([time, names]) => ({
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: time,
      exp_samples: names.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 })),
    }));
    const suite = renderYaml({
      rule_files: [join(PROJECT, 'templates/prometheus/alerts.yaml')],
      evaluation_interval: '1h',
      tests: [{ interval: '1h', input_series: samples, promql_expr_test: checks }],
    });
    expect(
      await execOk(program('promtool'), ['test', 'rules', join(tempDir({ suite }), 'suite')]),
    ).toContain('SUCCESS');
  });
});
