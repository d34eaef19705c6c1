import { createPublicKey, generateKeyPairSync } from 'node:crypto';
import { join } from 'node:path';
import fc from 'fast-check';
import { createLocalJWKSet, jwtVerify, SignJWT } from 'jose';
import { describe, expect, it } from 'vitest';
import { exportJwks } from '../../src/operations/export/jwks.ts';
import { createServiceAccountToken } from '../../src/operations/token/service-account-create.ts';
import { verifyServiceAccountToken } from '../../src/operations/token/service-account-verify.ts';
import { decodeJwt, verifyJwt } from '../../src/tokens/jwt.ts';
import { generateKey, publicKeyPem, readPrivateKey } from '../../src/x509/keys.ts';
import { execOk, pki, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';

const now = new Date('2030-01-01T00:00:00Z');
const after = (seconds) => new Date(now.getTime() + seconds * 1000);
const account = { name: 'builder', namespace: 'ci', uid: 'u-1', now };
const fileOf = (content) => join(tempDir({ f: content }), 'f');
const [pair, other] = await Promise.all([generateKey('ecdsa-p256'), generateKey('ecdsa-p256')]);
const [key, otherKey] = [fileOf(pair.pem), fileOf(other.pem)];
const { token } = await createServiceAccountToken({ ...account, key });
const verify = (text, options) =>
  verifyServiceAccountToken({ tokenFile: fileOf(text), keys: [key], now, ...options });
const failedChecks = async (text, options) =>
  (await verify(text, options)).problems.map(({ check }) => check);
const encoded = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
const manifest = (name, namespace, uid) =>
  JSON.stringify({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace, uid } });

describe('signing', () => {
  it.each([
    ['ecdsa-p256', 'ES256'],
    ['ecdsa-p384', 'ES384'],
    ['ecdsa-p521', 'ES512'],
    ['rsa-2048', 'RS256'],
  ])('with %s gives an %s token that the exported JWKS verifies', async (algorithm, alg) => {
    const keys = [fileOf((await generateKey(algorithm)).pem)];
    const made = await createServiceAccountToken({ ...account, key: keys[0], expiry: '10m' });
    const { jwks } = await exportJwks({ keys: [otherKey, ...keys] });
    expect(
      await jwtVerify(made.token, createLocalJWKSet(jwks), { currentDate: now }),
    ).toMatchObject({
      protectedHeader: { alg },
      payload: { sub: 'system:serviceaccount:ci:builder', exp: after(600) / 1000 },
    });
    expect(JSON.stringify(jwks)).not.toContain('"d"');
    expect(await verify(made.token, { keys: [fileOf(JSON.stringify(jwks))] })).toMatchObject({
      valid: true,
      key: { keyId: made.keyId },
      expires: made.expires,
    });
  });

  it('picks a ServiceAccount from several by name', async () => {
    const from = fileOf([manifest('a', 'x', '1'), manifest('b', 'y', '2')].join('\n---\n'));
    expect(await createServiceAccountToken({ key, from, name: 'b' })).toMatchObject({
      username: 'system:serviceaccount:y:b',
      uid: '2',
    });
    await expect(createServiceAccountToken({ key, from })).rejects.toThrow('x/a, y/b');
  });

  it.each([
    [{ name: 'a' }, '`uid` is required'],
    [{ name: 'ci:a', uid: '1' }, 'cannot name a service account'],
    [{ name: 'a', uid: '1', expiry: '0' }, '`expiry`: "0" is under one second'],
    [{ from: fileOf(manifest('a', 'x')) }, 'the ServiceAccount has no uid'],
    [{ from: fileOf(manifest('a', 'x', '1')), uid: '2' }, 'f:1: metadata.uid: differs from `uid`'],
    [{ from: fileOf(manifest('a', 'x', '1')), namespace: 'y' }, 'holds no ServiceAccount y'],
  ])('refuses bad input (%#)', async (options, message) => {
    await expect(createServiceAccountToken({ key, ...options })).rejects.toThrow(message);
  });

  it('refuses an Ed25519 key, as Kubernetes does', async () => {
    const edwards = fileOf((await generateKey('ed25519')).pem);
    await expect(createServiceAccountToken({ ...account, key: edwards })).rejects.toThrow(
      'an ed25519 key cannot sign',
    );
  });
});

