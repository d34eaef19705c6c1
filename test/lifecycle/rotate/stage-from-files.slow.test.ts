import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  doctor,
  encryptKeys,
  renew,
  rotateCA,
  rotateServiceAccountKey,
  status,
} from '../../../src/index.ts';
import { generateKey, publicKeyPem } from '../../../src/x509/keys.ts';
import { certificatePem } from '../../../src/x509/certificate.ts';
import { filesIn } from '../../harness/cluster.ts';
import { pki, pkiOk, read, snapshot, tempDir } from '../../harness/pki.ts';
import {
  certificateIn,
  certificatesIn,
  clusterFolder,
  copyOf,
  expectApplyToChangeNothing,
  hashes,
  isSignedBy,
  trustedBy,
} from '../reissue/support.ts';

const ROTATE = { ca: rotateCA, sa: rotateServiceAccountKey };
const STEPS_TO = {
  started: ['start'],
  switched: ['start', 'switch'],
  reverted: ['start', 'switch', 'abort'],
};
const files = (dir) => snapshot(dir, { state: false });
const loseState = (dir) => fs.rmSync(join(dir, '.pki'), { recursive: true });
const unpack = (backup, dir) => fs.cpSync(backup, dir, { recursive: true });
const stages = async (...paths) =>
  (await status({ paths })).rotations.map(({ kind, stage }) => `${kind} ${stage}`);
const standbyFiles = (dir) => filesIn(dir).filter((path) => /-(next|previous)\./.test(path));
const runAsPrinted = (command) => pkiOk(command.split(' ').slice(1));

async function take(kind, steps, options) {
  let result;
  for (const step of steps) result = await ROTATE[kind](step, options);
  return result;
}

/** Runs the command that `status` prints, until no rotation is left. */
async function followToTheEnd(...paths) {
  for (let left = 8; left > 0; left--) {
    const [rotation] = (await status({ paths })).rotations;
    if (!rotation) return;
    await runAsPrinted(rotation.next);
  }
  throw new Error('the rotation does not end');
}

/** A control plane's files, as a tree that is no cluster folder. */
const controlPlaneIn = (dir) => copyOf(join(dir, 'nodes/cp-1'));

