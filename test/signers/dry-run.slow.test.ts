import { X509Certificate } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import * as pki from '../../src/index.ts';
import { YEAR } from '../../src/support/duration.ts';
import { certificatePem } from '../../src/x509/certificate.ts';
import { generateKey, readPrivateKey } from '../../src/x509/keys.ts';
import { readRequest } from '../../src/x509/request.ts';
import { signCertificate } from '../../src/x509/sign.ts';
import { makePair } from '../cfssl/authority.ts';
import { CONTROL_PLANE, editCluster, filesIn, newCluster } from '../harness/cluster.ts';
import { read, snapshot, tempDir } from '../harness/pki.ts';

// What node:crypto was asked to do, whichever part of the program asked.
const uses = vi.hoisted(() => ({ signatures: 0, decryptions: 0, rsaKeys: 0 }));
vi.mock('node:crypto', async (original) => {
  const crypto = await original();
  const counted = (name, counter, counts) => ({
    [name]: (...args) => {
      if (counts(...args)) uses[counter]++;
      return crypto[name](...args);
    },
  });
  const { generateKeyPair } = counted('generateKeyPair', 'rsaKeys', (type) => type === 'rsa');
  const promisified = Symbol.for('nodejs.util.promisify.custom');
  generateKeyPair[promisified] = (...args) =>
    new Promise((resolve, reject) =>
      generateKeyPair(...args, (error, publicKey, privateKey) =>
        error ? reject(error) : resolve({ publicKey, privateKey }),
      ),
    );
  return {
    ...crypto,
    generateKeyPair,
    ...counted('sign', 'signatures', () => true),
    ...counted('createPrivateKey', 'decryptions', (key) => key.passphrase !== undefined),
  };
});

const passphrase = 'secret';
const now = new Date();
const settings = { name: 'prod', nodes: [CONTROL_PLANE, { name: 'w-1' }] };

/** Runs `work`, which must not sign, decrypt, ask for the passphrase or make an RSA key. */
async function withoutKeys(work) {
  const [before, ask] = [{ ...uses }, vi.fn(async () => passphrase)];
  const result = await work({ now, passphrase: ask });
  expect([uses, ask.mock.calls]).toEqual([before, []]);
  return result;
}

/** The real result, less each fingerprint or serial that the dry run leaves empty. */
function asKnownBefore(real, dry, key) {
  if (['serial', 'sha256', 'to'].includes(key) && dry === '') return '';
  if (key === 'joinHash' && dry === undefined) return undefined;
  if (key === 'dryRun') return true;
  if (typeof real !== 'object' || real === null) return real;
  if (Array.isArray(real)) return real.map((item, i) => asKnownBefore(item, dry?.[i]));
  return Object.fromEntries(
    Object.entries(real).map(([name, value]) => [name, asKnownBefore(value, dry?.[name], name)]),
  );
}

/** Runs a command dry, then for real. Both must report the same. */
async function rehearse(dir, run) {
  const before = snapshot(dir);
  const dry = await withoutKeys((options) => run({ ...options, dir, dryRun: true }));
  expect(snapshot(dir)).toEqual(before);
  const real = await run({ dir, now, passphrase });
  expect(dry).toEqual(asKnownBefore(real, dry));
  for (const path of filesIn(dir).filter((name) => /^ca\/.*\.crt$/.test(name))) {
    // OpenSSL, which knows no placeholder, must take each root's signature.
    const ca = new X509Certificate(read(dir, path));
    expect(ca.subject !== ca.issuer || ca.verify(ca.publicKey), path).toBe(true);
  }
  return real;
}

const rotations = { ca: pki.rotateCA, sa: pki.rotateServiceAccountKey };
const addNode = (dir) => editCluster(dir, (config) => config.nodes.push({ name: 'w-2' }));
const outIn = (dir, name) => join(dir, 'out', name);

/** A folder with what a new root signs for the requests of the three CAs. */
async function delivery(dir) {
  const root = await makePair('root');
  const issuer = {
    ...root,
    certificate: { ...root.certificate, notAfter: new Date(+now + 2 * YEAR) },
  };
  const files = { 'root.crt': certificatePem(root.certificate) };
  for (const name of fs.readdirSync(join(dir, 'requests'))) {
    const spec = { ...readRequest(read(dir, 'requests', name)), lifetime: 3_600_000 };
    files[`${name}.crt`] = certificatePem((await signCertificate(spec, issuer, now)).certificate);
  }
  return tempDir(files);
}