describe('verifying', () => {
  it('names the key that signed, in a bundle or among files', async () => {
    const bundle = fileOf(publicKeyPem(other.publicKey) + publicKeyPem(pair.publicKey));
    expect(await verify(`\uFEFF${token}\r\n`, { keys: [otherKey, bundle] })).toMatchObject({
      valid: true,
      key: { path: bundle },
      username: 'system:serviceaccount:ci:builder',
    });
  });

  it.each([
    [{ now: after(3660) }, []],
    [{ now: after(3661) }, ['time']],
    [{ now: after(-60) }, []],
    [{ now: after(-61) }, ['time']],
    [{ keys: [otherKey] }, ['signature']],
    [{ issuer: 'https://elsewhere.example', audiences: ['vault'] }, ['issuer', 'audience']],
    [{ audiences: ['vault', 'https://kubernetes.default.svc.cluster.local'] }, []],
  ])('judges times, key, issuer and audience (%#)', async (options, checks) => {
    expect(await failedChecks(token, options)).toEqual(checks);
  });

  it('refuses an unsigned token, an HMAC by the public key, and a wrong key ID', async () => {
    const claims = () => new SignJWT(decodeJwt(token).claims);
    const secret = Buffer.from(publicKeyPem(pair.publicKey));
    const forgeries = [
      `${encoded({ alg: 'none' })}.${token.split('.')[1]}.`,
      await claims().setProtectedHeader({ alg: 'HS256' }).sign(secret),
      await claims()
        .setProtectedHeader({ alg: 'ES256', kid: 'x' })
        .sign(readPrivateKey(pair.pem).object),
    ];
    for (const forgery of forgeries) expect(await failedChecks(forgery)).toEqual(['signature']);
  });

  it('accepts no token with a character changed', () => {
    const outcome = (text) => {
      try {
        return verifyJwt(decodeJwt(text), { keys: [pair], now }).problems[0]?.check;
      } catch (error) {
        return error.code;
      }
    };
    // The last character has bits that base64 does not use.
    fc.assert(
      fc.property(fc.nat(token.length - 2), fc.constantFrom(...'Aa0-_.!'), (index, character) => {
        fc.pre(token[index] !== character);
        const changed = token.slice(0, index) + character + token.slice(index + 1);
        expect(['signature', 'INVALID_TOKEN']).toContain(outcome(changed));
      }),
      { seed: 5, numRuns: 500 },
    );
  });

  it('reads a PKCS#1 public key, and refuses a file with no key', async () => {
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const signing = fileOf(privateKey.export({ type: 'pkcs8', format: 'pem' }));
    const made = await createServiceAccountToken({ ...account, key: signing });
    const pkcs1 = fileOf(createPublicKey(privateKey).export({ type: 'pkcs1', format: 'pem' }));
    expect(await failedChecks(made.token, { keys: [pkcs1] })).toEqual([]);
    await expect(verify(token, { keys: [fileOf('{"keys":[]}')] })).rejects.toThrow(
      'f: holds no RSA',
    );
  });

  it('exits 0, 1 or 2, and never prints the token', async () => {
    const { token: fresh } = await createServiceAccountToken({ ...account, key, now: new Date() });
    const run = (file, keyFile, input) =>
      pki(['token', 'sa', 'verify', file, '--key', keyFile], { input });
    const results = await Promise.all([
      run('-', key, fresh),
      run('-', otherKey, fresh),
      run('-', key, `${fresh}.more`),
      run(fresh, key),
    ]);
    expect(results.map(({ code }) => code)).toEqual([0, 1, 2, 2]);
    expect(results[1].stdout).toContain("the token's signature is by none of the keys");
    expect(JSON.stringify(results)).not.toContain(fresh.split('.')[2]);
  });
});

describeWith(['openssl'], 'verifying with a certificate', () => {
  it('takes its public key', async () => {
    const certificate = await execOk(program('openssl'), [
      'req',
      '-x509',
      '-key',
      key,
      '-subj',
      '/CN=sa',
    ]);
    expect(await failedChecks(token, { keys: [fileOf(certificate)] })).toEqual([]);
  });
});

describe('the discovery document', () => {
  it('needs an https issuer, which the JWKS does not', async () => {
    const options = { keys: [key], issuer: 'api' };
    expect(await exportJwks(options)).toMatchObject({
      jwks: { keys: [{ alg: 'ES256' }] },
      discovery: undefined,
    });
    await expect(exportJwks({ ...options, discovery: true })).rejects.toThrow(
      'can have no discovery',
    );
  });
});
