import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { apply } from '../../../src/operations/apply.ts';
import { encryptKeys } from '../../../src/operations/ca/encrypt.ts';
import { importCertificates } from '../../../src/operations/ca/import.ts';
import { requestCertificates } from '../../../src/operations/ca/request.ts';
import { issue } from '../../../src/operations/issue.ts';
import { renew } from '../../../src/operations/renew.ts';
import { rotateCA, rotateServiceAccountKey } from '../../../src/index.ts';
import { undo } from '../../../src/operations/undo.ts';
import { generateKey, publicKeyPem, readPrivateKey } from '../../../src/x509/keys.ts';
import { readPemBlocks } from '../../../src/x509/pem.ts';
import { companyCA } from '../outside-ca/company.ts';
import { CONTROL_PLANE, editCluster, filesIn } from '../../harness/cluster.ts';
import { changedFiles, pki, pkiOk, read, snapshot, tempDir } from '../../harness/pki.ts';
import { describeWith } from '../../harness/programs.ts';
import {
  certificateIn,
  certificatesIn,
  clusterFolder,
  daysAgo,
  expectApplyToChangeNothing,
  hashes,
  isSignedBy,
  trustedBy,
  withEveryKindOfCopy,
  WORKER,
} from '../reissue/support.ts';

const SERVER = 'nodes/cp-1/pki/apiserver.crt';
const files = (dir) => snapshot(dir, { state: false });
const stepsOf = ({ rollout }) => rollout.flatMap(({ steps }) => steps);
const publicKeysIn = (dir) =>
  readPemBlocks(read(dir, 'nodes/cp-1/pki/sa.pub')).map(({ der }) => der);

async function switched(settings) {
  const dir = await clusterFolder(settings);
  await rotateCA('start', { dir });
  await rotateCA('switch', { dir });
  return dir;
}

