import * as fs from 'node:fs';
import { createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { createServer, rootCertificates } from 'node:tls';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { inspect } from '../../src/operations/inspect.ts';
import { probeTls } from '../../src/remote/tls.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import {
  exec,
  execOk,
  pki,
  pkiJson,
  pkiOk,
  PROGRAM,
  read,
  snapshot,
  tempDir,
} from '../harness/pki.ts';
import { freePort } from '../harness/processes.ts';
import { describeWith, program } from '../harness/programs.ts';
import {
  base64,
  embeddedKubeconfig,
  issue,
  kubeconfig,
  opensslTree,
} from '../inventory/fixtures.ts';

let ca, admin;
beforeAll(async () => {
  ca = await issue('kubernetes');
  admin = await issue('root', { issuer: ca, groups: ['system:masters'] });
});

async function itemsOf(content, options) {
  const { items, problems } = await inspect({
    inputs: [join(tempDir({ f: content }), 'f')],
    ...options,
  });
  expect(problems).toEqual([]);
  return items;
}

describeWith(['openssl'], 'files that openssl made', () => {
  let dir;
  beforeAll(async () => (dir = await opensslTree()));

  const leaf = {
    kind: 'certificate',
    user: 'dodo',
    groups: ['dev', 'ops'],
    serial: '1234',
    issuer: 'CN=root',
    sans: ['a.example', '10.0.0.1', 'spiffe://x/y'],
  };
  const request = { kind: 'request', user: 'dodo', signatureValid: true };
  const crl = { kind: 'crl', issuer: 'CN=root', revoked: [{ serial: '1234' }] };
  const key = (format, keyAlgorithm) => ({
    kind: 'private-key',
    format,
    keyAlgorithm,
    encrypted: !keyAlgorithm,
  });
  const formats = {
    leaf: [leaf],
    'leaf.text': [leaf],
    'leaf.bin': [leaf],
    request: [request],
    'request.bin': [request],
    list: [crl],
    'list.bin': [crl],
    p7: [leaf, { subject: 'CN=root', selfSigned: true }, crl],
    'p7.bin': [leaf],
    'p12.bin': [{ kind: 'other', description: expect.stringContaining('`passphrase`') }],
    'root.priv': [key('pkcs8', 'rsa-2048')],
    pkcs1: [key('pkcs1', 'rsa-2048')],
    'pkcs1.bin': [key('pkcs1', 'rsa-2048')],
    'pkcs1.locked': [key('pkcs1')],
    sec1: [key('sec1', 'ecdsa-p256')],
    'sec1.bin': [key('sec1', 'ecdsa-p256')],
    'pkcs8.bin': [key('pkcs8', 'ecdsa-p256')],
    'pkcs8.locked': [key('pkcs8')],
    'pkcs8.locked.bin': [key('pkcs8')],
    ed25519: [key('pkcs8', 'ed25519')],
    public: [{ kind: 'public-key', keyAlgorithm: 'ecdsa-p256' }],
    'public.bin': [{ kind: 'public-key', keyAlgorithm: 'ecdsa-p256' }],
    'pkcs1.public': [{ kind: 'public-key', keyAlgorithm: 'rsa-2048' }],
  };
  test.each(Object.keys(formats))(
    '%s is known by its content, also in bare base64',
    async (name) => {
      const bytes = fs.readFileSync(join(dir, name));
      expect(await itemsOf(bytes)).toMatchObject(formats[name]);
      expect(await itemsOf(`${base64(bytes).replace(/.{76}/g, '$&\r\n')}\n`)).toMatchObject(
        formats[name],
      );
    },
  );

  test('in one folder, keys meet their certificates and issuers their leaves', async () => {
    const before = snapshot(dir);
    const { items } = await pkiJson(['inspect', '.'], { cwd: dir });
    const itemAt = (name) => items.find(({ path }) => path === name);
    expect([
      itemAt('leaf').issuerPath,
      itemAt('list').issuerPath,
      itemAt('pkcs1').certificatePath,
    ]).toEqual(['root', 'root', 'root']);
    expect(snapshot(dir)).toEqual(before);
  });

  test('a passphrase opens keys and PKCS#12, and a wrong one is named', async () => {
    const args = ['inspect', 'p12.bin', 'pkcs1.locked'];
    const { items } = await pkiJson([...args, '--passphrase-file', 'passphrase'], { cwd: dir });
    expect(items).toMatchObject([
      leaf,
      { keyAlgorithm: 'ecdsa-p256' },
      { keyAlgorithm: 'rsa-2048', encrypted: true },
    ]);
    const wrong = await pki(args, { cwd: dir, env: { PKI_PASSPHRASE: 'other' } });
    expect(wrong).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('p12.bin: the password is wrong'),
    });
  });

  test('only --verbose shows the extensions, and it shows every one', async () => {
    const args = ['inspect', 'leaf', 'root'];
    expect(await pkiOk(args, { cwd: dir })).not.toContain('Extension');
    const text = await pkiOk([...args, '--verbose'], { cwd: dir });
    expect(text).toMatch(/Extension 1\.2\.3\.4 \(critical\)\n +hello\n/);
    expect(text).toMatch(/nameConstraints\n +permits example, excludes 10\.9\.0\.0\/16\n/);
    expect(text).toContain('dns:a.example, ip:10.0.0.1, uri:spiffe://x/y');
  });

  test('--verbose shows where to find the issuer and its lists', async () => {
    const cwd = tempDir();
    const extensions = [
      'authorityInfoAccess=OCSP;URI:http://a.example',
      'crlDistributionPoints=URI:http://b.example',
    ];
    const request = 'req -x509 -newkey ed25519 -nodes -keyout key -out crt -subj /CN=a'.split(' ');
    await execOk(
      program('openssl'),
      [...request, ...extensions.flatMap((text) => ['-addext', text])],
      { cwd },
    );
    expect(await pkiOk(['inspect', 'crt', '--verbose'], { cwd })).toMatch(
      /authorityInfoAccess\n +OCSP: http:..a.example\n.*crlDistributionPoints\n +URL: http:..b.example\n/,
    );
  });

  test('no part of a key is printed', async () => {
    const options = { cwd: dir, env: { PKI_PASSPHRASE: 'secret' } };
    const output =
      (await pkiOk(['inspect', '.', '-v'], options)) +
      (await pkiOk(['inspect', '.', '-v', '--json'], options));
    const secret = fs.readFileSync(join(dir, 'sec1.bin')).subarray(7, 39);
    const parts = [
      secret.toString('hex'),
      ...['pkcs1', 'root.priv', 'ed25519'].map((name) => read(dir, name).split('\n').at(-3)),
    ];
    expect(parts.filter((part) => output.includes(part))).toEqual([]);
  });

  test("it agrees with openssl on every certificate in the system's CA store", async () => {
    const system = ['/etc/ssl/certs/ca-certificates.crt', '/etc/ssl/cert.pem'].find(fs.existsSync);
    const pems = (system ? read(system) : rootCertificates.join('\n')).match(
      /-----BEGIN[^]+?END CERTIFICATE-----/g,
    );
    const store = tempDir(Object.fromEntries(pems.map((pem, i) => [`${1000 + i}.pem`, pem])));
    const print =
      'openssl x509 -noout -subject -issuer -serial -dates -fingerprint -sha256 -nameopt utf8,esc_2253,sep_comma_plus_space';
    const lines = await execOk('sh', ['-c', `for f in *.pem; do ${print} -in $f; done`], {
      cwd: store,
    });
    const values = lines
      .trim()
      .split('\n')
      .map((line) => line.replace(/^[^=]*=/, ''));
    const iso = (date) => new Date(date).toISOString().replace('.000', '');
    const expected = pems.map((_, i) => {
      const [subject, issuer, serial, start, end, digest] = values.slice(i * 6);
      return {
        subject,
        issuer,
        serial: serial.toLowerCase(),
        notBefore: iso(start),
        notAfter: iso(end),
        sha256: digest.replaceAll(':', '').toLowerCase(),
      };
    });
    expect(expected.length).toBeGreaterThan(50);
    const { items } = await pkiJson(['inspect', '--verbose', store]);
    expect(items).toMatchObject(expected);
    expect(items.filter(({ selfSigned }) => !selfSigned)).toEqual([]);
  }, 60_000);
});

