import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { apply } from '../../../src/operations/apply.ts';
import { encryptKeys } from '../../../src/operations/ca/encrypt.ts';
import { revoke } from '../../../src/operations/ca/revoke.ts';
import { renew } from '../../../src/operations/renew.ts';
import { undo } from '../../../src/operations/undo.ts';
import { generateKey, publicKeyPem, readPrivateKey } from '../../../src/x509/keys.ts';
import { credentialOf } from '../../harness/client.ts';
import { editCluster } from '../../harness/cluster.ts';
import { changedFiles, pki, pkiOk, read, snapshot, tempDir } from '../../harness/pki.ts';
import {
  certificateIn,
  clusterFolder,
  DAY,
  daysAgo,
  expectApplyToChangeNothing,
  hashes,
  inDays,
  isSignedBy,
  lengthOf,
  trustedBy,
  withEveryKindOfCopy,
} from '../reissue/support.ts';
import { handedOut, installedNodes, stepsIn } from '../../rollout/support.ts';

const SERVER = 'nodes/cp-1/pki/apiserver.crt';
const dueFolder = (settings) => clusterFolder(settings, { now: daysAgo(300) });
const files = (dir) => snapshot(dir, { state: false });
const reasons = ({ skipped }) => [...new Set(skipped.map(({ reason }) => reason))];

function copyOut(dir, path, name = 'copy.conf') {
  return join(tempDir({ [name]: read(dir, path) }), name);
}