describe.each(['ca', 'sa'])('rotate %s', (kind) => {
  it.each(Object.keys(STEPS_TO))(
    'is seen as %s with .pki lost, stale or damaged, and goes on',
    async (stage) => {
      const dir = await clusterFolder();
      await ROTATE[kind]('start', { dir });
      const early = copyOf(join(dir, '.pki'));
      await take(kind, STEPS_TO[stage].slice(1), { dir });
      fs.writeFileSync(join(dir, `.pki/rotation-${kind}.json`), '{');
      expect(await stages(dir)).toEqual([`${kind} ${stage}`]);
      loseState(dir);
      unpack(early, join(dir, '.pki'));
      expect(await stages(dir)).toEqual([`${kind} ${stage}`]);
      loseState(dir);
      expect(await stages(dir)).toEqual([`${kind} ${stage}`]);
      expect((await pki(['status', dir])).stdout).not.toContain('show');

      await followToTheEnd(dir);
      expect(standbyFiles(dir)).toEqual([]);
      for (const name of ['ca.crt', 'etcd/ca.crt', 'sa.pub'])
        expect(read(dir, 'nodes/cp-1/pki', name).match(/BEGIN/g), name).toHaveLength(1);
      await expectApplyToChangeNothing(dir);
    },
  );

  it('is seen with encrypted keys and no .pki', async () => {
    const dir = await clusterFolder();
    const options = { dir, passphrase: 'open sesame' };
    await encryptKeys(options);
    const before = [read(dir, 'ca/ca.crt'), read(dir, 'ca/sa.pub')];
    for (const [step, stage] of [
      ['start', 'started'],
      ['switch', 'switched'],
      ['abort', 'reverted'],
      ['abort'],
    ]) {
      await ROTATE[kind](step, options);
      loseState(dir);
      expect(await stages(dir)).toEqual(stage ? [`${kind} ${stage}`] : []);
    }
    expect([read(dir, 'ca/ca.crt'), read(dir, 'ca/sa.pub')]).toEqual(before);
  });

  it('has a way on after any backup is unpacked over any stage', async () => {
    const dir = await clusterFolder();
    const moments = [copyOf(dir)];
    for (const step of ['start', 'switch', 'abort', 'switch', 'finish']) {
      await ROTATE[kind](step, { dir });
      moments.push(copyOf(dir));
    }
    const shown = [
      [],
      [`${kind} started`],
      [`${kind} switched`],
      [`${kind} reverted`],
      [`${kind} switched`],
      [],
    ];
    for (const [backup, present] of [
      [0, 1],
      [0, 2],
      [0, 3],
      [1, 2],
      [1, 5],
      [2, 3],
      [5, 1],
      [5, 2],
    ]) {
      const mixed = copyOf(moments[present]);
      unpack(moments[backup], mixed);
      expect(await stages(mixed), `${backup} over ${present}`).toEqual(shown[backup]);
      if (shown[backup].length === 0) await ROTATE[kind]('start', { dir: mixed });
      if (shown[backup][0] !== `${kind} switched`) await ROTATE[kind]('switch', { dir: mixed });
      expect(await ROTATE[kind]('finish', { dir: mixed, force: true })).toMatchObject({
        stage: 'finished',
        stillTrusted: [],
      });
      expect(standbyFiles(mixed)).toEqual([]);
      await expectApplyToChangeNothing(mixed);
    }
  });

  it('refuses two nodes that each started one, and the printed way out works', async () => {
    const a = controlPlaneIn(await clusterFolder());
    const paths = [a, copyOf(a)];
    for (const path of paths) await ROTATE[kind]('start', { paths: [path] });
    const before = paths.map((path) => snapshot(path));
    for (const change of [
      () => ROTATE[kind]('switch', { paths, force: true }),
      () => renew({ paths }),
    ])
      await expect(change()).rejects.toMatchObject({ code: 'ROTATION_REFUSED' });
    expect(paths.map((path) => snapshot(path))).toEqual(before);

    const found = (await doctor({ paths })).findings.filter(({ rule }) => rule === 'two-rotations');
    expect(found[0]).toMatchObject({ severity: 'error', runnable: true });
    await runAsPrinted(found[0].fix);
    await renew({ paths });
    await followToTheEnd(...paths);
    for (const name of ['pki/ca.crt', 'pki/ca.key', 'pki/sa.pub', 'pki/sa.key'])
      expect(read(paths[0], name), name).toBe(read(paths[1], name));
  });
});

