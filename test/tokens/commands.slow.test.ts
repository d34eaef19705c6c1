import { X509Certificate } from 'node:crypto';
import { chmodSync, cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { execCredential } from '../../src/operations/credential/exec.ts';
import { listBootstrapTokens } from '../../src/operations/token/bootstrap-list.ts';
import { createBootstrapToken } from '../../src/operations/token/bootstrap-create.ts';
import { createServiceAccountToken } from '../../src/operations/token/service-account-create.ts';
import { whoami } from '../../src/operations/whoami.ts';
import { transact } from '../../src/store/store.ts';
import { encryptedKeyPem, readPrivateKey } from '../../src/x509/keys.ts';
import { clusterWith } from '../cluster/folder.ts';
import { credentialOf } from '../harness/client.ts';
import { changedFiles, pki, pkiJson, pkiOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { stepsIn } from '../rollout/support.ts';

const A = 'a'.repeat(32);
const B = 'b'.repeat(32);
const TOKEN = /[0-9a-f]{32}/;
const original = tempDir({
  'cluster.yaml': `
name: prod
endpoint: https://[fd00::1]:6443
serviceAccount: { issuer: "https://issuer.example/", keyAlgorithm: ecdsa-p256 }
nodes:
  - { name: cp-1, addresses: [10.0.0.1], roles: [control-plane, etcd] }
  - { name: cp-2, addresses: [10.0.0.2], roles: [control-plane] }
  - { name: w-1, join: token }
`,
});
beforeAll(() => pkiOk(['init', '--dir', original]));

function newCluster() {
  const dir = tempDir();
  cpSync(original, dir, { recursive: true });
  return { dir, env: { PKI_DIR: dir } };
}
const files = (dir) => snapshot(dir, { state: false });

describe('pki token static, on a bare file', () => {
  const run = (cwd, ...args) => pki(['token', 'static', ...args, '--file', 'token.csv'], { cwd });

  it('makes a private file, and prints the token alone', async () => {
    const cwd = tempDir();
    const { stdout, stderr } = await run(
      cwd,
      'add',
      'dodo',
      '--uid',
      '1',
      '--group',
      'a',
      '--group',
      'b',
    );
    expect(stdout).toMatch(/^[0-9a-f]{32}\n$/);
    expect(stderr).toContain('Until kube-apiserver restarts');
    expect(read(cwd, 'token.csv')).toBe(`${stdout.trim()},dodo,1,"a,b"\n`);
    expect(files(cwd)['token.csv']).toMatch(/^600 /);
  });

  it('keeps the other rows as they were written, and can be undone', async () => {
    const content = `${A},"ada",1\r\n\r\n${B},dodo,2,dev`;
    const cwd = tempDir({ 'token.csv': content });
    chmodSync(join(cwd, 'token.csv'), 0o644);
    const { stdout } = await run(cwd, 'rotate', 'dodo');
    expect(files(cwd)['token.csv']).toMatch(/^640 /);
    expect(read(cwd, 'token.csv')).toBe(content.replace(B, stdout.trim()));
    await pkiOk(['undo', 'token.csv'], { cwd });
    await run(cwd, 'remove', 'ada');
    expect(read(cwd, 'token.csv')).toBe(`\r\n${B},dodo,2,dev`);
  });

  it('lists users and traps, but no token', async () => {
    const cwd = tempDir({ 'token.csv': `${A},ada,1,"a,b"\n#${B},gone,2\n` });
    const { stdout, stderr } = await run(cwd, 'list');
    expect(stdout).toBe('USER  GROUPS  UID\nada   a,b     1\ngone  -       2\n');
    expect(stderr).toContain('token.csv:2: token.csv has no comments: this row is live');
    expect(stderr + (await run(cwd, 'list', '--json')).stdout).not.toMatch(TOKEN);
  });

  it('imports a password file with a fresh token for each user', async () => {
    const cwd = tempDir({ 'old.csv': 'hunter2,ada,1,system:masters\nswordfish,dodo,2\n' });
    const { stdout, stderr } = await run(cwd, 'import', 'old.csv');
    const [, first, second] = /^(\w{32}) ada\n(\w{32}) dodo\n$/.exec(stdout);
    expect(read(cwd, 'token.csv')).toBe(`${first},ada,1,system:masters\n${second},dodo,2\n`);
    expect(first).not.toBe(second);
    expect(stderr).toContain('ada: system:masters may do anything');
  });

  it.each([
    [['add', 'ada'], '', 'token.csv:1: "ada" has a token already'],
    [['add', 'x', '--group', 'a,b'], '', 'cannot hold the group "a,b"'],
    [['add', 'x\ny'], '', 'holds a control character'],
    [['add', 'x '], '', 'has spaces around it'],
    [['add', 'x'], `${B},"dodo,2\n`, 'token.csv:2: a misplaced quote'],
    [['remove', 'adda'], '', 'did you mean "ada"?'],
    [
      ['remove', 'dodo'],
      `${A},dodo,2\n`,
      'token.csv:1: the old token would go on working, as "ada"',
    ],
    [['rotate', 'ada', '--dir', '.'], '', 'give --file or --dir, not both'],
  ])('refuses %j, and writes nothing', async (args, more, message) => {
    const cwd = tempDir({ 'token.csv': `${A},ada,1\n${more}` });
    const before = snapshot(cwd);
    const { code, stdout, stderr } = await run(cwd, ...args);
    expect([code, stdout]).toEqual([2, '']);
    expect(stderr).toContain(message);
    expect(stderr).not.toMatch(TOKEN);
    expect(snapshot(cwd)).toEqual(before);
  });
});

describe('pki token static, in a cluster folder', () => {
  it('edits every control plane, and no other file', async () => {
    const { dir, env } = newCluster();
    const before = files(dir);
    const { issued, rollout } = await pkiJson(['token', 'static', 'add', 'dodo'], { env });
    const copies = ['nodes/cp-1/token.csv', 'nodes/cp-2/token.csv'];
    expect(changedFiles(before, files(dir))).toEqual(copies);
    for (const copy of copies) expect(read(dir, copy)).toContain(`${issued[0].token},dodo,`);
    expect(stepsIn({ rollout }, 'restart')).toMatchObject(
      ['cp-1', 'cp-2'].map((node) => ({ node, component: 'kube-apiserver' })),
    );
    expect((await pkiJson(['apply'], { env })).files).toEqual([]);
    const { tokens } = await pkiJson(['token', 'static', 'list'], { env });
    expect(tokens.map(({ user }) => user)).toEqual(['kubelet-bootstrap', 'dodo']);
    expect(await pkiOk(['history'], { env })).toMatch(/token static add .*\n +dodo/);
  });

  it('rotates the bootstrap token in its kubeconfigs too, and will not remove it while needed', async () => {
    const { dir, env } = newCluster();
    const token = (await pkiOk(['token', 'static', 'rotate', 'kubelet-bootstrap'], { env })).trim();
    for (const kubeconfig of ['nodes/w-1', 'users']) {
      expect(credentialOf(join(dir, kubeconfig, 'bootstrap-kubelet.conf')).token).toBe(token);
    }
    const { stderr } = await pki(['token', 'static', 'remove', 'kubelet-bootstrap'], { env });
    expect(stderr).toContain('is needed by "join: token" on w-1');
  });
});

it.each([
  ['token', 'static', 'add', 'dodo'],
  ['token', 'static', 'rotate', 'kubelet-bootstrap', '--json'],
  ['token', 'bootstrap', 'create'],
  ['token', 'bootstrap', 'create', '--json'],
  ['export', 'jwks', '--out', 'site'],
])('a dry run of %s %s %s writes nothing, and shows no token', async (...args) => {
  const before = snapshot(original);
  const stdout = await pkiOk([...args, '--dry-run'], { cwd: original });
  expect(stdout).toMatch(/Would|"dryRun": true/);
  expect(stdout).not.toMatch(/\b([0-9a-f]{32}|\w{6}\.\w{16})\b/);
  expect(snapshot(original)).toEqual(before);
});

describe('pki token bootstrap', () => {
  const now = new Date('2030-01-01T00:00:00Z');
  const signers = (report) =>
    Object.keys(parseAllDocuments(read(report.files.clusterInfo))[0].toJS().data).slice(1);

  it('lasts 24 hours, in private files that apply leaves alone and undo takes back', async () => {
    const { dir, env } = newCluster();
    const before = files(dir);
    const made = await createBootstrapToken({ dir, now, description: 'no: "yes"\n' });
    expect(parse(read(made.files.secret)).stringData).toMatchObject({
      expiration: '2030-01-02T00:00:00Z',
      description: 'no: "yes"\n',
    });
    expect(made.joinCommand).toContain(`kubeadm join '[fd00::1]:6443' --token ${made.token} `);
    const after = files(dir);
    expect(changedFiles(before, after).map((path) => after[path].slice(0, 3))).toEqual([
      '600',
      '600',
      '644',
    ]);
    expect((await pkiJson(['apply'], { env })).files).toEqual([]);
    expect(read(dir, '.gitignore')).toContain('/tokens/');
    await pkiOk(['undo'], { env });
    expect(files(dir)).toEqual(before);
  });

  it('signs cluster-info with each token that has not expired, and lists them all', async () => {
    const { dir, env } = newCluster();
    const lasting = await createBootstrapToken({ dir, expiry: '0' });
    const expired = await createBootstrapToken({ dir, now: new Date(0) });
    const latest = await createBootstrapToken({ dir, groups: ['system:bootstrappers:rack-7'] });
    expect(signers(latest)).toEqual([lasting, latest].map(({ id }) => `jws-kubeconfig-${id}`));
    expect((await listBootstrapTokens({ dir })).tokens).toMatchObject([
      { id: expired.id, state: 'expired' },
      {
        id: latest.id,
        state: 'valid',
        groups: ['system:bootstrappers', 'system:bootstrappers:rack-7'],
      },
      { id: lasting.id, state: 'valid', expires: undefined },
    ]);
    const text = await pkiOk(['token', 'bootstrap', 'list'], { env });
    expect(text).toContain(`${lasting.id}  valid    never`);
    expect(text).not.toContain(lasting.token.slice(7));
  });

  it.each([
    [/expiration: .*/, 'expiration: tomorrow', 'not an RFC 3339 time'],
    ['kube-system', 'default', 'outside kube-system'],
    ['name: bootstrap-', 'name: my-', 'not named bootstrap-token-ID'],
    ['authentication: "true"', 'authentication: "True"', 'lacks usage-bootstrap-authentication'],
    ['system:bootstrappers:kubeadm', 'system:masters,', 'an extra group outside'],
  ])('finds the fault in a Secret where %s is %s', async (from, to, problem) => {
    const out = tempDir();
    const { secret } = (await createBootstrapToken({ dir: original, out })).files;
    writeFileSync(secret, read(secret).replace(from, to));
    const { tokens } = await listBootstrapTokens({ paths: [out] });
    expect(tokens).toMatchObject([{ state: 'invalid', problem: expect.stringContaining(problem) }]);
  });

  it("works from a CA's certificate alone, and keeps a cluster-info.yaml that is not its own", async () => {
    const options = { caCert: join(original, 'ca/ca.crt'), server: '10.0.0.9' };
    const out = tempDir();
    await createBootstrapToken({ ...options, out });
    const second = await createBootstrapToken({ ...options, out });
    expect(signers(second)).toHaveLength(2);
    expect(second.joinCommand).toContain('join 10.0.0.9:6443 ');
    const taken = tempDir({ 'cluster-info.yaml': 'mine' });
    await expect(createBootstrapToken({ ...options, out: taken })).rejects.toThrow(
      'already exists',
    );
    expect(Object.keys(snapshot(taken))).toEqual(['cluster-info.yaml']);
  });

  it('refuses a group that the API server would', async () => {
    await expect(
      createBootstrapToken({ dir: original, groups: ['system:masters'] }),
    ).rejects.toThrow('cannot be in "system:masters"');
  });
});

describe('pki credential', () => {
  const certificateOf = ({ status }) => new X509Certificate(status.clientCertificateData);

  it('lasts an hour, and asks to be called again before that', async () => {
    const now = new Date(Math.ceil(Date.now() / 1000) * 1000);
    const credential = await execCredential({ dir: original, now });
    const minutesTo = (time) => (Date.parse(time) - now) / 60_000;
    expect(
      [certificateOf(credential).validTo, credential.status.expirationTimestamp].map(minutesTo),
    ).toEqual([60, 55]);
  });

  it('runs while another command holds the lock', async () => {
    const { dir, env } = newCluster();
    const stdout = await transact(join(dir, '.pki'), {}, async () => ({
      result: await pkiOk(['credential', 'super-admin'], { env }),
      changes: { command: 'wait', summary: '', files: [] },
    }));
    expect(certificateOf(JSON.parse(stdout)).subject).toBe(
      'O=system:masters\nCN=kubernetes-super-admin',
    );
  });

  it("fills the cluster's placeholders into a replaced profile", async () => {
    const { dir } = newCluster();
    mkdirSync(join(dir, 'profiles'), { recursive: true });
    writeFileSync(join(dir, 'profiles/admin.json'), '{"CN": "${cluster}-admin"}');
    expect(certificateOf(await execCredential({ dir })).subject).toBe('CN=prod-admin');
  });

  it('signs with an encrypted CA outside any cluster folder, from the arguments of its kubeconfig', async () => {
    const cwd = tempDir({
      'ca.pem': read(original, 'ca/ca.crt'),
      'ca-key.pem': await encryptedKeyPem(readPrivateKey(read(original, 'ca/ca.key')), 'sesame'),
      passphrase: 'sesame\n',
    });
    const flags = [
      '--ca-cert=ca.pem',
      '--ca-key=ca-key.pem',
      '--passphrase-file=passphrase',
      '--user=-dodo',
    ];
    const kubeconfig = await pkiOk(
      ['credential', ...flags, '--print-kubeconfig', '--server=10.0.0.9'],
      { cwd },
    );
    const certificate = certificateOf(
      JSON.parse(await pkiOk(parse(kubeconfig).users[0].user.exec.args)),
    );
    expect(certificate.subject).toBe('CN=-dodo');
    expect(certificate.verify(new X509Certificate(read(cwd, 'ca.pem')).publicKey)).toBe(true);
  });

  it.each([
    [{ expiry: '61m' }, 'over the limit of 1h'],
    [{ profile: 'ca' }, 'not for a client of the API server'],
    [{ profile: 'front-proxy-client' }, 'not for a client of the API server'],
    [{ caKey: 'ca.key' }, 'give both `caCert` and `caKey`'],
    [{ execInfo: '{"apiVersion":"v1alpha1"}' }, 'unknown apiVersion "v1alpha1"'],
  ])('refuses %j', async (options, message) => {
    await expect(execCredential({ dir: original, ...options })).rejects.toThrow(message);
  });
});

it("takes the issuer from cluster.yaml, and an encrypted signing key's passphrase", async () => {
  const { dir, env } = newCluster();
  writeFileSync(
    join(dir, 'ca/sa.key'),
    await encryptedKeyPem(readPrivateKey(read(dir, 'ca/sa.key')), 'sesame'),
  );
  const options = { dir, name: 'builder', uid: '1' };
  await expect(createServiceAccountToken(options)).rejects.toThrow('sa.key: the key is encrypted');
  const { token } = await createServiceAccountToken({ ...options, passphrase: 'sesame' });
  const verify = ['token', 'sa', 'verify', '-', '--issuer', 'https://issuer.example/'];
  expect(await pkiOk(verify, { env, input: token })).toMatch(/^valid\n/);
  expect(JSON.parse(await pkiOk(['export', 'jwks', '--discovery'], { env }))).toMatchObject({
    issuer: 'https://issuer.example/',
    jwks_uri: 'https://issuer.example/openid/v1/jwks',
  });
});

describe("with cluster.yaml's optional settings", () => {
  it('signs a service-account token for an audience that the API server accepts', async () => {
    const dir = await clusterWith({
      serviceAccount: { keyAlgorithm: 'ecdsa-p256', audiences: ['api'] },
    });
    const { token, audiences } = await createServiceAccountToken({ dir, name: 'a', uid: '1' });
    const credential = join(tempDir({ token }), 'token');
    expect(audiences).toEqual(['api']);
    expect(await whoami({ dir, credential })).toMatchObject({ status: 'accepted' });
  });

  it('makes no bootstrap token that the API server would refuse', async () => {
    const dir = await clusterWith({ authentication: { bootstrapTokens: false } });
    const before = snapshot(dir);
    await expect(createBootstrapToken({ dir })).rejects.toThrow('accepts no bootstrap token');
    expect(snapshot(dir)).toEqual(before);
  });

  it('warns of what would stop a node from joining', async () => {
    const dir = await clusterWith({ authentication: { anonymous: 'none' }, nodeCAKeys: 'none' });
    expect((await createBootstrapToken({ dir })).warnings).toEqual([
      expect.stringContaining('kubeadm join cannot read cluster-info'),
      expect.stringContaining("no control plane holds the CA's key"),
    ]);
  });
});

it("does not repeat a static token that is given for its user's name", async () => {
  const cwd = tempDir({ 'token.csv': `${A},dodo,1\n` });
  const { code, stderr } = await pki(['token', 'static', 'remove', A, '--file', 'token.csv'], {
    cwd,
  });
  expect([code, stderr]).toEqual([2, expect.stringContaining('is of the user "dodo"')]);
  expect(stderr).not.toContain(A);
});

it("refuses a node's profile for pki credential", async () => {
  await expect(execCredential({ dir: original, profile: 'kubelet-client' })).rejects.toThrow(
    'the profile "kubelet-client" is for a node',
  );
});

it.each([
  ['token static list', '--file'],
  ['token bootstrap create', '--ca-cert, --server and --out'],
  ['export jwks', '--key'],
  ['credential', '--ca-cert and --ca-key'],
])('%s, with no cluster folder, names the flags that do without one', async (line, flags) => {
  const cwd = tempDir();
  const { code, stderr } = await pki(line.split(' '), { cwd });
  expect([code, stderr]).toEqual([2, expect.stringContaining(`give ${flags} instead`)]);
  expect(snapshot(cwd)).toEqual({});
});