describe('rotate ca', () => {
  it('trusts both, then signs with the new on new keys, then drops the old', async () => {
    const dir = await clusterFolder();
    const [old, oldServer, names] = [
      certificateIn(dir, 'ca/ca.crt'),
      certificateIn(dir, SERVER),
      Object.keys(files(dir)),
    ];
    const expectTrusted = (...cas) => {
      for (const bundle of [
        certificatesIn(dir, 'nodes/worker-1/pki/ca.crt'),
        trustedBy(dir, 'users/dodo.conf'),
      ])
        expect(hashes(bundle)).toEqual(hashes(cas));
      expect(hashes(certificatesIn(dir, 'nodes/cp-1/pki/ca-signer.crt'))).toEqual([cas[0].sha256]);
      expect(readPrivateKey(read(dir, 'nodes/cp-1/pki/ca.key')).publicKey).toEqual(
        cas[0].publicKey,
      );
    };

    const { joinHash, next: command } = await rotateCA('start', { dir });
    const next = certificateIn(dir, 'ca/ca-next.crt');
    expectTrusted(old, next);
    expect(certificateIn(dir, SERVER)).toEqual(oldServer);
    expect(joinHash).toBe(`sha256:${createHash('sha256').update(next.publicKey).digest('hex')}`);
    expect(command).toBe(`pki rotate ca switch --dir ${dir}`);
    expect((await pki(['status', dir])).stdout).toContain('pki rotate ca switch');

    const all = await renew({ dir, all: true, rekey: true, dryRun: true });
    const { reissued } = await rotateCA('switch', { dir });
    expectTrusted(next, old);
    expect(reissued.map(({ path, rekeyed }) => [path, rekeyed])).toEqual(
      all.renewed.map(({ path }) => [path, true]),
    );
    expect(isSignedBy(certificateIn(dir, SERVER), next)).toBe(true);

    expect(await rotateCA('finish', { dir })).toMatchObject({
      stage: 'finished',
      cutOff: [],
      next: undefined,
    });
    expectTrusted(next);
    expect(Object.keys(files(dir))).toEqual(names);
  });

  it('replaces one CA with --issuer, and restarts only what reads it', async () => {
    const dir = await clusterFolder();
    const before = files(dir);
    const { rollout } = await rotateCA('start', { dir, issuer: 'etcd' });
    expect(rollout).toHaveLength(1);
    expect(rollout[0].steps.map(({ action }) => action).join(' ')).toBe(
      'drain stop install move-leader restart await-ready start await-ready undrain',
    );
    await expect(rotateCA('switch', { dir, issuer: 'cluster' })).rejects.toMatchObject({
      code: 'ROTATION_STAGE',
    });
    await rotateCA('switch', { dir, issuer: 'etcd' });
    await rotateCA('finish', { dir });
    expect(changedFiles(before, files(dir)).filter((path) => !path.includes('etcd'))).toEqual([]);
  });

  it('prints the roll-out, with what lives inside the cluster', async () => {
    const dir = await clusterFolder(withEveryKindOfCopy(undefined));
    const before = snapshot(dir);
    const stdout = await pkiOk(['rotate', 'ca', 'start', '--dir', dir, '--dry-run']);
    expect(snapshot(dir)).toEqual(before);
    expect(stdout).toMatch(
      /1\. On cp-1:[^]*2\. On worker-1:[^]*users\/dodo.conf[^]*kubectl apply -f [^]*cluster-info[^]*caBundle/,
    );
    // Only the real run makes the key, and so knows its hash.
    expect(stdout).not.toContain('sha256:');
    expect(await pkiOk(['rotate', 'ca', 'start', '--dir', dir])).toMatch(/sha256:\w{64}/);
  });

  it('refuses steps out of order, and undo', async () => {
    const dir = await clusterFolder();
    const refuses = async (...steps) => {
      const before = snapshot(dir);
      for (const step of steps)
        await expect(rotateCA(step, { dir }), step).rejects.toMatchObject({
          code: 'ROTATION_STAGE',
        });
      expect(snapshot(dir)).toEqual(before);
    };
    await refuses('switch', 'finish', 'abort');
    await rotateCA('start', { dir });
    await refuses('start', 'finish');
    await rotateCA('switch', { dir });
    await refuses('start', 'switch');
    await expect(undo({ dir })).rejects.toMatchObject({
      code: 'UNDO_REFUSED',
      hint: expect.stringContaining('pki rotate ca abort'),
    });
    const { code, stderr } = await pki(['rotate', 'ca', 'finnish', '--dir', dir]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/unknown stage "finnish"\n.*finish/)]);
  });

  it('aborts from start to the very same files', async () => {
    const dir = await clusterFolder();
    const before = files(dir);
    await rotateCA('start', { dir });
    expect((await rotateCA('abort', { dir })).stage).toBe('aborted');
    expect(files(dir)).toEqual(before);
  });

  it('aborts from switch in two stages, trusting the new CA until nothing needs it', async () => {
    const dir = await switched();
    const [next, old] = certificatesIn(dir, 'ca/ca.crt');
    const out = join(tempDir(), 'visitor');
    await issue({ dir, profile: 'admin', out });
    expect(await rotateCA('abort', { dir })).toMatchObject({
      stage: 'reverted',
      next: expect.stringContaining('abort'),
    });
    expect(hashes(certificatesIn(dir, 'ca/ca.crt'))).toEqual(hashes([old, next]));
    expect(isSignedBy(certificateIn(dir, SERVER), old)).toBe(true);
    expect((await rotateCA('abort', { dir })).cutOff).toMatchObject([{ path: `${out}.crt` }]);
    await renew({ paths: [dir, `${out}.crt`] });
    expect((await rotateCA('abort', { dir })).stage).toBe('aborted');
    expect(hashes(certificatesIn(dir, 'ca/ca.crt'))).toEqual([old.sha256]);
  });

  it('does not finish while an issued certificate would be cut off, unless forced', async () => {
    const dir = await clusterFolder({}, { now: daysAgo(10) });
    const [moved, reissued, forgotten, expired] = ['moved', 'reissued', 'forgotten', 'expired'].map(
      (name) => join(tempDir(), name),
    );
    for (const out of [moved, reissued, forgotten]) await issue({ dir, profile: 'admin', out });
    await issue({ dir, profile: 'admin', out: expired, expiry: '1d', now: daysAgo(5) });
    await rotateCA('start', { dir });
    await rotateCA('switch', { dir });
    const before = snapshot(dir);
    const { code, stdout } = await pki(['rotate', 'ca', 'finish', '--dir', dir]);
    expect([code, snapshot(dir)]).toEqual([1, before]);
    expect(stdout.match(/\w+(?=\.crt)/g)).toEqual(['moved', 'reissued', 'forgotten']);

    await renew({ paths: [dir, `${moved}.crt`] });
    await issue({ dir, profile: 'admin', out: reissued, overwrite: true });
    const cutOff = [{ source: 'record', path: `${forgotten}.crt` }];
    expect(await rotateCA('finish', { dir })).toMatchObject({ refused: true, cutOff });
    expect(await rotateCA('finish', { dir, force: true })).toMatchObject({
      stage: 'finished',
      cutOff,
    });
    expect(isSignedBy(certificateIn(`${moved}.crt`), certificateIn(dir, 'ca/ca.crt'))).toBe(true);
  });

  it("does not finish over an old copy in the files, but does over a removed user's", async () => {
    const dir = await clusterFolder();
    const strays = tempDir({
      'admin.conf': read(dir, 'users/admin.conf'),
      'dodo.conf': read(dir, 'users/dodo.conf'),
    });
    editCluster(dir, (config) => (config.users = []));
    await apply({ dir });
    await rotateCA('start', { dir });
    await rotateCA('switch', { dir });
    const paths = [dir, strays];
    expect((await rotateCA('finish', { paths })).cutOff).toMatchObject([
      { source: 'file', path: join(strays, 'admin.conf') },
    ]);
    await renew({ paths });
    expect(read(strays, 'admin.conf')).toBe(read(dir, 'users/admin.conf'));
    expect((await rotateCA('finish', { paths })).stage).toBe('finished');
  });

  it('does not finish until a kubelet that joins by token is shown or said to have moved', async () => {
    const tokenNodes = ['a', 'b'].map((name, i) => ({
      name,
      addresses: [`10.0.2.${i + 1}`],
      join: 'token',
    }));
    const dir = await clusterFolder({ nodes: [CONTROL_PLANE, ...tokenNodes] });
    await rotateCA('start', { dir });
    const { rollout } = await rotateCA('switch', { dir });
    expect(
      rollout.find(({ steps }) => steps.some(({ action }) => action === 'rejoin')).nodes,
    ).toEqual(['a', 'b']);
    expect((await rotateCA('finish', { dir })).cutOff.map(({ path }) => path)).toEqual(['a', 'b']);
    const out = join(tempDir(), 'a');
    await issue({ dir, profile: 'kubelet-client', node: 'a', out });
    expect((await rotateCA('finish', { paths: [dir, `${out}.crt`], rejoined: ['b'] })).stage).toBe(
      'finished',
    );
  });

  it('refuses to work around a damaged file, and needs no note', async () => {
    const dir = await switched();
    fs.writeFileSync(join(dir, 'users/extra.crt'), '-----BEGIN CERTIFICATE-----\n');
    await expect(rotateCA('finish', { dir })).rejects.toMatchObject({
      code: 'ROTATION_REFUSED',
      message: expect.stringContaining('extra.crt'),
    });
    fs.writeFileSync(join(dir, '.pki/rotation-ca.json'), '{}');
    fs.rmSync(join(dir, 'users/extra.crt'));
    expect((await rotateCA('finish', { dir })).stage).toBe('finished');
  });
});