describe('renew in a cluster folder', () => {
  it('writes nothing while nothing is due', async () => {
    const dir = await clusterFolder();
    const before = snapshot(dir);
    expect(await pki(['renew', '--dir', dir, '--exec', 'false'])).toEqual({
      code: 0,
      stdout: 'Nothing to renew.\n',
      stderr: '',
    });
    expect(snapshot(dir)).toEqual(before);
  });

  it('renews exactly what status calls due, once, and changes only serial, dates and signature', async () => {
    const dir = await dueFolder({ users: [{ name: 'dodo', expiry: '5y' }] });
    const { certificates } = JSON.parse((await pki(['status', dir, '--json'])).stdout);
    const due = new Set(hashes(certificates.filter(({ state }) => state === 'due')));
    const [old, before] = [certificateIn(dir, SERVER), files(dir)];
    const { renewed } = await renew({ dir });

    expect(new Set(renewed.map(({ replaces }) => replaces.sha256))).toEqual(due);
    expect(
      changedFiles(before, files(dir)).filter((path) => /\.key$|dodo|ca\.crt/.test(path)),
    ).toEqual([]);
    const next = certificateIn(dir, SERVER);
    for (const part of ['subject', 'issuer', 'publicKey', 'extensions'])
      expect(next[part]).toEqual(old[part]);
    expect(next.serial).not.toBe(old.serial);
    expect(lengthOf(next)).toBe(lengthOf(old));
    expect(Math.abs(next.notAfter - inDays(365))).toBeLessThan(60_000);
    expect((await pki(['status', dir])).code).toBe(0);
    const after = snapshot(dir);
    expect((await renew({ dir })).files).toEqual([]);
    expect(snapshot(dir)).toEqual(after);
  });

  it('takes --within, --expiry and --dry-run', async () => {
    const dir = await clusterFolder({ users: [{ name: 'dodo', expiry: '30d' }] });
    const before = snapshot(dir);
    const options = { dir, within: '60d', expiry: '90d' };
    expect((await renew({ ...options, dryRun: true })).renewed.map(({ user }) => user)).toEqual([
      'dodo',
    ]);
    expect(snapshot(dir)).toEqual(before);
    await renew(options);
    expect(Math.round(lengthOf(certificateIn(dir, 'users/dodo.conf')) / DAY)).toBe(90);
    await expectApplyToChangeNothing(dir);
    const shorter = await renew({ dir, within: '100d', expiry: '1d' });
    expect([shorter.files, reasons(shorter)]).toEqual([[], ['`expiry` would not extend it']]);
  });

  it.each([
    ['plain keys', undefined],
    ['encrypted keys', 'open sesame'],
  ])('leaves apply nothing to do, with %s and every kind of copy', async (_, passphrase) => {
    const { publicKey } = await generateKey('ecdsa-p256');
    const dir = await clusterFolder(withEveryKindOfCopy(publicKeyPem(publicKey)));
    if (passphrase) await encryptKeys({ dir, passphrase });
    const caKeys = () => Object.entries(files(dir)).filter(([path]) => /(ca|sa)\.key$/.test(path));
    const [keysBefore, secretBefore] = [
      caKeys(),
      read(dir, 'resources/server-policy.default.secret.yaml'),
    ];
    for (const options of [
      { all: true },
      { all: true, rekey: true },
      { includeCA: true, within: '11y', caExpiry: '20y' },
    ]) {
      const result = await renew({ dir, passphrase, ...options });
      expect(result.skipped).toEqual([]);
      expect(stepsIn(result, 'apply-manifests')).toMatchObject([
        { paths: [join(dir, 'resources')] },
      ]);
      await expectApplyToChangeNothing(dir);
    }
    expect(caKeys()).toEqual(keysBefore);
    expect(read(dir, 'resources/server-policy.default.secret.yaml')).not.toBe(secretBefore);
    expect(certificateIn(dir, 'users/keyless.conf').publicKey).toEqual(publicKey);
  });

  it('gives every copy the same successor, even if one file is named', async () => {
    const dir = await clusterFolder();
    const before = files(dir);
    await renew({ paths: [join(dir, 'nodes/worker-1/kube-proxy.conf')], all: true, rekey: true });
    const copies = ['nodes/cp-1/kube-proxy.conf', 'nodes/worker-1/kube-proxy.conf'];
    expect(changedFiles(before, files(dir))).toEqual(copies);
    expect(read(dir, copies[0])).toBe(read(dir, copies[1]));
    const { key } = credentialOf(join(dir, copies[0]));
    expect(readPrivateKey(key).publicKey).toEqual(certificateIn(dir, copies[0]).publicKey);
    await expectApplyToChangeNothing(dir);
  });

  it('does not apply an edit of cluster.yaml, nor renew a user or node that it drops', async () => {
    const dir = await dueFolder();
    editCluster(dir, (config) =>
      Object.assign(config, {
        users: [],
        nodes: config.nodes.slice(0, 1),
        extraSANs: ['new.example'],
      }),
    );
    const { skipped } = await renew({ dir });
    expect(skipped.map(({ path }) => path.slice(dir.length + 1)).sort()).toEqual([
      'nodes/worker-1/kubelet.conf',
      'nodes/worker-1/pki/kubelet.crt',
      'users/dodo.conf',
    ]);
    expect(certificateIn(dir, SERVER).sans.map(({ value }) => value)).not.toContain('new.example');
  });

  it("never renews a removed user's certificate, nor one from before its last renewal", async () => {
    const dir = await dueFolder();
    const earlier = copyOut(dir, 'users/dodo.conf');
    await renew({ dir });
    const latest = copyOut(dir, 'users/dodo.conf');
    editCluster(dir, (config) => (config.users = []));
    await apply({ dir });
    for (const copy of [earlier, latest]) {
      const text = read(copy);
      const { code, stdout } = await pki(['renew', join(dir, 'ca'), copy, '--all']);
      expect([code, read(copy)]).toEqual([1, text]);
      expect(stdout).toContain('Not renewed: its user or node was removed');
    }
  });

  it('never renews a revoked certificate', async () => {
    const dir = await clusterFolder();
    const copy = copyOut(dir, 'users/dodo.conf');
    await revoke({ dir, certificates: [copy] });
    const result = await renew({ paths: [join(dir, 'ca'), copy], all: true });
    expect([result.files, reasons(result)]).toEqual([[], ['it was revoked']]);
  });

  it('tells an absent, a mismatched, a damaged and an encrypted CA key apart, and renews the rest', async () => {
    const outcomes = {
      'front-proxy-ca.crt is missing': (path) => fs.rmSync(path),
      'not the key of': async (path) =>
        fs.writeFileSync(path, (await generateKey('ecdsa-p256')).pem),
      'is empty': (path) => fs.writeFileSync(path, ''),
      'is encrypted': (path) => {
        const options = { type: 'pkcs8', format: 'pem', cipher: 'aes-256-cbc', passphrase: 'x' };
        fs.writeFileSync(path, readPrivateKey(read(path)).object.export(options));
      },
    };
    for (const [reason, damage] of Object.entries(outcomes)) {
      const dir = await dueFolder();
      await damage(join(dir, 'ca/front-proxy-ca.key'));
      const { skipped, renewed } = await renew({ dir });
      expect(skipped[0]).toMatchObject({
        path: join(dir, 'nodes/cp-1/pki/front-proxy-client.crt'),
        reason: expect.stringContaining(reason),
        fix: expect.any(String),
      });
      expect(renewed.length).toBeGreaterThan(10);
    }
  });

  it('names an expired CA, and extends it with --include-ca on its own key', async () => {
    const dir = await clusterFolder({ caExpiry: '2y' }, { now: daysAgo(800) });
    const [old, before] = [certificateIn(dir, 'ca/ca.crt'), snapshot(dir)];
    const { code, stdout } = await pki(['renew', dir]);
    expect([code, snapshot(dir)]).toEqual([1, before]);
    expect(stdout).toMatch(/its CA ".*" expired on .*\n[^]*Next: /);
    expect(stdout).toContain(`: pki renew ${dir} --include-ca\n`);

    await pkiOk(['renew', dir, '--include-ca']);
    const next = certificateIn(dir, 'ca/ca.crt');
    for (const part of ['subject', 'publicKey', 'extensions'])
      expect(next[part]).toEqual(old[part]);
    expect(lengthOf(next)).toBe(lengthOf(old));
    expect(hashes(trustedBy(dir, 'nodes/worker-1/kubelet.conf'))).toEqual([next.sha256]);
    expect((await pki(['status', dir])).code).toBe(0);
    await expectApplyToChangeNothing(dir);
  });

  it("stops at the CA's end, writes nothing more, and gives back the lifetime afterwards", async () => {
    const dir = await clusterFolder(
      { caExpiry: '400d', users: [{ name: 'dodo', expiry: '200d' }] },
      { now: daysAgo(300) },
    );
    const { renewed } = await renew({ dir });
    expect(renewed.every(({ cutShort }) => cutShort)).toBe(true);
    expect(certificateIn(dir, SERVER).notAfter).toEqual(certificateIn(dir, 'ca/ca.crt').notAfter);
    const again = await renew({ dir, now: inDays(90) });
    expect(again.files).toEqual([]);
    expect(again.skipped[0]).toMatchObject({
      reason: expect.stringContaining('its CA ends on'),
      fix: expect.stringContaining('--include-ca'),
    });

    await renew({ dir, includeCA: true, caExpiry: '10y' });
    await renew({ dir, all: true });
    const days = [SERVER, 'users/dodo.conf'].map((path) =>
      Math.round(lengthOf(certificateIn(dir, path)) / DAY),
    );
    expect(days).toEqual([365, 200]);
  });

  it('leaves alone what is not yet valid, since the clock may be wrong', async () => {
    const dir = await clusterFolder({}, { now: inDays(30) });
    const { files, notes } = await renew({ dir });
    expect(files).toEqual([]);
    expect(notes.join()).toContain("check this machine's clock");
  });

  it('says what to restart, where, how and by when, and runs --exec', async () => {
    const dir = await dueFolder();
    const end = certificateIn(dir, SERVER).notAfter.toISOString();
    const result = await renew({ dir, dryRun: true });
    expect(installedNodes(result)).toEqual(['cp-1', 'worker-1']);
    expect(handedOut(result)).toContain(join(dir, 'users/dodo.conf'));
    expect(stepsIn(result, 'restart')).toContainEqual(
      expect.objectContaining({
        node: 'cp-1',
        component: 'kube-scheduler',
        command: 'systemctl restart kube-scheduler',
        by: end.replace('.000', ''),
      }),
    );
    expect(stepsIn(result, 'reload')).toMatchObject([{ component: 'etcd' }]);

    const stdout = await pkiOk(['renew', dir, '--exec', 'echo "ran: $PKI_RESTART"']);
    expect(stdout).toContain(`On worker-1, by ${end.slice(0, 10)}`);
    expect(stdout).toMatch(
      /ran: kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy\n$/,
    );
    const failed = await pki(['renew', dir, '--all', '--json', '--exec', 'echo noise; exit 3']);
    expect([failed.code, JSON.parse(failed.stdout).dryRun]).toEqual([2, false]);
    expect(failed.stderr).toContain('--exec failed (exit 3); the renewal is in place');
  });

  it('is taken back by undo', async () => {
    const dir = await dueFolder();
    const before = files(dir);
    await renew({ dir, rekey: true, includeCA: true, within: '10y' });
    await undo({ dir });
    expect(files(dir)).toEqual(before);
    expect((await renew({ dir })).skipped).toEqual([]);
  });

  it.each([
    [['--expiry', 'soon'], '--expiry: "soon" is not a duration'],
    [['--ca-expiry', '1y'], '--ca-expiry has no effect without --include-ca'],
    [['-'], 'standard input cannot be changed in place'],
    [['missing'], 'missing: no such file or folder'],
    [['.'], 'holds no certificate'],
  ])('refuses %j', async (args, message) => {
    const cwd = tempDir();
    const { code, stderr } = await pki(['renew', ...args], { cwd });
    expect([code, fs.readdirSync(cwd)]).toEqual([2, []]);
    expect(stderr).toContain(message);
  });

  it('refuses two cluster folders at once', async () => {
    await expect(
      renew({ paths: [await clusterFolder(), await clusterFolder()] }),
    ).rejects.toMatchObject({ code: 'AMBIGUOUS' });
  });
});