describe.each(['plain', 'encrypted'])(
  'with %s keys, a dry run uses none, and agrees with',
  async (kind) => {
    const template = await newCluster(settings);
    if (kind === 'encrypted') await pki.encryptKeys({ dir: template, passphrase });
    const folder = () => {
      const dir = tempDir();
      fs.cpSync(template, dir, { recursive: true });
      return dir;
    };

    it.each(
      Object.entries({
        apply: (options) => pki.apply(options),
        renew: (options) => pki.renew({ ...options, all: true, rekey: true, expiry: '2y' }),
        'renew --include-ca': (options) =>
          pki.renew({ ...options, includeCA: true, within: '50y', caExpiry: '20y' }),
        'user add': (options) => pki.addUser({ ...options, name: 'dodo' }),
        'token static add': async (options) =>
          (await pki.addStaticToken({ ...options, user: 'robot' })).applied,
        'ca revoke': (options) =>
          pki.revoke({
            ...options,
            certificates: [join(options.dir, 'nodes/cp-1/pki/etcd/peer.crt')],
          }),
        'ca request --extend': (options) => pki.requestCertificates({ ...options, extend: true }),
        issue: (options) =>
          pki.issue({ ...options, profile: 'user', cn: 'dodo', out: outIn(options.dir, 'dodo') }),
        'issue --ca-key': (options) =>
          pki.issue({
            ...options,
            profile: 'user',
            cn: 'dodo',
            out: outIn(options.dir, 'dodo'),
            caCert: join(options.dir, 'ca/ca.crt'),
            caKey: join(options.dir, 'ca/ca.key'),
          }),
      }),
    )('%s', async (_, run) => {
      const [dir, before] = [folder(), uses.signatures];
      addNode(dir);
      await rehearse(dir, run);
      expect(uses.signatures).toBeGreaterThan(before);
    });

    it.each(
      Object.entries({
        'ca encrypt': (options) => pki.encryptKeys(options),
        'ca decrypt': (options) => pki.decryptKeys(options),
        'export node': async (options) =>
          (await pki.exportNode({ ...options, node: 'cp-1' })).files,
        'export cfssl': (options) =>
          pki.exportCfssl({ ...options, now: undefined, out: outIn(options.dir, 'c') }),
        'export secret': async (options) =>
          (await pki.exportSecret({ ...options, source: join(options.dir, 'ca/ca.crt') })).warnings,
        'export pkcs12': (options) =>
          pki.exportPkcs12({
            ...options,
            source: join(options.dir, 'ca/ca.crt'),
            out: outIn(options.dir, 'ca.p12'),
            password: 'other',
          }),
      }),
    )('%s', async (_, run) => expect(await rehearse(folder(), run)).toBeDefined());

    it.each([
      ['ca', ['start', 'switch', 'finish']],
      ['ca', ['start', 'switch', 'abort', 'abort']],
      ['sa', ['start', 'switch', 'finish']],
      ['sa', ['start', 'switch', 'abort', 'abort']],
    ])('rotate %s %j', async (rotation, steps) => {
      const dir = folder();
      for (const step of steps)
        expect((await rehearse(dir, (options) => rotations[rotation](step, options))).refused).toBe(
          false,
        );
    });

    it('rotate ca switch, where a node has a plain key in PKCS#8', async () => {
      const dir = folder();
      await pki.rotateCA('start', { dir, passphrase });
      const { object } = readPrivateKey(read(dir, 'ca/ca.key'), passphrase);
      const pem = object.export({ type: 'pkcs8', format: 'pem' });
      fs.writeFileSync(join(dir, 'nodes/cp-1/pki/ca.key'), pem);
      expect((await rehearse(dir, (options) => pki.rotateCA('switch', options))).refused).toBe(
        false,
      );
    });

    it('ca request, then ca import', async () => {
      const dir = folder();
      await rehearse(dir, (options) => pki.requestCertificates(options));
      await rehearse(dir, (options) => pki.requestCertificates(options));
      const paths = [await delivery(dir)];
      const imported = await rehearse(dir, (options) =>
        pki.importCertificates({ ...options, paths }),
      );
      expect(imported.authorities).toHaveLength(3);
    });

    it('init --from', async () => {
      const source = folder();
      const [from, tokenKey] = [[source], join(source, 'ca/sa.key')];
      const adopt = (options) => pki.init({ ...options, from, tokenKey, name: 'prod' });
      expect((await rehearse(tempDir(), adopt)).files).not.toEqual([]);
    });

    it('doctor and export node on what apply would issue', async () => {
      const dir = folder();
      editCluster(dir, (config) => (config.nodes[1].addresses = ['10.0.0.9']));
      const { findings } = await withoutKeys(() => pki.doctor({ paths: [dir] }));
      expect(JSON.stringify(findings)).toContain('10.0.0.9');
      const { message } = await withoutKeys((options) =>
        pki.exportNode({ ...options, dir, node: 'w-1' }).catch((error) => error),
      );
      expect(message).toContain('pki/kubelet.crt');
    });

    it.each([
      ['KEY_MISSING', (path) => fs.rmSync(path)],
      ['INVALID_KEY', (path) => fs.writeFileSync(path, 'damaged')],
      [
        'KEY_MISMATCH',
        async (path) => fs.writeFileSync(path, (await generateKey('ecdsa-p256')).pem),
      ],
    ])('the refusal %s', async (code, damage) => {
      const dir = folder();
      await damage(join(dir, 'ca/ca.key'));
      const run = (options) => pki.apply(options).catch((error) => [error.code, error.message]);
      expect((await rehearse(dir, run))[0]).toBe(code);
    });
  },
);

it.each([{}, { externalCA: true }])('a dry run of init with %j makes no RSA key', async (more) => {
  const config = { ...settings, ...more, keyAlgorithm: 'rsa-2048', nodes: [CONTROL_PLANE] };
  const [dir, before] = [tempDir({ 'cluster.yaml': JSON.stringify(config) }), uses.rsaKeys];
  await rehearse(dir, (options) => pki.init(options));
  expect(uses.rsaKeys).toBeGreaterThan(before);
});
