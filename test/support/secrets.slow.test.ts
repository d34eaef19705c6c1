import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { run } from '../../src/cli/run.ts';
import { createBootstrapToken, listStaticTokens, renew } from '../../src/index.ts';
import { hideSecrets, withoutSecrets } from '../../src/support/secrets.ts';
import { generateKey } from '../../src/x509/keys.ts';
import { readPemBlocks } from '../../src/x509/pem.ts';
import { newCluster } from '../harness/cluster.ts';
import { read, tempDir } from '../harness/pki.ts';

const SEED = process.env.SECRETS_SEED ?? '1';
let draws = 0;
const bytes = (length) =>
  createHash('shake256', { outputLength: length }).update(`${SEED} ${draws++}`).digest();
const pick = (items) => items[bytes(2).readUInt16BE() % items.length];

const { pem } = await generateKey('ecdsa-p256');
const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
/** Each gives a value to plant, and the part of it that must not be shown. */
const SECRETS = [
  () => [pem, pem.split('\n')[1].slice(12, 40)],
  () => [btoa(pem), btoa(pem).slice(60, 90)],
  () => [readPemBlocks(pem)[0].der.toString('base64'), pem.split('\n')[1].slice(12, 40)],
  (secret = bytes(16).toString('hex')) => [secret, secret],
  (secret = BigInt(`0x${bytes(40).toString('hex')}`).toString(36)) => [secret, secret],
  (secret = bytes(32).toString('base64')) => [secret, secret.slice(16)],
  (secret = `${bytes(7).toString('hex')}z1`) => [`abc123.${secret}`, secret],
  (secret = bytes(64).toString('base64url')) => [
    `${part({ alg: 'ES256' })}.${part({ sub: 'someone' })}.${secret}`,
    secret,
  ],
  (secret = `pw${bytes(4).toString('hex')}`) => [`https://ada:${secret}@127.0.0.1:1`, secret],
];

const dir = await newCluster();
const admin = join(dir, 'users/admin.conf');

async function expectHidden(secret, commands) {
  for (const args of commands.flatMap((words) => [words, [...words, '--json']])) {
    let output = '';
    const stream = { write: (text) => (output += text) };
    await run(args, { stdout: stream, stderr: stream, env: {} });
    expect(output).not.toMatch(/unknown (flag|command)|this is a bug/);
    expect.soft(output, args.join(' ')).not.toContain(secret);
  }
}

const readers = (file) => [
  ['inspect', file, '--verbose'],
  ['doctor', file],
  ['status', file],
  ['whoami', file, '--dir', dir],
  ['can-i', 'get', 'pods', '--kubeconfig', file, '--dir', dir],
  ['kubeconfig', 'list', '--kubeconfig', file],
  ['kubeconfig', 'flatten', '--kubeconfig', file, '--dry-run'],
];

const setUser = (field) => (config, value) => {
  const { user } = config.users[0];
  delete user[`${field}-data`];
  user[field] = value;
};

it.each([
  ['client-key', setUser('client-key')],
  ['client-certificate', setUser('client-certificate')],
  ['client-key-data', setUser('client-key-data')],
  ['tokenFile', (config, value) => (config.users[0].user = { tokenFile: value })],
  [
    'certificate-authority',
    (config, value) =>
      (config.clusters[0].cluster = {
        server: 'https://127.0.0.1:1',
        'certificate-authority': value,
      }),
  ],
  ['server', (config, value) => (config.clusters[0].cluster.server = value)],
  ['proxy-url', (config, value) => (config.clusters[0].cluster['proxy-url'] = value)],
  ['the whole user', (config, value) => (config.users[0].user = value)],
])('shows no secret that a kubeconfig has as %s', async (_, plant) => {
  for (const make of SECRETS) {
    const [value, secret] = make();
    const config = parse(read(admin));
    plant(config, value);
    await expectHidden(secret, readers(join(tempDir({ conf: stringify(config) }), 'conf')));
  }
});

it('shows no secret from a line that does not parse', async () => {
  for (const make of SECRETS) {
    const [value, secret] = make();
    const line = pick([`token: "${value}`, `token: [${value}`, `token: *${value}`, `${value}`]);
    const files = tempDir({ conf: `${read(admin)}${line}\n`, 'token.csv': `a"${value},u,1\n` });
    await expectHidden(secret, [
      ...readers(join(files, 'conf')),
      ['token', 'static', 'list', '--file', join(files, 'token.csv')],
      ['doctor', files],
    ]);
  }
});