describe("kubectl's own kubeconfig", () => {
  it('is pointed out, and when asked, gets the new pair in that entry alone', async () => {
    const [dir, other] = [
      await clusterFolder({ name: 'ours' }),
      await dueFolder({ name: 'theirs' }),
    ];
    const HOME = tempDir();
    const config = join(HOME, '.kube/config');
    await pkiOk(
      ['kubeconfig', 'merge', join(dir, 'users/admin.conf'), join(other, 'users/admin.conf')],
      { env: { HOME } },
    );
    fs.writeFileSync(config, `# mine\n${read(config)}`);
    const [text, old] = [read(config), credentialOf(join(dir, 'users/admin.conf'))];

    const { stderr } = await pki(['renew', dir, '--all', '--rekey'], { env: { HOME } });
    const offered = `renew ${dir} --kubeconfig ${config}`;
    expect(stderr).toContain(`refresh that entry alone: pki ${offered}\n`);
    expect(read(config)).toBe(text);

    await pkiOk(offered.split(' '), { env: { HOME } });
    const next = credentialOf(join(dir, 'users/admin.conf'));
    expect(next.key).not.toBe(old.key);
    expect(read(config)).toBe(
      text.replace(btoa(old.cert), btoa(next.cert)).replace(btoa(old.key), btoa(next.key)),
    );
    expect(parse(read(config)).users).toHaveLength(2);
    expect((await renew({ dir, kubeconfig: config })).files).toEqual([]);
  });

  it('gets an extended CA', async () => {
    const dir = await clusterFolder();
    const config = copyOut(dir, 'users/dodo.conf', 'config');
    await renew({ dir, includeCA: true, within: '11y', caExpiry: '20y' });
    await renew({ dir, kubeconfig: config });
    expect(read(config)).toBe(read(dir, 'users/dodo.conf'));
    expect(isSignedBy(certificateIn(config), trustedBy(config)[0])).toBe(true);
  });
});