describe('rotate sa', () => {
  it('publishes, promotes and retires, and says how long tokens need', async () => {
    const dir = await clusterFolder();
    const signer = () => readPrivateKey(read(dir, 'nodes/cp-1/pki/sa.key')).publicKey;
    const old = signer();
    await pkiOk(['rotate', 'sa', 'publish', '--dir', dir]);
    const [, next] = publicKeysIn(dir);
    expect([signer(), publicKeysIn(dir)]).toEqual([old, [old, next]]);

    const stdout = await pkiOk(['rotate', 'sa', 'promote', '--dir', dir]);
    expect([signer(), publicKeysIn(dir)]).toEqual([next, [old, next]]);
    expect(stdout).toMatch(
      /Wait for pods to get new tokens: one hour[^]*Legacy tokens in Secrets never refresh/,
    );

    const early = await rotateServiceAccountKey('finish', { dir, dryRun: true });
    expect(stepsOf(early)[0].action).toBe('wait');
    await pkiOk(['rotate', 'sa', 'retire', '--dir', dir]);
    expect([signer(), publicKeysIn(dir)]).toEqual([next, [next]]);
  });

  it.each([[['start', 'abort']], [['start', 'switch', 'abort', 'abort']]])(
    'comes back to the same files by %j',
    async (steps) => {
      const dir = await clusterFolder();
      const before = files(dir);
      for (const step of steps) await rotateServiceAccountKey(step, { dir });
      expect(files(dir)).toEqual(before);
    },
  );
});