describe('the text', () => {
  test('leads with the identity, and makes system:masters stand out', async () => {
    const cwd = tempDir({ 'admin.crt': admin.pem });
    const end = admin.certificate.notAfter.toISOString().slice(0, 16).replace('T', ' ');
    expect(await pkiOk(['inspect', 'admin.crt'], { cwd })).toBe(`admin.crt: certificate
  User      root
  Groups    system:masters
  WARNING   system:masters may do anything, and no RBAC rule can take that back
  Purpose   an administrator whom no rule restrains
  Usages    client auth
  Issuer    CN=kubernetes
  Expires   ${end} UTC, in 364d
  Key       ecdsa-p256
`);
  });

  test('describes a certificate at its own file, within 80 columns', async () => {
    const long = await issue('a long name '.repeat(8).trim());
    const user = await issue('dodo', { issuer: long });
    const cwd = tempDir({ 'a.conf': embeddedKubeconfig(long, user), 'b.crt': user.pem });
    const text = await pkiOk(['inspect', '.'], { cwd });
    expect(text).toMatch(/a.conf \(user .*\): the same certificate as in b.crt\n/);
    expect(text).toMatch(/b.crt: certificate\n[^]*name \(a.conf\)\n/);
    expect(text).toContain('  Issuer    self-signed\n');
    expect(text.split('\n').filter((line) => line.length > 80)).toEqual([]);
  });

  test('shows control characters escaped', async () => {
    const { pem } = await issue('a\x1b[2J\nb\u202e', { issuer: ca });
    expect(await pkiOk(['inspect', '-'], { input: pem })).toContain(
      'User      a\\u001b[2J\\u000ab\\u202e\n',
    );
  });

  test('goes on past what it cannot read, and the exit code says so', async () => {
    const cwd = tempDir({ good: ca.pem, bad: 'hello' });
    const partly = await pki(['inspect', 'gone', 'bad', 'good'], { cwd });
    expect(partly.stdout).toContain('good: CA certificate');
    expect(partly).toMatchObject({
      code: 1,
      stderr:
        'pki: error: gone: no such file or folder\npki: error: bad: holds no certificate, key, kubeconfig or token\n',
    });
    expect((await pki(['inspect', 'bad'], { cwd })).code).toBe(2);
    expect((await pki(['inspect', tempDir()])).code).toBe(2);
  });
});

