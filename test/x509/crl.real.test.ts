import fc from 'fast-check';
import { expect, test } from 'vitest';
import { certificatePem } from '../../src/x509/certificate.ts';
import { createCrl, parseCrl } from '../../src/x509/crl.ts';
import { toPem } from '../../src/x509/pem.ts';
import { verifySignature } from '../../src/x509/signature.ts';
import { makePair } from '../cfssl/authority.ts';
import { exec, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';

const ca = await makePair('crl ca');
const now = new Date(Math.floor(Date.now() / 1000) * 1000);

test('any serials and dates come back as given', async () => {
  const entry = fc.record({
    serial: fc.bigInt(1n, 2n ** 159n).map((n) => n.toString(16).replace(/^(?=.(..)*$)/, '0')),
    revokedAt: fc.integer({ min: 0, max: 2 ** 31 - 1 }).map((time) => new Date(time * 2000)),
  });
  const roundTrip = async (revoked) => {
    const crl = parseCrl(await createCrl({ revoked, lifetime: 60_000 }, ca, now));
    expect(crl).toMatchObject({ revoked, thisUpdate: now, number: now.getTime() });
    expect(crl.nextUpdate - now).toBe(60_000);
    expect(crl.issuer.der).toEqual(ca.certificate.subject.der);
    expect(verifySignature(crl, ca.certificate.publicKey)).toBe(true);
  };
  await fc.assert(fc.asyncProperty(fc.array(entry), roundTrip), { seed: 7, numRuns: 50 });
});

test("another CA's key, a negative serial and a cut list are refused", async () => {
  const { key } = await makePair('other');
  const spec = { revoked: [], lifetime: 1000 };
  await expect(createCrl(spec, { ...ca, key }, now)).rejects.toThrow(/does not belong/);
  const revoked = [{ serial: '-01', revokedAt: now }];
  await expect(createCrl({ ...spec, revoked }, ca, now)).rejects.toThrow(/not positive hex/);
  const whole = await createCrl(spec, ca, now);
  expect(() => parseCrl(whole.subarray(0, 50))).toThrow(/cut short/);
});

describeWith(['openssl'], 'openssl', () => {
  test.each(['ecdsa-p384', 'rsa-2048', 'ed25519'])('honours a list by %s', async (algorithm) => {
    const issuer = await makePair('ca', { algorithm });
    const [kept, gone] = [await makePair('kept', { issuer }), await makePair('gone', { issuer })];
    const revoked = [{ serial: gone.certificate.serial, revokedAt: now }];
    const cwd = tempDir({
      ca: certificatePem(issuer.certificate),
      kept: certificatePem(kept.certificate),
      gone: certificatePem(gone.certificate),
      crl: toPem('X509 CRL', await createCrl({ revoked, lifetime: 600_000 }, issuer, now)),
    });
    const args = ['verify', '-crl_check', '-CAfile', 'ca', '-CRLfile', 'crl', 'kept', 'gone'];
    const { stdout, stderr } = await exec(program('openssl'), args, { cwd });
    expect(stdout).toBe('kept: OK\n');
    expect(stderr).toContain('certificate revoked');
  });
});
