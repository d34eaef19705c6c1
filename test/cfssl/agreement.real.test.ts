import { readdirSync } from 'node:fs';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { isIssuedBy, readCertificates } from '../../src/x509/certificate.ts';
import { parseCrl } from '../../src/x509/crl.ts';
import { EXTENSION, USAGES } from '../../src/x509/extensions.ts';
import { readRequest } from '../../src/x509/request.ts';
import { execOk, pkiOk, snapshot, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';
import { CA, caFiles, commandLine, ours } from './dialect.ts';

const theirOutput = (words, files) => execOk(program('cfssl'), commandLine(words, files));
const theirs = async (words, files) => JSON.parse(await theirOutput(words, files));

/** Every field but the serial, the dates, and what follows from the key. */
function fieldsOf(pem, ignored = [EXTENSION.subjectKeyId]) {
  const certificate = readCertificates(pem)[0];
  const { version, keyAlgorithm, signatureAlgorithm, subject, issuer } = certificate;
  const extensions = certificate.extensions.map(({ oid, critical, value }) => [
    oid,
    ignored.includes(oid) ? critical : `${critical} ${value.toString('hex')}`,
  ]);
  return {
    version,
    keyAlgorithm,
    signatureAlgorithm,
    subject: subject.der.toString('hex'),
    issuer: issuer.der.toString('hex'),
    hours: Math.round((certificate.notAfter - certificate.notBefore) / 3_600_000),
    ...Object.fromEntries(extensions),
  };
}

const requestFields = (pem) => {
  const { subject, keyAlgorithm, signatureAlgorithm, sans } = readRequest(pem);
  return { subject: subject.der.toString('hex'), keyAlgorithm, signatureAlgorithm, sans };
};

async function expectAgreement(words, files, ignored) {
  const [their, our] = await Promise.all([theirs(words, files), ours(words, files)]);
  expect(Object.keys(JSON.parse(our.output))).toEqual(Object.keys(their));
  expect(fieldsOf(our.cert, ignored)).toEqual(fieldsOf(their.cert, ignored));
  return { their, our };
}

const optional = (fields) => fc.record(fields, { requiredKeys: [] });
const text = fc.oneof(
  fc.constantFrom('system:masters', 'a, b+c', '#41', 'R&D *', '"q" \\', '北京', '${node}', ' x '),
  fc.string({ minLength: 1, maxLength: 70 }),
);
const hosts = fc.shuffledSubarray(
  ['kubernetes', 'Api.Example.org', '*.svc.test', '10.96.0.1', 'fd00::1', 'ops@example.org'],
  { minLength: 1 },
);
const csrFile = fc
  .tuple(
    text,
    optional({
      names: fc.array(optional({ C: text, ST: text, L: text, O: text, OU: text }), {
        maxLength: 3,
      }),
      hosts,
      serialnumber: fc.constant('A-17'),
      key: fc.constantFrom(...[256, 384, 521].map((size) => ({ algo: 'ecdsa', size }))),
    }),
  )
  .map(([CN, rest]) => ({ CN, ...rest }));
const urls = {
  crl_url: fc.constantFrom('http://a.test/crl', 'http://b.test/crl'),
  ocsp_url: fc.constantFrom('http://a.test/ocsp', 'http://b.test/ocsp'),
  issuer_urls: fc.subarray(['http://a.test/ca', 'http://b.test/ca'], { minLength: 1 }),
};
const policy = fc.record({
  ID: fc.constantFrom('2.23.140.1.2.1', '1.3.6.1.4.1.99999.1'),
  Qualifiers: fc.subarray([
    { Type: 'id-qt-cps', Value: 'http://a.test/cps' },
    { Type: 'id-qt-unotice', Value: 'Für Tests' },
  ]),
});
const profile = fc
  .tuple(
    fc.shuffledSubarray(
      USAGES.filter((usage) => usage !== 'content commitment'),
      { minLength: 1 },
    ),
    fc.integer({ min: 1, max: 20_000 }),
    optional({
      ...urls,
      ocsp_no_check: fc.boolean(),
      policies: fc.array(policy, { maxLength: 1 }),
      ca_constraint: fc.constantFrom(
        { is_ca: true },
        { is_ca: true, max_path_len: 2 },
        { is_ca: true, max_path_len: 0, max_path_len_zero: true },
      ),
    }),
  )
  .map(([usages, hours, rest]) => ({ usages, expiry: `${hours}h`, ...rest }));
const config = fc.record({
  signing: fc.record({ default: profile, profiles: fc.record({ named: profile }) }),
});
const flags = fc
  .tuple(fc.boolean(), fc.option(hosts))
  .map(([named, list]) => `${named ? ' -profile=named' : ''}${list ? ` -hostname=${list}` : ''}`);
const check = (numRuns, ...parts) => fc.assert(fc.asyncProperty(...parts), { seed: 7, numRuns });

describeWith(['cfssl', 'cfssljson'], "against cfssl's own programs", () => {
  const root = { CN: 'root', names: [{ O: 'b' }, { O: 'a' }], key: { algo: 'rsa', size: 2048 } };
  let ca;
  beforeAll(async () => {
    ca = caFiles(await theirs('gencert -initca root', { root }));
  });

  test('gencert agrees on generated files', () =>
    check(80, csrFile, config, flags, async (csr, config, flags) => {
      const words = `gencert ${CA} -config config${flags} csr`;
      const { their, our } = await expectAgreement(words, { ...ca, csr, config });
      // The old cfssl leaves -hostname out of the request.
      const ignored = flags.includes('-hostname') ? { sans: [] } : {};
      expect({ ...requestFields(our.csr), ...ignored }).toEqual({
        ...requestFields(their.csr),
        ...ignored,
      });
    }));

  test("sign agrees, key identifier included, on either side's request", () =>
    check(40, csrFile, config, flags, fc.boolean(), async (file, config, flags, isOurs) => {
      // The old cfssl drops a request's e-mail addresses.
      const hosts = file.hosts?.filter((host) => !host.includes('@'));
      const { csr } = await (isOurs ? ours : theirs)('genkey file', { file: { ...file, hosts } });
      const words = `sign ${CA} -config config${flags} csr`;
      const { their, our } = await expectAgreement(words, { ...ca, csr, config }, []);
      expect(our.csr).toBe(their.csr);
    }));

  test('-initca agrees on generated files', () => {
    const section = fc.constantFrom(
      undefined,
      { expiry: '87600h' },
      { expiry: '1000h', pathlen: 3 },
      { expiry: '24h', pathlen: 0, pathlenzero: true },
    );
    return check(
      30,
      fc.constantFrom('gencert', 'genkey'),
      csrFile,
      section,
      async (name, file, ca) => {
        await expectAgreement(`${name} -initca csr`, { csr: { ...file, ca } });
      },
    );
  });

  test('the defaults, RSA and a SUBJECT file agree', async () => {
    const csr = { CN: 'a', names: [{ O: 'o', OU: 'u' }], key: { algo: 'rsa', size: 2048 } };
    const { our } = await expectAgreement(`gencert ${CA} csr`, { ...ca, csr });
    const subject = { CN: 'b', names: [{ O: 'p' }] };
    await expectAgreement(`sign ${CA} csr subject`, { ...ca, csr: our.csr, subject }, []);
    await expectAgreement(`sign ${CA} -csr csr subject`, { ...ca, csr: our.csr, subject }, []);
    await expectAgreement('selfsign a csr', { csr: { CN: 'a' } });
  });

  test("a CA made again on its key still verifies cfssl's leaves", async () => {
    const leaf = await theirs(`gencert ${CA} csr`, { ...ca, csr: { CN: 'leaf' } });
    for (const words of [`gencert -renewca ${CA}`, 'gencert -initca -ca-key ca-key.pem root']) {
      const { our } = await expectAgreement(words, { ...ca, root }, []);
      expect(isIssuedBy(readCertificates(leaf.cert)[0], our.certificate)).toBe(true);
    }
  });

  test('certinfo agrees', () =>
    check(15, csrFile, async (file) => {
      const { cert, csr } = await theirs(`gencert ${CA} file`, { ...ca, file });
      // The old cfssl drops the leading zero of a byte.
      const padded = (await theirOutput('certinfo -cert cert', { cert })).replace(
        /(?<=_key_id": ".*)\b[0-9A-F]\b/g,
        '0$&',
      );
      expect(JSON.parse((await ours('certinfo -cert cert', { cert })).output)).toEqual(
        JSON.parse(padded),
      );
      const { Attributes: _, ...request } = await theirs('certinfo -csr csr', { csr });
      expect(JSON.parse((await ours('certinfo -csr csr', { csr })).output)).toEqual(request);
    }));

  test('gencrl agrees', async () => {
    const files = { ...ca, serials: `128\n\n${2n ** 158n}\n` };
    const words = 'gencrl serials ca.pem ca-key.pem';
    const outputs = [await theirOutput(words, files), (await ours(words, files)).output];
    const [their, our] = outputs.map((output) => {
      const crl = parseCrl(Buffer.from(output, 'base64'));
      const serials = crl.revoked.map(({ serial }) => serial);
      return [crl.issuer, serials, Math.round((crl.nextUpdate - crl.thisUpdate) / 60_000)];
    });
    expect(our).toEqual(their);
    // The old cfssl takes SECONDS for a file name.
    const short = parseCrl(Buffer.from((await ours(`${words} 3600`, files)).output, 'base64'));
    expect(short.nextUpdate - short.thisUpdate).toBe(3_600_000);
  });

  test.each(['config', 'csr', 'list'])('print-defaults %s agrees', async (kind) => {
    const words = `print-defaults ${kind}`;
    // cfssl lists the kinds in the random order of a Go map.
    const settled = (text) => (kind === 'list' ? text.split('\n').sort() : text);
    expect(settled((await ours(words)).output)).toEqual(settled(await theirOutput(words)));
  });

  test("each side's cfssljson makes the same files of either's output", async () => {
    const [words, files] = ['gencert -initca csr', { csr: { CN: 'ca' } }];
    const [their, { output: our }] = [await theirOutput(words, files), await ours(words, files)];
    const { cert, key, csr } = JSON.parse(our);
    const result = { certificate: cert, private_key: key, certificate_request: csr };
    const cases = [
      [their, ['-bare', 'ca']],
      [our, ['--bare']],
      [JSON.stringify({ success: true, result, errors: [], messages: [] }), ['api']],
    ];
    for (const [input, args] of cases) {
      const [one, other] = [tempDir(), tempDir()];
      await execOk(program('cfssljson'), args, { cwd: one, input });
      await pkiOk(['cfssljson', ...args], { cwd: other, input });
      expect(readdirSync(one)).toHaveLength(3);
      expect(snapshot(other)).toEqual({ ...snapshot(one), '.gitignore': expect.any(String) });
    }
    expect(await pkiOk(['cfssljson', '-bare', '-stdout'], { input: their })).toBe(
      await execOk(program('cfssljson'), ['-bare', '-stdout'], { input: their }),
    );
  });
});