describe('a kubeconfig', () => {
  test('gives its contexts and its certificates', async () => {
    expect(await itemsOf(embeddedKubeconfig(ca, admin))).toMatchObject([
      {
        kind: 'kubeconfig',
        contexts: [{ name: 'x', current: true, user: 'root', groups: ['system:masters'] }],
      },
      {
        kind: 'certificate',
        user: 'root',
        field: 'user u: client-certificate-data',
        key: { state: 'present' },
      },
      { kind: 'private-key' },
      { kind: 'certificate', authorities: ['cluster'] },
    ]);
  });

  test('has its plugin named but not run, and none of its secrets printed', async () => {
    const cwd = tempDir();
    const plugin = {
      command: 'touch',
      args: ['ran', 'SECRET1'],
      env: [{ name: 'A', value: 'SECRET2' }],
    };
    const provider = { name: 'oidc', config: { 'id-token': 'SECRET3' } };
    const input = kubeconfig(
      { server: 'https://me:SECRET4@host' },
      {
        exec: plugin,
        'auth-provider': provider,
        token: 'SECRET5',
        username: 'me',
        password: 'SECRET6',
      },
    );
    for (const flag of ['--verbose', '--json']) {
      const output = await pkiOk(['inspect', '-', flag], { cwd, input });
      expect(output).toContain('exec touch');
      expect(output).not.toContain('SECRET');
    }
    expect(fs.readdirSync(cwd)).toEqual([]);
  });

  test('with a mistyped kind, or a context that leads nowhere, is told so', async () => {
    const text = embeddedKubeconfig(ca, admin);
    expect(
      (await pki(['inspect', '-'], { input: text.replace('Config', 'config') })).stderr,
    ).toContain('standard input:2: kind: unknown value "config"');
    expect(await pkiOk(['inspect', '-'], { input: text.replace('user: u', 'user: v') })).toContain(
      'this file has no user "v"',
    );
  });

  test('can come through a shell substitution', async () => {
    const cwd = tempDir({ config: embeddedKubeconfig(ca, admin) });
    const { stdout } = await exec(
      'bash',
      ['-c', '"$0" "$1" inspect <(cat config)', process.execPath, PROGRAM],
      { cwd },
    );
    expect(stdout).toContain('User      root');
  });
});

