import { describe, expect, test } from 'vitest';
import { isIssuedBy } from '../../src/x509/certificate.ts';
import { EXTENSION } from '../../src/x509/extensions.ts';
import { encryptedKeyPem, readPrivateKey } from '../../src/x509/keys.ts';
import { formatName } from '../../src/x509/name.ts';
import { readRequest } from '../../src/x509/request.ts';
import { CA, caFiles, ours } from './dialect.ts';

const initCa = (csr, options) => ours('gencert -initca csr', { csr }, options);
const root = await initCa({ CN: 'root' });
const ca = caFiles(root);
const configOf = (profile, base) => ({
  signing: { default: base, profiles: { p: { usages: ['signing'], expiry: '1h', ...profile } } },
});
const gencert = (csr, profile, flags = '', issuer = ca) =>
  ours(`gencert ${CA} -config config -profile p ${flags}csr`, {
    ...issuer,
    csr,
    config: configOf(profile),
  });
const hostsOf = ({ certificate }) => certificate.sans.map(({ type, value }) => `${type} ${value}`);
const oidsOf = ({ certificate }) => certificate.extensions.map(({ oid }) => oid);
const hoursOf = ({ certificate }) => Math.round((certificate.notAfter - Date.now()) / 3_600_000);
const IS_CA = { usages: ['cert sign'], ca_constraint: { is_ca: true } };
const leaf = { CN: 'leaf' };

describe('where cfssl is silently wrong', () => {
  test('an unknown profile, usage or restriction is an error with its place', async () => {
    const files = { ...ca, csr: leaf, config: configOf({}) };
    await expect(ours(`gencert ${CA} -config config -profile q csr`, files)).rejects.toMatchObject({
      message: expect.stringContaining('config: unknown profile "q"'),
      hint: 'did you mean "p"?',
    });
    await expect(ours(`gencert ${CA} -profile p csr`, files)).rejects.toThrow(/no -config/);
    await expect(
      ours(`gencert ${CA} -config config -profile constructor csr`, files),
    ).rejects.toThrow(/unknown profile/);
    await expect(gencert(leaf, { usages: ['signing', 'server-auth'] })).rejects.toThrow(
      /config:1: signing.profiles.p.usages\[1\]: unknown usage "server-auth"/,
    );
    await expect(gencert(leaf, { name_whitelst: 'x' })).rejects.toThrow(
      /name_whitelst: unknown key/,
    );
    for (const key of ['permitted_domains', 'max_path_len', 'expiri'])
      await expect(gencert(leaf, { [key]: 1 })).rejects.toThrow(`p.${key}: unknown key`);
    await expect(initCa({ CN: 'a', ca: { pathlength: 0 } })).rejects.toThrow(/ca.pathlength: unk/);
  });

  test('a harmless unknown key is passed over with a warning, and an empty string without', async () => {
    const csr = { CN: 'a', _comment: 'x', host: ['a'], Names: [{ S: 'Ohio', O: 'dev' }] };
    const { certificate, warnings } = await gencert(csr, { is_ca: false, backdate: '' });
    expect(formatName(certificate.subject)).toBe('O=dev, CN=a');
    expect(warnings.map((warning) => warning.replace(/^.*:1: /, ''))).toEqual([
      '_comment: unknown key, ignored as by cfssl',
      'host: unknown key, ignored as by cfssl; did you mean "hosts"?',
      'Names[0].S: unknown key, ignored as by cfssl',
      'signing.profiles.p.is_ca: unknown key, ignored as by cfssl',
    ]);
    expect(hoursOf(await initCa({ CN: 'a', ca: { expiry: '' } }))).toBe(43800);
  });

  test('a fault in a profile that is not used stops nothing', async () => {
    const config = configOf({});
    config.signing.profiles.other = { usages: ['nonsense'], remote: 'far' };
    const words = `gencert ${CA} -config config -profile p csr`;
    expect((await ours(words, { ...ca, csr: leaf, config })).warnings).toEqual([]);
  });

  test('hosts that Go would refuse are mended or left out, each with a warning', async () => {
    const hosts = ['', 'a.test.', '10.0.0.0/24', 'b.test', 'b.test', 'name:443', 'spiffe://x/y'];
    const result = await gencert({ CN: 'a', hosts });
    expect(hostsOf(result)).toEqual([
      'dns a.test',
      'dns b.test',
      'uri name:443',
      'uri spiffe://x/y',
    ]);
    expect(result.warnings).toEqual([
      'an empty host is left out',
      'the host "a.test." is written as "a.test"',
      '"10.0.0.0/24" is not a host name or an IP address; it is left out',
      'the host "b.test" is repeated; it is written once',
      `the host "name:443" is written as a URI, which matches no server's name`,
    ]);
    expect(hostsOf(await gencert({ CN: 'a', hosts }, {}, '-hostname=c,,::1 '))).toEqual([
      'dns c',
      'ip ::1',
    ]);
    expect((await gencert({ CN: 'a', hosts }, {}, '-loglevel=3 ')).warnings).toEqual([]);
  });

  test('a leaf ends with its CA; an expired CA signs nothing, but is renewed', async () => {
    const result = await gencert(leaf, { expiry: '876000h' });
    expect(result.certificate.notAfter).toEqual(root.certificate.notAfter);
    expect(result.warnings).toEqual([expect.stringContaining('ends with its CA')]);
    const old = caFiles(await initCa({ CN: 'old' }, { now: new Date('2001-01-01') }));
    await expect(gencert(leaf, {}, '', old)).rejects.toMatchObject({ code: 'CA_EXPIRED' });
    expect(hoursOf(await ours(`gencert -renewca ${CA}`, old))).toBe(43800);
  });

  test('a missing CA or key is an error, never a new key', async () => {
    await expect(ours('gencert csr', { csr: leaf })).rejects.toThrow('-ca is required');
    await expect(ours('gencert -initca -ca-key gone csr', { csr: leaf })).rejects.toThrow(
      /no such file/,
    );
    const { key } = await initCa({ CN: 'other' });
    await expect(gencert(leaf, {}, '', { ...ca, 'ca-key.pem': key })).rejects.toThrow(
      /not the key of/,
    );
    const bundle = { ...ca, 'ca.pem': root.cert.repeat(2) };
    await expect(gencert(leaf, {}, '', bundle)).rejects.toThrow(/holds 2 certificates/);
  });

  test('-renewca makes no root of an intermediate or a leaf', async () => {
    const renew = async (profile) =>
      ours(`gencert -renewca ${CA}`, caFiles(await gencert(leaf, profile)));
    await expect(renew(IS_CA)).rejects.toThrow(/is an intermediate/);
    await expect(renew({})).rejects.toThrow(/is not a CA/);
    await expect(ours(`gencert -renewca ${CA} -profile p`, ca)).rejects.toThrow(
      /takes no -profile/,
    );
  });

  test('gencrl refuses a serial that is not decimal', async () => {
    const files = { ...ca, serials: '1\r\nAB:CD\r\n' };
    await expect(ours('gencrl serials ca.pem ca-key.pem', files)).rejects.toThrow(
      /serials:2: not a decimal/,
    );
  });
});

