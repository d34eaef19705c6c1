import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { renderYaml } from '../../src/yaml/write.ts';
import { toPem } from '../../src/x509/pem.ts';
import { exec, PROGRAM, tempDir } from '../harness/pki.ts';
import { describeWith } from '../harness/programs.ts';
import { base64, embeddedKubeconfig, issue, opensslTree } from './fixtures.ts';

const HEAP_MEGABYTES = 512;
const MUTANTS_OF_EACH = 40;

const capped = (args, cwd) =>
  exec(process.execPath, [`--max-old-space-size=${HEAP_MEGABYTES}`, PROGRAM, ...args], {
    cwd,
    env: { PKI_PASSPHRASE: 'secret' },
  });

/** Cut short, or with a byte changed, dropped or repeated. */
function mutants(bytes, seed) {
  const change = fc.tuple(fc.nat(3), fc.noBias(fc.nat(bytes.length - 1)), fc.nat(255));
  return fc.sample(change, { seed, numRuns: MUTANTS_OF_EACH }).map(([kind, at, byte]) => {
    const tails = [
      [],
      [Buffer.of(byte), bytes.subarray(at + 1)],
      [bytes.subarray(at + 1)],
      [bytes.subarray(Math.max(0, at - byte))],
    ];
    return Buffer.concat([bytes.subarray(0, at), ...tails[kind]]);
  });
}

describeWith(['openssl'], 'truncated and mutated input', () => {
  let cwd;
  beforeAll(async () => {
    const dir = await opensslTree();
    const samples = Object.fromEntries(
      fs.readdirSync(dir).map((name) => [name, fs.readFileSync(join(dir, name))]),
    );
    const ca = await issue('kubernetes');
    const claims = {
      iss: 'x',
      exp: 2e9,
      'kubernetes.io': { namespace: 'n', serviceaccount: { name: 's' } },
    };
    const jwt = [{ alg: 'ES256' }, claims, 'SECRETSECRET']
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    const secret = {
      kind: 'Secret',
      type: 'x',
      metadata: { name: 's' },
      data: { token: base64(jwt), 'tls.crt': base64(ca.pem) },
    };
    const request = {
      kind: 'CertificateSigningRequest',
      spec: { request: base64(samples.request) },
      status: { conditions: [{ type: 'Approved' }] },
    };
    const container = {
      name: 'etcd',
      command: ['etcd', '--cert-file=leaf'],
      env: [{ name: 'A', value: 'b' }],
      volumeMounts: [{ name: 'v', mountPath: '/a' }],
    };
    Object.assign(samples, {
      kubeconfig: embeddedKubeconfig(ca, await issue('dodo', { issuer: ca })),
      jwt,
      base64: base64(ca.pem),
      'token.csv': 'SECRETSECRETSECRET,dodo,1,"a,b"\nSECRETSECRETSECRE2,kiwi,2\n',
      'list.yaml': renderYaml({ kind: 'List', items: [secret, request] }),
      'list.json': JSON.stringify({ kind: 'List', items: [secret, request] }),
      'pod.yaml': renderYaml({
        kind: 'Pod',
        spec: { containers: [container], volumes: [{ name: 'v', hostPath: { path: '/b' } }] },
      }),
      'config.yaml': renderYaml({
        kind: 'KubeletConfiguration',
        tlsCertFile: 'leaf',
        authentication: { x509: { clientCAFile: 'root' } },
      }),
      'etcd.service':
        '[Service]\nEnvironment="A=--cert-file=leaf" B=c\nEnvironmentFile=-env\nExecStart=/bin/etcd $A --name=${B} \\\n --key-file "sec1"\n',
    });
    const files = Object.entries(samples)
      .filter(([, bytes]) => bytes.length > 0)
      .flatMap(([name, bytes], seed) =>
        mutants(Buffer.from(bytes), seed).map((mutant, i) => [`${i}-${name}`, mutant]),
      );
    // Damage within well-formed PEM reaches the decoders behind it.
    const labels = {
      leaf: 'CERTIFICATE',
      list: 'X509 CRL',
      p7: 'PKCS7',
      public: 'PUBLIC KEY',
      sec1: 'EC PRIVATE KEY',
    };
    for (const [name, label] of Object.entries(labels)) {
      mutants(samples[`${name}.bin`], 99).forEach((der, i) =>
        files.push([`${i}-${name}.pem`, toPem(label, der)]),
      );
    }
    cwd = tempDir(Object.fromEntries(files));
  });

  test('ends in an item or a message that names the file, for every file', async () => {
    const names = fs.readdirSync(cwd);
    const { code, stdout, stderr } = await capped(
      ['inspect', '--json', '--verbose', ...names],
      cwd,
    );
    expect(stderr).not.toMatch(/a bug|\n +at /);
    expect(code).toBe(1);
    const { items, problems } = JSON.parse(stdout);
    const answered = new Set([...items, ...problems].map(({ path }) => path));
    expect(names.filter((name) => !answered.has(name))).toEqual([]);
    expect(problems.filter(({ path, message }) => !message.includes(path))).toEqual([]);
    expect(stdout).not.toContain('SECRETSECRET');
  }, 60_000);

  test.each([
    ['inspect', '-v'],
    ['status', '-v'],
    ['status', '--format=prometheus'],
  ])(
    'is no trouble to %s %s',
    async (...args) => {
      const { code, stderr } = await capped([...args, '.'], cwd);
      expect(stderr).not.toMatch(/a bug|\n +at /);
      expect(code).toBe(1);
    },
    60_000,
  );
});

const aliases = Array.from(
  { length: 9 },
  (_, i) => `a${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]\n`,
);
const oversized = {
  'a file over the limit': [() => Buffer.alloc(33 << 20, 'a'), 'over the limit of 32 MiB'],
  'endless blocks': [
    () => toPem('X', Buffer.of(1)).repeat(60_000),
    'over the limit of 50000 PEM blocks',
  ],
  'endless BEGIN lines': [() => '-----BEGIN X-----\n'.repeat(1e6), 'has no END line'],
  'endless values': [
    () => `kind: Config\nusers: [${'a,'.repeat(5e6)}]`,
    'over the limit of 3000000 words',
  ],
  'endless tags': [() => `kind: Config\nx: ${'!a '.repeat(1e6)}`, 'over the limit of 400000 words'],
  'an endless quote': [() => `kind: Config\nx: !a "${'a'.repeat(3e7)}"`, '8 MiB of YAML'],
  'deep nesting': [() => `kind: Config\nusers: ${'['.repeat(1e5)}`, 'nested over 100 deep'],
  'aliases that multiply': [() => `kind: Config\na0: &a0 x\n${aliases.join('')}`, 'alias'],
  'a DER length of gigabytes': [() => Buffer.from('30847fffffff0500', 'hex'), 'cut short'],
  'endless DER fields': [
    () => Buffer.concat([Buffer.from('308401e00000', 'hex'), Buffer.alloc(0x1e00000)]),
    'over the limit of 4 MiB',
  ],
};
test.each(Object.keys(oversized))('%s is refused with its cause', async (name) => {
  const [make, cause] = oversized[name];
  const { code, stderr } = await capped(['inspect', 'input'], tempDir({ input: make() }));
  expect(stderr).toMatch(/^pki: error: .*input/);
  expect(stderr).toContain(cause);
  expect(code).toBe(2);
});