test('token and password files give their users, never their secrets', async () => {
  const cwd = tempDir({
    a: 'SECRET0123456789abcdef,dodo,1,"dev,system:masters"\n#SECRET123456789abcdef,old,2\n',
    'basic_auth.csv': 'SECRET,admin,1\n',
  });
  const text = await pkiOk(['inspect', 'a', 'basic_auth.csv'], { cwd });
  expect(text).toMatch(/static token file with 2 tokens\n +Line 1 +dodo, in dev, system:masters/);
  expect(text).toMatch(/line 2: token.csv has no comments/);
  expect(text).toMatch(/static password file with 1 user[^]*pki token static import/);
  expect(text + (await pkiOk(['inspect', '.', '--json'], { cwd }))).not.toContain('SECRET');
});

test('a token given in place of a file is not echoed', async () => {
  const { code, stderr } = await pki(['inspect', 'eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.SECRET']);
  expect([code, stderr]).toEqual([
    2,
    'pki: error: an INPUT is a token, not a file\npki: hint: pipe it to: pki inspect -\n',
  ]);
});

test('a kubeconfig within a Secret is read, and other values are only named', async () => {
  const data = { value: base64(embeddedKubeconfig(ca, admin)), password: base64('a,SECRET,c') };
  const items = await itemsOf(renderYaml({ kind: 'Secret', metadata: { name: 's' }, data }));
  expect(items.slice(0, 2)).toMatchObject([
    { facts: { fields: 'value, password' } },
    { field: 'Secret s: value', contexts: [{ user: 'root' }] },
  ]);
  expect(JSON.stringify(items)).not.toContain('SECRET');
});

describe('an endpoint', () => {
  async function listening(server) {
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => void server.close());
    return `https://127.0.0.1:${server.address().port}`;
  }

  test('gives the chain that it sends, for the name that was asked for', async () => {
    const middle = await issue('middle', { issuer: ca, isCA: true });
    const served = await issue('served', { issuer: middle, sans: ['a.example'] });
    const server = createServer({ cert: admin.pem, key: admin.keyPem });
    server.addContext('a.example', { cert: served.pem + middle.pem, key: served.keyPem });
    const url = await listening(server);
    const { items } = await pkiJson(['inspect', `${url}/healthz`, '--server-name', 'a.example']);
    expect(items).toMatchObject([{ path: url, user: 'served' }, { user: 'middle' }]);
  });

  test('that is closed, silent or not TLS gets a message that says which', async () => {
    const closed = await pki(['inspect', `https://me:SECRET@127.0.0.1:${await freePort()}`]);
    expect(closed).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(
        /^pki: error: cannot reach https:\/\/127.0.0.1:\d+: nothing listens there\n$/,
      ),
    });
    const silent = await listening(createTcpServer((socket) => socket.resume()));
    await expect(probeTls(silent, { timeout: 100 })).rejects.toThrow(/no answer within/);
    const plain = await listening(
      createTcpServer((socket) => socket.resume().end('HTTP/1.1 400 Bad Request\r\n\r\n')),
    );
    await expect(probeTls(plain)).rejects.toThrow(/does not speak TLS/);
  });
});