describe('in the middle of a rotation', () => {
  it('encrypted keys stay encrypted, and apply has nothing to do, whatever copies there are', async () => {
    const { publicKey } = await generateKey('ecdsa-p256');
    const dir = await clusterFolder(withEveryKindOfCopy(publicKeyPem(publicKey)));
    const passphrase = 'open sesame';
    await encryptKeys({ dir, passphrase });
    const before = snapshot(dir);
    for (const rotate of [rotateCA, rotateServiceAccountKey])
      await expect(rotate('start', { dir, passphrase: 'mistyped' })).rejects.toMatchObject({
        code: 'WRONG_PASSPHRASE',
      });
    expect(snapshot(dir)).toEqual(before);

    for (const step of ['start', 'switch', 'abort', 'switch', 'finish']) {
      for (const rotate of [rotateCA, rotateServiceAccountKey]) {
        expect((await rotate(step, { dir, passphrase })).refused).toBe(false);
        await expectApplyToChangeNothing(dir);
      }
      for (const path of filesIn(dir).filter((name) =>
        /(ca|sa)(-next|-previous)?\.key$/.test(name),
      )) {
        expect(read(dir, path), path).toContain('ENCRYPTED PRIVATE KEY');
        expect(readPrivateKey(read(dir, path), passphrase).publicKey).toBeInstanceOf(Buffer);
      }
    }
    const keyless = certificateIn(dir, 'users/keyless.conf');
    expect([keyless.publicKey, isSignedBy(keyless, certificateIn(dir, 'ca/ca.crt'))]).toEqual([
      publicKey,
      true,
    ]);
  });

  it('any order of stages, renewals and new nodes leaves each leaf with the CA that signs', async () => {
    const outOfOrder = (error) => void expect(error.code).toBe('ROTATION_STAGE');
    const stage = (step) => async (dir) => {
      const result = await rotateCA(step, { dir }).catch(outOfOrder);
      expect(result?.cutOff ?? []).toEqual([]);
    };
    const commands = {
      ...Object.fromEntries(
        ['start', 'switch', 'finish', 'abort'].map((step) => [step, stage(step)]),
      ),
      renew: (dir) => renew({ dir, all: true, rekey: true }),
      extend: (dir, i) => renew({ dir, includeCA: true, within: '100y', caExpiry: `${20 + i}y` }),
      grow(dir, i) {
        editCluster(dir, ({ nodes }) =>
          nodes.push({ name: `w${i}`, addresses: [`10.0.3.${i + 1}`] }),
        );
        return apply({ dir });
      },
    };
    const holds = async (names) => {
      const dir = await clusterFolder();
      for (const [i, name] of ['start', ...names].entries()) {
        expect((await commands[name](dir, i))?.skipped ?? []).toEqual([]);
        await expectApplyToChangeNothing(dir);
        const signer = certificateIn(dir, 'ca/ca.crt');
        expect(readPrivateKey(read(dir, 'ca/ca.key')).publicKey).toEqual(signer.publicKey);
        for (const path of filesIn(dir).filter((file) => /\/kubelet\.(conf|crt)$/.test(file)))
          expect(isSignedBy(certificateIn(dir, path), signer), path).toBe(true);
      }
    };
    const names = fc.array(fc.constantFrom(...Object.keys(commands), 'switch'), {
      minLength: 6,
      maxLength: 8,
    });
    await fc.assert(fc.asyncProperty(names, holds), { seed: 4, numRuns: 8 });
  });
});

describeWith(['openssl'], 'a CA under an outside root', () => {
  it('is not started while its request is out', async () => {
    const dir = await clusterFolder();
    await requestCertificates({ dir });
    await expect(rotateCA('start', { dir })).rejects.toMatchObject({
      message: expect.stringContaining('waits for its certificate'),
      hint: expect.stringContaining('pki ca import'),
    });
  });

  it('is neither extended nor succeeded here, and a signed successor is used and kept', async () => {
    const company = await companyCA();
    const dir = await clusterFolder({ nodes: [CONTROL_PLANE, WORKER] }, { configOnly: true });
    const haveSigned = async (by) => {
      await requestCertificates({ dir });
      await importCertificates({ dir, paths: [await by.signAll(dir)] });
    };
    await haveSigned(company);
    const hint = expect.stringMatching(/pki ca request.*pki ca import/);
    const { skipped } = await renew({ dir, includeCA: true, within: '2100d', dryRun: true });
    expect(skipped.filter(({ reason }) => reason.includes('outside'))).toMatchObject([
      { fix: hint },
      { fix: hint },
      { fix: hint },
    ]);
    await expect(rotateCA('start', { dir })).rejects.toMatchObject({
      code: 'ROTATION_REFUSED',
      hint,
    });

    const other = await companyCA();
    await haveSigned(other);
    const [next, before] = [certificateIn(dir, 'ca/ca-next.crt'), files(dir)];
    await rotateCA('start', { dir });
    await rotateCA('abort', { dir });
    expect(changedFiles(before, files(dir))).toEqual([]);
    for (const step of ['start', 'switch', 'finish']) {
      await rotateCA(step, { dir });
      await expectApplyToChangeNothing(dir);
    }
    const chain = [next, certificateIn(other.dir, 'issuing.crt'), certificateIn(other.root)];
    expect(hashes(trustedBy(dir, 'users/admin.conf'))).toEqual(hashes(chain));
    expect(hashes(certificatesIn(dir, SERVER).slice(1))).toEqual(hashes(chain.slice(0, 2)));
  });
});