describe('what restricts issuance is honoured or refused', () => {
  test('name_whitelist binds the CN and every name, from any source', async () => {
    const profile = { name_whitelist: String.raw`(?i)\A[a-z\-]+\.test\z` };
    expect(hostsOf(await gencert({ CN: 'A-b.test', hosts: ['10.0.0.1'] }, profile))).toEqual([
      'ip 10.0.0.1',
    ]);
    const refused = [
      [{ CN: 'a.test.evil' }, ''],
      [{ CN: 'a.test\nevil' }, ''],
      [{ CN: 'a.test', hosts: ['evil'] }, ''],
      [{ CN: 'a.test', hosts: ['me@evil'] }, ''],
      [{ CN: 'a.test', hosts: ['https://evil'] }, ''],
      [{ CN: 'a.test' }, '-hostname=evil '],
      [{ CN: 'a.test' }, '-cn=evil '],
    ];
    for (const [csr, flags] of refused) {
      await expect(gencert(csr, profile, flags)).rejects.toThrow(/does not match .*name_whitelist/);
    }
    await expect(gencert(leaf, { name_whitelist: '[[:alpha:]]' })).rejects.toThrow(
      /not a supported/,
    );
  });

  test('CSRWhitelist keeps only what it lists', async () => {
    const csr = { CN: 'a', hosts: ['a.test', '10.0.0.1'] };
    const result = await gencert(csr, { CSRWhitelist: { PublicKey: true, DNSNames: true } });
    expect([result.certificate.subject.attributes, hostsOf(result)]).toEqual([[], ['dns a.test']]);
    await expect(gencert(csr, { CSRWhitelist: { Subject: true } })).rejects.toThrow(/PublicKey/);
  });

  test.each([
    ['remote', 'far'],
    ['auth_remote', { remote: 'far', auth_key: 'k' }],
    ['auth_key', 'k'],
    ['prev_auth_key', 'k'],
    ['ct_log_servers', ['log']],
    ['cert_store', 'db'],
    ['lint_error_level', 5],
    ['ClientProvidesSerialNumbers', true],
  ])('%s is refused', async (key, value) => {
    await expect(gencert(leaf, { [key]: value })).rejects.toMatchObject({
      code: 'UNSUPPORTED',
      message: expect.stringContaining(`signing.profiles.p.${key}: `),
    });
  });

  test('dates are as the profile fixes them', async () => {
    const now = new Date(Math.floor(Date.now() / 1000) * 1000);
    const at = (hours) => new Date(now.getTime() + hours * 3_600_000);
    const dates = async (profile) => {
      const files = { ...ca, csr: leaf, config: configOf(profile) };
      const { certificate } = await ours(`gencert ${CA} -config config -profile p csr`, files, {
        now,
      });
      return [certificate.notBefore, certificate.notAfter];
    };
    expect(await dates({ backdate: '2h' })).toEqual([at(-2), at(1)]);
    expect(await dates({ not_before: at(5) })).toEqual([at(5), at(6)]);
    expect(await dates({ not_before: at(-9), not_after: at(-3) })).toEqual([at(-9), at(-3)]);
    await expect(dates({ not_after: at(-3) })).rejects.toThrow(/end before it starts/);
  });

  test("a request for a CA needs a CA profile, within its issuer's path length", async () => {
    const { csr } = await initCa({ CN: 'sub', ca: { pathlen: 1 } });
    const sign = (profile, issuer = ca) =>
      ours(`sign ${CA} -config config -profile p csr`, {
        ...issuer,
        csr,
        config: configOf(profile),
      });
    await expect(sign({})).rejects.toThrow(/request is for a CA/);
    expect((await sign(IS_CA)).certificate).toMatchObject({ isCA: true, pathLength: 1 });
    for (const limit of [{ pathlenzero: true }, { pathlen: 1 }]) {
      const issuer = caFiles(await initCa({ CN: 'short', ca: limit }));
      await expect(sign(IS_CA, issuer)).rejects.toThrow(/has path length/);
    }
    const unlimited = await initCa({ CN: 'root', ca: { pathlen: 0 } });
    expect(unlimited.certificate.pathLength).toBeUndefined();
    expect(unlimited.warnings).toEqual(['"pathlen": 0 is no limit without "pathlenzero"']);
  });

  test('extensions are copied only as the profile allows, and never over its own', async () => {
    const custom = { Id: [1, 2, 3, 4], Value: 'BQA=' };
    const anyUsage = { Id: [2, 5, 29, 37], Value: 'MAYGBFUdJQA=' };
    const csr = { CN: 'a', extensions: [custom, anyUsage] };
    const plain = await gencert(csr);
    expect(oidsOf(plain)).not.toContain('1.2.3.4');
    expect(plain.warnings).toEqual([expect.stringContaining('1.2.3.4 is left out')]);
    const copied = await gencert(csr, { copy_extensions: true });
    expect(oidsOf(copied)).toContain('1.2.3.4');
    expect(copied.certificate.extendedUsages).toBeUndefined();
    await expect(
      gencert(csr, { copy_extensions: true, allowed_extensions: ['1.2.5'] }),
    ).rejects.toThrow(/allowed_extensions/);
    const constrained = {
      CN: 'a',
      extensions: [{ Id: [2, 5, 29, 30], Value: 'MAqgCDAGggR0ZXN0' }],
    };
    expect(oidsOf(await gencert(constrained, IS_CA))).toContain(EXTENSION.nameConstraints);
    const bound = caFiles(await initCa(constrained));
    expect(hostsOf(await gencert({ CN: 'a', hosts: ['a.test'] }, {}, '', bound))).toEqual([
      'dns a.test',
    ]);
    await expect(gencert({ CN: 'a', hosts: ['a.other'] }, {}, '', bound)).rejects.toThrow(
      /a\.other/,
    );
  });

  test('usages and expiry in a CSR file can only take away', async () => {
    const profile = { usages: ['signing', 'client auth', 'server auth'], expiry: '9h' };
    const result = await gencert({ CN: 'a', usages: ['client auth'], expiry: '2h' }, profile);
    expect([result.certificate.extendedUsages, hoursOf(result)]).toEqual([['client auth'], 2]);
    expect(hoursOf(await gencert({ CN: 'a', expiry: '1y' }, profile))).toBe(9);
    await expect(gencert({ CN: 'a', usages: ['cert sign'] }, profile)).rejects.toThrow(
      /does not grant/,
    );
    await expect(gencert({ CN: 'a', ca: { expiry: '1h' } })).rejects.toThrow(
      /ca: is only for -initca/,
    );
  });

  test('-initca takes a CA profile that is named, and says when -config does not apply', async () => {
    const run = (profile) =>
      ours('gencert -initca -config config -profile p csr', {
        csr: leaf,
        config: configOf(profile),
      });
    const bound = await run({ ...IS_CA, ca_constraint: { is_ca: true, max_path_len: 1 } });
    expect([bound.certificate.pathLength, hoursOf(bound)]).toEqual([1, 1]);
    const free = await run({});
    expect([hoursOf(free), free.warnings]).toEqual([
      43800,
      [expect.stringContaining('-config is for')],
    ]);
    await expect(run({ name_whitelist: 'x' })).rejects.toThrow(/restricts names/);
  });

  test('a request with a forged signature is refused', async () => {
    const { der } = readRequest((await ours('genkey csr', { csr: leaf })).csr);
    const forged = Buffer.from(der.toString('latin1').replace('leaf', 'root'), 'latin1');
    const csr = `-----BEGIN CERTIFICATE REQUEST-----\n${forged.toString('base64')}\n-----END CERTIFICATE REQUEST-----`;
    await expect(ours(`sign ${CA} csr`, { ...ca, csr })).rejects.toThrow(
      /signature does not match/,
    );
  });

  test.each([
    'serve -port 8888',
    'scan x',
    'bundle -cert x',
    'ocspsign',
    '-loglevel=1 ocspserve',
    'gencert -remote=far csr',
    'sign -db-config=db csr',
    'certinfo -serial 1',
  ])('%s says that it is left out', async (words) => {
    await expect(ours(words)).rejects.toThrow(/is left out/);
  });
});