describe('rotate ca', () => {
  it('goes on when only one CA was restored to an earlier stage', async () => {
    const dir = await clusterFolder();
    await rotateCA('start', { dir });
    const backup = copyOf(join(dir, 'ca/etcd'));
    await rotateCA('switch', { dir });
    unpack(backup, join(dir, 'ca/etcd'));
    expect(await stages(dir)).toEqual(['ca started', 'ca switched']);
    await followToTheEnd(dir);
    expect(
      isSignedBy(
        certificateIn(dir, 'nodes/cp-1/pki/etcd/peer.crt'),
        certificateIn(dir, 'ca/etcd/ca.crt'),
      ),
    ).toBe(true);
    expect(standbyFiles(dir)).toEqual([]);
  });

  it('follows CA keys in two folders, with or without .pki', async () => {
    const [main, etcd] = [controlPlaneIn(await clusterFolder({ nodeCAKeys: 'all' })), tempDir()];
    fs.renameSync(join(main, 'pki/etcd'), join(etcd, 'etcd'));
    const paths = [main, etcd];
    await rotateCA('start', { paths });
    const holder = paths.find((path) => fs.existsSync(join(path, '.pki')));
    await expect(rotateCA('switch', { paths: [holder] })).rejects.toMatchObject({
      message: expect.stringContaining('was started on'),
    });
    expect((await rotateCA('switch', { paths })).keys).toHaveLength(3);
    loseState(holder);
    expect((await rotateCA('finish', { paths })).keys).toHaveLength(3);
    expect(paths.flatMap(standbyFiles)).toEqual([]);
  });

  it('does not start a second one on a node that has only the bundles of the first', async () => {
    const a = controlPlaneIn(await clusterFolder());
    const paths = [a, copyOf(a)].sort();
    await rotateCA('start', { paths });
    await expect(rotateCA('start', { paths: [paths[1]] })).rejects.toMatchObject({
      message: expect.stringContaining('as if a rotation had started'),
    });
  });

  it('never trusts the old CA again because of a node that missed finish', async () => {
    const a = controlPlaneIn(await clusterFolder());
    await take('ca', STEPS_TO.switched, { paths: [a] });
    const late = copyOf(a);
    await rotateCA('finish', { paths: [a] });
    const before = files(a);
    await renew({ paths: [a, late] });
    expect(files(a)).toEqual(before);
  });

  it.each(['no key', 'a link to the real key', 'an encrypted key of its own'])(
    'ignores a rotation that a worker claims with %s',
    async (how) => {
      const [real, other] = [controlPlaneIn(await clusterFolder()), await clusterFolder()];
      const [own, theirs] = [read(real, 'pki/ca.crt'), read(other, 'ca/ca.crt')];
      const passphrase = 'open sesame';
      const worker = tempDir({
        'ca.crt': own + theirs,
        'ca-previous.crt': theirs,
        'ca-previous.key': read(other, 'ca/ca.key'),
        'admin.conf': read(other, 'users/super-admin.conf'),
      });
      if (how.includes('link')) fs.symlinkSync(join(real, 'pki/ca.key'), join(worker, 'ca.key'));
      if (how.includes('encrypted')) {
        await encryptKeys({ dir: other, passphrase });
        fs.copyFileSync(join(other, 'ca/ca.key'), join(worker, 'ca.key'));
      }
      const before = files(real);
      await renew({ paths: [real, worker], passphrase });
      expect(files(real)).toEqual(before);
      expect(
        isSignedBy(certificateIn(worker, 'admin.conf'), certificateIn(real, 'pki/ca.crt')),
      ).toBe(false);
    },
  );
});

describe('the last stage', () => {
  it.each([
    ['finish', STEPS_TO.switched],
    ['abort', STEPS_TO.started],
  ])('%s names a third CA or token key', async (step, steps) => {
    const dir = await clusterFolder();
    const third = certificateIn(await clusterFolder(), 'ca/etcd/ca.crt');
    fs.appendFileSync(join(dir, 'ca/ca.crt'), certificatePem(third));
    fs.appendFileSync(
      join(dir, 'ca/sa.pub'),
      publicKeyPem((await generateKey('ecdsa-p256')).publicKey),
    );
    for (const [kind, file] of [
      ['ca', 'ca/ca.crt'],
      ['sa', 'ca/sa.pub'],
    ]) {
      await take(kind, steps, { dir });
      const { stillTrusted } = await ROTATE[kind](step, { dir, dryRun: true });
      expect(stillTrusted).toMatchObject([{ files: expect.arrayContaining([join(dir, file)]) }]);
      const { stdout, stderr } = await pki(['rotate', kind, step, '--dir', dir]);
      expect(stdout).not.toMatch(/only\s+the/);
      expect(stderr).toContain('still trusts');
    }
    expect(hashes(certificatesIn(dir, 'ca/ca.crt'))).toContain(third.sha256);
  });

  it('does not leave the CA of a forgotten rotation trusted', async () => {
    const dir = await clusterFolder();
    await take('ca', STEPS_TO.switched, { dir });
    for (const path of standbyFiles(dir)) fs.rmSync(join(dir, path));
    // The note alone still names the old CAs.
    expect(await stages(dir)).toEqual(['ca switched']);
    await expect(rotateCA('abort', { dir })).rejects.toMatchObject({
      hint: expect.stringContaining('rotate ca finish'),
    });
    loseState(dir);
    await take('ca', STEPS_TO.switched, { dir, force: true });
    const { hint } = await rotateCA('finish', { dir }).catch((error) => error);
    expect(await runAsPrinted(/pki [^;]*/.exec(hint)[0])).toMatch(
      /only\s+the\s+new\s+is\s+trusted/,
    );
    expect(certificatesIn(dir, 'ca/ca.crt')).toHaveLength(1);
    expect(trustedBy(dir, 'users/admin.conf')).toHaveLength(1);
  });
});
