import { createECDH, createPrivateKey, X509Certificate } from 'node:crypto';
import fc from 'fast-check';
import { PkiError } from '../../src/support/errors.ts';
import { describe, expect, it } from 'vitest';
import { DAY, MINUTE, parseDuration, YEAR } from '../../src/support/duration.ts';
import {
  isIssuedBy,
  parseCertificate,
  readCertificates,
  certificatePem,
} from '../../src/x509/certificate.ts';
import { decodeOid, Element, encodeOid } from '../../src/x509/der.ts';
import { buildExtensions, EXTENSION, USAGES } from '../../src/x509/extensions.ts';
import {
  generateKey,
  KEY_ALGORITHMS,
  encryptedKeyPem,
  readPrivateKey,
} from '../../src/x509/keys.ts';
import { buildName, kubernetesGroups, kubernetesUser } from '../../src/x509/name.ts';
import { parseSan, parseSans } from '../../src/x509/san.ts';
import { signCertificate } from '../../src/x509/sign.ts';

const SEEDED = { seed: 20270102, numRuns: 200 };
const now = new Date('2030-06-01T12:00:00Z');
const key = readPrivateKey((await generateKey('ecdsa-p256')).pem);
const specOf = (overrides = {}, purpose = {}) => ({
  subject: buildName([{ type: 'CN', value: 'leaf' }]),
  publicKey: key.publicKey,
  extensions: buildExtensions({ usages: ['client auth'], sans: [], isCA: false, ...purpose }),
  lifetime: YEAR,
  ...overrides,
});
const caSpec = (overrides) =>
  specOf(
    { subject: buildName([{ type: 'CN', value: 'ca' }]), lifetime: 100 * YEAR, ...overrides },
    { usages: ['cert sign'], isCA: true },
  );
const ca = { key, certificate: (await signCertificate(caSpec(), { key }, now)).certificate };
const sign = async (spec, signer = ca) => (await signCertificate(spec, signer, now)).certificate;
const codeOf = (work) => {
  try {
    work();
  } catch (error) {
    // Any other error is a crash, and must fail the test.
    if (!(error instanceof PkiError)) throw error;
    return error.code;
  }
};