it('shows no secret that is typed in place of a name or a path', async () => {
  // The first would be read as a flag, and the last as an endpoint.
  for (const make of SECRETS.slice(1, -1)) {
    const [value, secret] = make();
    await expectHidden(secret, [
      ...readers(value),
      ['token', 'sa', 'verify', value, '--dir', dir],
      ['token', 'static', 'remove', value, '--dir', dir, '--dry-run'],
      ['token', 'bootstrap', 'list', value],
      ['kubeconfig', 'use', value, '--kubeconfig', admin, '--dry-run'],
      ['export', 'node', value, '--dir', dir, '--dry-run'],
      ['history', value],
    ]);
  }
});

it('shows no secret that is in the wrong field of cluster.yaml', async () => {
  for (const make of SECRETS) {
    const [value, secret] = make();
    const field = pick(['expiry', 'keyAlgorithm', 'serviceCIDR', 'nodeCAKeys', value]);
    const broken = tempDir({
      'cluster.yaml': stringify({ ...parse(read(dir, 'cluster.yaml')), [field]: value }),
    });
    await expectHidden(secret, [
      ['user', 'list', '--dir', broken],
      ['apply', '--dry-run', '--dir', broken],
    ]);
  }
});

it('shows no token that has slipped into another column of token.csv', async () => {
  const [secret, other, id] = [16, 16, 16].map((length) => bytes(length).toString('hex'));
  const list = (file) => ['token', 'static', 'list', '--file', file];
  for (const rows of [
    `ada,${secret},1,system:masters`,
    `${other},ada,1${secret},bob,2`,
    `${other},ada,1,system:kubelet-bootstrap${secret},bob,2`,
  ]) {
    const file = join(tempDir({ 'token.csv': `${rows}\n` }), 'token.csv');
    await expectHidden(secret, [
      list(file),
      ['inspect', file],
      ['doctor', file],
      ['token', 'static', 'remove', 'nobody', '--file', file, '--dry-run'],
      ['who-can', 'get', 'pods', '--token-auth-file', file, '--dir', dir],
    ]);
  }
  const sound = join(tempDir({ 'token.csv': `${secret},${id},${id}\n` }), 'token.csv');
  expect((await listStaticTokens({ file: sound })).tokens).toMatchObject([{ user: id, uid: id }]);
});

it('shows no bootstrap token that is in its own description', async () => {
  const { token, files } = await createBootstrapToken({ dir, description: 'HERE' });
  const text = read(files.secret).replace('HERE', `${token.slice(0, -1)}1`);
  await expectHidden(token.slice(7, -1), [
    ['token', 'bootstrap', 'list', tempDir({ 'a.yaml': text })],
  ]);
});

it('shows no secret in the warnings of a change', async () => {
  const secret = bytes(16).toString('hex');
  const config = parse(read(admin));
  config.users[0].user.tokenFile = secret;
  const tree = tempDir({ 'admin.conf': stringify(config) });
  await expectHidden(secret, [['renew', tree, '--dry-run']]);
  const { notes } = await renew({ paths: [tree], dryRun: true });
  expect(notes.join()).toContain('names [hidden], which does not exist');
});

it('leaves a fix as it must be run', () => {
  const fix = `pki issue server --cn ${bytes(16).toString('hex')}`;
  expect(withoutSecrets({ fix })).toEqual({ fix });
});

it('leaves names, fingerprints and real paths as they are', () => {
  const real = join(tempDir(), bytes(16).toString('hex'));
  fs.mkdirSync(real);
  const hex = bytes(16).toString('hex');
  for (const message of [
    `cannot read ${real}/ca.key`,
    `serial ${bytes(16).toString('hex')}, key sha256:${bytes(32).toString('hex')}`,
    `https://${bytes(16).toString('hex').toUpperCase()}.gr7.example.com`,
    `/var/lib/docker/overlay2/${hex}${hex}/merged: no such file, nor ${hex}.crt`,
    `the certificate "${hex}" of system:node:${hex}, CN=${hex}, for ${hex}.gr7.example.com`,
    `there is no user "oidc-${hex}" in the context ${hex}-admin`,
    `${BigInt(`0x${hex}`)}: not a serial in the record`,
    'no node "db-worker.cluster1internal"',
    'RotateKubeletServerCertificate=true, ValidatingAdmissionPolicyBinding',
    '/Users/Ada/Projects/k8s/Cluster2/nodes/cp1/pki/apiserver.crt: no such file',
    'worker.internalclusters, https://10.0.0.1:6443/users/ada@example.com',
  ])
    expect(hideSecrets(message)).toBe(message);
});