describe("beyond Debian's cfssl", () => {
  test('-cn, Ed25519, E and OID, and keys in any case', async () => {
    const csr = {
      cn: 'a',
      KEY: { Algo: 'ed25519' },
      Names: [{ e: 'a@b.test', OID: { '2.5.4.12': 't' } }],
    };
    const { certificate } = await gencert(csr, {}, '--cn b ');
    expect(formatName(certificate.subject)).toBe('CN=b, emailAddress=a@b.test, 2.5.4.12=t');
    expect(certificate.keyAlgorithm).toBe('ed25519');
  });

  test('file:, env: and CFSSL_CA_PK_PASSWORD', async () => {
    const KEY = await encryptedKeyPem(readPrivateKey(root.key), 'secret');
    const run = (password) =>
      ours(
        'gencert -ca env:CERT -ca-key env:KEY csr',
        { csr: leaf },
        { env: { CERT: root.cert, KEY, CFSSL_CA_PK_PASSWORD: password } },
      );
    expect(isIssuedBy((await run('secret')).certificate, root.certificate)).toBe(true);
    await expect(run('other')).rejects.toThrow('env:KEY: the passphrase is wrong');
    await expect(ours('certinfo -cert file:gone.pem')).rejects.toThrow(/^gone.pem: no such file/);
  });

  test('gencsr asks again for a certificate or a file, on the key given', async () => {
    const { cert, key, certificate } = await gencert({ CN: 'a', hosts: ['a.test'] });
    const { subject, publicKey, sans } = certificate;
    const again = await ours('gencsr -key key -cert cert', { cert, key });
    expect([readRequest(again.csr), again.key]).toMatchObject([{ subject, publicKey, sans }, key]);
    const other = await ours('gencsr -key key -hostname b.test csr', { key, csr: leaf });
    expect(readRequest(other.csr)).toMatchObject({ publicKey, sans: [{ value: 'b.test' }] });
  });

  test('selfsign keeps the hosts, and says that HOSTNAME is not one', async () => {
    const result = await ours('selfsign b.test csr', { csr: { CN: 'a', hosts: ['a.test'] } });
    expect([hostsOf(result), hoursOf(result)]).toEqual([['dns a.test'], 2190]);
    expect(result.warnings).toEqual([expect.stringContaining('"b.test" is not among the hosts')]);
  });

  test('flags are read as Go reads them, and after an operand too', async () => {
    const words = `gencert --initca=false -hostname a ${CA} csr -hostname=b -remote= -label x`;
    const result = await ours(words, { ...ca, csr: leaf });
    expect(hostsOf(result)).toEqual(['dns b']);
    expect(result.warnings).toEqual([
      '-hostname is given more than once; the last one counts',
      '-label has no effect on gencert',
    ]);
    await expect(ours('gencert -hostnme=a')).rejects.toMatchObject({
      hint: 'did you mean "-hostname"?',
    });
    await expect(ours('gencert -ca')).rejects.toThrow('-ca needs a value');
    await expect(ours('genkey a b')).rejects.toThrow('unexpected argument "b"');
    expect((await ours('sign -h')).output).toContain('cfssl sign -ca CERT');
    expect((await ours('version')).output).toMatch(/^Version: 1\.6\.5\nRuntime: kube-pki /);
  });
});

test("a policy's notice may be any text, and the URL of its statement only ASCII", async () => {
  const withQualifier = (Type) =>
    gencert(
      { CN: 'a' },
      { policies: [{ ID: '1.2.3', Qualifiers: [{ Type, Value: 'http://密' }] }] },
    );
  expect((await withQualifier('id-qt-unotice')).certificate.der.includes('http://密')).toBe(true);
  await expect(withQualifier('id-qt-cps')).rejects.toThrow('must be ASCII');
});