describe('a signed certificate', () => {
  it('carries any user and groups unchanged, as OpenSSL reads them too', async () => {
    const text = fc.oneof(
      fc.string({ minLength: 1 }),
      fc.string({ unit: 'grapheme', minLength: 1, maxLength: 90 }),
    );
    await fc.assert(
      fc.asyncProperty(text, fc.array(text, { maxLength: 4 }), async (user, groups) => {
        const attributes = [
          ...groups.map((value) => ({ type: 'O', value })),
          { type: 'CN', value: user },
        ];
        const { subject, der } = await sign(specOf({ subject: buildName(attributes) }));
        expect([kubernetesUser(subject), kubernetesGroups(subject)]).toEqual([user, groups]);
        const theirs = new X509Certificate(der).toLegacyObject().subject;
        expect([theirs.CN, [theirs.O ?? []].flat()]).toEqual([user, groups]);
      }),
      SEEDED,
    );
  });

  it('carries any usages and addresses', async () => {
    const addresses = fc.array(fc.oneof(fc.ipV4(), fc.ipV6()), { minLength: 1 });
    await fc.assert(
      fc.asyncProperty(fc.subarray([...USAGES]), addresses, async (usages, hosts) => {
        const sans = parseSans(hosts);
        const certificate = await sign(specOf({}, { usages, sans }));
        expect([...(certificate.keyUsages ?? []), ...(certificate.extendedUsages ?? [])]).toEqual(
          usages,
        );
        expect(certificate.sans).toEqual(sans);
        for (const { value } of sans)
          expect(new X509Certificate(certificate.der).checkIP(value)).toBe(value);
      }),
      SEEDED,
    );
  });

  it('is backdated, lasts from now on either side of 2050, and has a short positive serial', async () => {
    await fc.assert(
      fc.asyncProperty(fc.integer({ min: 1, max: 99 * 365 }), async (days) => {
        const certificate = await sign(specOf({ lifetime: days * DAY }));
        const theirs = new X509Certificate(certificate.der);
        expect(Date.parse(theirs.validFrom)).toBe(+now - 5 * MINUTE);
        expect([Date.parse(theirs.validTo), +certificate.notAfter]).toEqual([
          +now + days * DAY,
          +now + days * DAY,
        ]);
        expect(theirs.serialNumber.toLowerCase()).toBe(certificate.serial);
        expect(certificate.serial).toMatch(/^([0-7].{39}|.{30,38})$/);
      }),
      SEEDED,
    );
  });

  it('ends with its issuer, and says so', async () => {
    const { certificate, cutShort } = await signCertificate(
      specOf({ lifetime: 200 * YEAR }),
      ca,
      now,
    );
    expect([certificate.notAfter, cutShort]).toEqual([ca.certificate.notAfter, true]);
  });

  it("copies the issuer's stored key identifier", async () => {
    const stored = {
      oid: EXTENSION.subjectKeyId,
      critical: false,
      value: Buffer.from('0403010203', 'hex'),
    };
    const certificate = await sign(caSpec({ extensions: [...caSpec().extensions, stored] }), {
      key,
    });
    expect((await sign(specOf(), { key, certificate })).authorityKeyId.toString('hex')).toBe(
      '010203',
    );
  });

  it.each(KEY_ALGORITHMS.filter((name) => !/3072|4096/.test(name)))(
    'verifies when signed with %s',
    async (algorithm) => {
      const own = readPrivateKey((await generateKey(algorithm)).pem);
      const certificate = await sign(caSpec({ publicKey: own.publicKey }), { key: own });
      const leaf = await sign(specOf(), { key: own, certificate });
      expect(certificate.keyAlgorithm).toBe(algorithm);
      expect(
        new X509Certificate(leaf.der).verify(new X509Certificate(certificate.der).publicKey),
      ).toBe(true);
      expect([isIssuedBy(leaf, certificate), isIssuedBy(leaf, ca.certificate)]).toEqual([
        true,
        false,
      ]);
    },
  );

  it('is refused by an expired CA, a leaf, and the wrong key, before any signature', async () => {
    const other = readPrivateKey((await generateKey('ecdsa-p256')).pem);
    const [unused, leaf] = [{ ...key, sign: () => expect.unreachable() }, await sign(specOf())];
    await expect(
      signCertificate(specOf(), { ...ca, key: unused }, new Date('2200-01-01')),
    ).rejects.toMatchObject({ code: 'CA_EXPIRED' });
    await expect(sign(specOf(), { key: unused, certificate: leaf })).rejects.toMatchObject({
      code: 'CA_INVALID',
    });
    await expect(
      sign(specOf(), { ...ca, key: { ...unused, publicKey: other.publicKey } }),
    ).rejects.toMatchObject({ code: 'KEY_MISMATCH' });
  });

  it("is refused for a name outside its CA's constraints, before any signature", async () => {
    // Permits the DNS name "a" alone.
    const value = Buffer.from('3007a0053003820161', 'hex');
    const constraints = { oid: EXTENSION.nameConstraints, critical: true, value };
    const extensions = [...caSpec().extensions, constraints];
    const certificate = await sign(caSpec({ extensions }), { key });
    const unused = { ...key, sign: () => expect.unreachable() };
    await expect(
      sign(specOf({}, { sans: parseSans(['b']) }), { key: unused, certificate }),
    ).rejects.toMatchObject({ code: 'ISSUANCE_REFUSED' });
  });

  it('is refused from a signer that holds another key than it claims', async () => {
    const other = readPrivateKey((await generateKey('ecdsa-p256')).pem);
    const mistaken = { ...ca, key: { ...other, publicKey: key.publicKey } };
    for (let attempt = 0; attempt < 2; attempt++)
      await expect(sign(specOf(), mistaken)).rejects.toMatchObject({ code: 'KEY_MISMATCH' });
  });
});

