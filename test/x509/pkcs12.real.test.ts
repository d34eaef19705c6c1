import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { certificatePem, readCertificates } from '../../src/x509/certificate.ts';
import { readPrivateKey } from '../../src/x509/keys.ts';
import { createPkcs12, readPkcs12 } from '../../src/x509/pkcs12.ts';
import { makePair } from '../cfssl/authority.ts';
import { execOk, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';

const issuer = await makePair('ca');
const leaf = await makePair('dodo', { issuer });
const digests = (certificates) => certificates.map(({ sha256 }) => sha256);
const chainOf = ({ certificate }) => [certificate, issuer.certificate];
const pack = (pair, password) =>
  createPkcs12({ name: '渡渡', key: pair.key, certificates: chainOf(pair) }, password);

test('a file opens with its password alone', async () => {
  const file = await pack(leaf, 'secret');
  const { certificates, keys, names } = await readPkcs12(file, 'secret');
  expect(digests(certificates)).toEqual(digests(chainOf(leaf)));
  expect(keys.map(({ publicKey }) => publicKey)).toEqual([leaf.key.publicKey]);
  expect(names).toEqual(['渡渡']);
  await expect(readPkcs12(file, 'other')).rejects.toMatchObject({ code: 'WRONG_PASSPHRASE' });
  await expect(readPkcs12(file)).rejects.toMatchObject({ code: 'KEY_ENCRYPTED' });
  await expect(readPkcs12(file.subarray(0, 300), 'secret')).rejects.toThrow(/not a valid PKCS#12/);
  await expect(pack({ ...leaf, key: issuer.key }, 'x')).rejects.toThrow(/does not belong/);
});

describeWith(['openssl'], 'openssl', () => {
  test.each(['ecdsa-p521', 'rsa-2048', 'ed25519'])('opens ours with %s', async (algorithm) => {
    const pair = await makePair('dodo', { issuer, algorithm });
    const cwd = tempDir({ p12: await pack(pair, 'pä55 密码') });
    const args = ['pkcs12', '-in', 'p12', '-passin', 'pass:pä55 密码', '-nodes'];
    const text = await execOk(program('openssl'), args, { cwd });
    expect(digests(readCertificates(text))).toEqual(digests(chainOf(pair)));
    expect(readPrivateKey(text).publicKey).toEqual(pair.key.publicKey);
  });

  async function theirs(password, ...flags) {
    const cwd = tempDir({ crt: certificatePem(...chainOf(leaf)), key: leaf.keyPem });
    const args = ['-export', '-in', 'crt', '-inkey', 'key', '-out', 'p12', ...flags];
    await execOk(program('openssl'), ['pkcs12', ...args, '-passout', `pass:${password}`], { cwd });
    return readFileSync(join(cwd, 'p12'));
  }

  test.each([
    ['secret', []],
    ['', []],
    ['secret', ['-nomac']],
    ['secret', ['-keypbe', 'NONE', '-certpbe', 'NONE']],
    ['secret', ['-keypbe', 'PBE-SHA1-3DES', '-macalg', 'sha1']],
  ])('we open its file with the password "%s" and %j', async (password, flags) => {
    const file = await theirs(password, ...flags);
    const { certificates, keys } = await readPkcs12(file, password || undefined);
    expect(digests(certificates)).toEqual(digests(chainOf(leaf)));
    expect(keys[0].publicKey).toEqual(leaf.key.publicKey);
  });

  test('a damaged file opens or gives a PkiError', async () => {
    const file = await theirs('secret', '-nomac', '-iter', '1', '-certpbe', 'NONE');
    const damage = fc.asyncProperty(fc.nat(file.length - 1), fc.nat(255), async (at, byte) => {
      const damaged = Buffer.from(file).fill(byte, at, at + 1);
      const outcome = await readPkcs12(damaged, 'secret').catch((error) => error);
      expect(outcome.name === 'PkiError' || Array.isArray(outcome.keys)).toBe(true);
    });
    await fc.assert(damage, { seed: 7, numRuns: 300 });
  });

  test('old ciphers and endless key derivation are refused by name', async () => {
    const old = await theirs('secret', '-certpbe', 'PBE-SHA1-3DES');
    await expect(readPkcs12(old, 'secret')).rejects.toThrow(/RC2 or 3DES/);
    const slow = await theirs('secret', '-iter', '2000001', '-keypbe', 'NONE', '-certpbe', 'NONE');
    await expect(readPkcs12(slow, 'secret')).rejects.toMatchObject({ code: 'INPUT_TOO_LARGE' });
  });
});