it('gives each P-256 key a secret of its own, which belongs to its public half', async () => {
  const keys = await Promise.all(Array.from({ length: 300 }, () => generateKey('ecdsa-p256')));
  const derived = keys.map(({ pem }) => {
    const check = createECDH('prime256v1');
    check.setPrivateKey(createPrivateKey(pem).export({ format: 'jwk' }).d, 'base64url');
    return check.getPublicKey('hex');
  });
  expect(derived).toEqual(keys.map(({ publicKey }) => publicKey.subarray(-65).toString('hex')));
  expect(new Set(derived).size).toBe(300);
});

describe('reading', () => {
  it('gives a certificate or a clear error for any damage', async () => {
    const { der } = await sign(specOf({}, { sans: parseSans(['a.example', '::1']) }));
    fc.assert(
      fc.property(fc.nat(der.length - 1), fc.nat(255), (index, byte) => {
        const damaged = Buffer.from(der).fill(byte, index, index + 1);
        expect([undefined, 'INVALID_CERTIFICATE']).toContain(
          codeOf(() => parseCertificate(damaged)),
        );
        expect(codeOf(() => parseCertificate(der.subarray(0, index)))).toBe('INVALID_CERTIFICATE');
      }),
      { ...SEEDED, numRuns: 2000 },
    );
  });

  it('takes PEM with a BOM, CRLF, indentation and text around it', () => {
    const typed = `\uFEFFnote\n${certificatePem(ca.certificate)}more`.replaceAll('\n', '\r\n  ');
    expect(readCertificates(Buffer.from(typed))[0].sha256).toBe(ca.certificate.sha256);
  });

  it('takes a key in DER or encrypted, and tells a missing passphrase from a wrong one', async () => {
    for (const type of ['sec1', 'pkcs8']) {
      expect(readPrivateKey(key.object.export({ type, format: 'der' })).publicKey).toEqual(
        key.publicKey,
      );
    }
    const locked = await encryptedKeyPem(key, 'right');
    expect(createPrivateKey({ key: locked, passphrase: 'right' }).equals(key.object)).toBe(true);
    expect(codeOf(() => readPrivateKey(locked))).toBe('KEY_ENCRYPTED');
    expect(codeOf(() => readPrivateKey(locked, 'wrong'))).toBe('WRONG_PASSPHRASE');
  });

  it('round-trips object identifiers', () => {
    fc.assert(
      fc.property(
        fc.array(fc.bigInt({ min: 0n, max: 2n ** 128n }), { minLength: 1, maxLength: 5 }),
        (arcs) => {
          const oid = [2, ...arcs].join('.');
          expect(decodeOid(new Element(encodeOid(oid)))).toBe(oid);
        },
      ),
      SEEDED,
    );
  });

  it.each([
    ['API.Example.', 'dns', 'api.example'],
    ['*.example.com', 'dns', '*.example.com'],
    ['bücher.example', 'dns', 'xn--bcher-kva.example'],
    ['[FD00:0::1]', 'ip', 'fd00::1'],
    ['::ffff:10.0.0.1', 'ip', '10.0.0.1'],
    ['spiffe://prod/web', 'uri', 'spiffe://prod/web'],
    ['ops@example.com', 'email', 'ops@example.com'],
  ])('the host %s', (text, type, value) => expect(parseSan(text)).toEqual({ type, value }));

  it.each([
    'a.*.example',
    '10.0.0.256',
    '010.0.0.1',
    '10.1',
    'host:6443',
    'a b',
    '-a',
    'fe80::1%eth0',
  ])('refuses the host %s', (text) => expect(codeOf(() => parseSan(text))).toBe('INVALID_NAME'));

  it('durations', () => {
    expect(['1h30m', '1.5d', '1y', '8760h'].map(parseDuration)).toEqual([
      90 * MINUTE,
      1.5 * DAY,
      YEAR,
      YEAR,
    ]);
    for (const text of ['', '30', '1M', '-1h', '1h x', '9999y']) {
      expect(codeOf(() => parseDuration(text))).toBe('INVALID_DURATION');
    }
  });
});
