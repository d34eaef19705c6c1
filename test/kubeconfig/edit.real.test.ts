import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { transact } from '../../src/store/store.ts';
import {
  changedFiles,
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
import { describeWith, program } from '../harness/programs.ts';

const CONFIG = `# My clusters
apiVersion: v1
kind: Config
current-context: dev # for now

clusters:
# The lab
- name: lab
  cluster:
    server: "https://lab:6443" # behind the VPN
    # Renewed yearly
    certificate-authority: certs/ca.crt
    x-serial: [010, 12345678901234567890, yes]
contexts:
- name: dev
  context: {cluster: lab, user: me}
- name: ops
  context:
    cluster: lab
    user: root
users:
- name: root
  user:
    token: SECRET-1
- name: me
  user:
    token: SECRET-2 # expires in May
x-owner: platform
`;

const single = (name, { server = `https://${name}`, user = `token: ${name}` } = {}) => `kind: Config
clusters: [{name: ${name}, cluster: {server: "${server}"}}]
users: [{name: ${name}, user: {${user}}}]
contexts: [{name: ${name}, context: {cluster: ${name}, user: ${name}}}]
current-context: ${name}
`;

function home(files = {}) {
  const dir = tempDir({ '.kube/config': CONFIG, '.kube/certs/ca.crt': 'CA', ...files });
  const config = join(dir, '.kube/config');
  fs.chmodSync(config, 0o640);
  const options = (env, input) => ({ cwd: dir, env: { HOME: dir, ...env }, input });
  return {
    dir,
    config,
    run: (line, env, input) => pki(line.split(' '), options(env, input)),
    ok: (line, env, input) => pkiOk(line.split(' '), options(env, input)),
    names: (kind, file = '.kube/config') => parse(read(dir, file))[kind].map(({ name }) => name),
  };
}

describe('an edit changes only its own lines', () => {
  test.each([
    ['use ops', [['dev # for', 'ops # for']]],
    ['set ops -n no', [['user: root\n', 'user: root\n    namespace: "no"\n']]],
    ['set --server https://new:6443', [['//lab:', '//new:']]],
    [
      'rename dev on',
      [
        ['dev # for', '"on" # for'],
        ['name: dev', 'name: "on"'],
      ],
    ],
    [
      'rename lab prod --kind cluster',
      [
        ['name: lab', 'name: prod'],
        ['cluster: lab', 'cluster: prod'],
      ],
    ],
    [
      'remove ops',
      [
        [/- name: ops\n(  .*\n)+/g, ''],
        [/- name: root\n(  .*\n)+/g, ''],
      ],
    ],
    ['flatten', [['authority: certs/ca.crt', 'authority-data: Q0E=']]],
  ])('%s', async (line, replacements) => {
    const { dir, config, ok } = home();
    const before = snapshot(dir);
    expect(await ok(`kubeconfig ${line} --dry-run`)).toContain('Would write .kube/config');
    expect(snapshot(dir)).toEqual(before);

    expect(await ok(`kubeconfig ${line}`)).toContain('To take it back: pki undo .kube/config');
    expect(read(config)).toBe(
      replacements.reduce((text, [from, to]) => text.replaceAll(from, to), CONFIG),
    );
    expect(changedFiles(before, snapshot(dir, { state: false }))).toEqual(['.kube/config']);
    expect(fs.statSync(config).mode & 0o777).toBe(0o640);

    await ok('undo .kube/config');
    expect(snapshot(dir, { state: false })).toEqual(before);
  });

  test('and none when the file is already as asked', async () => {
    const { dir, ok } = home();
    const before = snapshot(dir);
    for (const line of ['use dev', 'set --server https://lab:6443', 'merge .kube/config']) {
      expect(await ok(`kubeconfig ${line}`)).toContain('Nothing to change.');
    }
    expect(snapshot(dir)).toEqual(before);
  });

  test('through a link, whose own folder is where relative paths start', async () => {
    const { dir, config, ok } = home();
    fs.mkdirSync(join(dir, 'dotfiles'));
    fs.renameSync(config, join(dir, 'dotfiles/kube'));
    fs.symlinkSync('../dotfiles/kube', config);
    await ok('kubeconfig flatten');
    expect(fs.readlinkSync(config)).toBe('../dotfiles/kube');
    expect(read(dir, 'dotfiles/kube')).toContain('Q0E=');
    await ok('undo .kube/config');
    expect(read(config)).toBe(CONFIG);
  });

  test('even where entries share their values', async () => {
    const text = `kind: Config
contexts:
- {name: a, context: &base {cluster: c, namespace: one}}
- {name: b, context: *base}
- {name: c, context: {<<: *base, user: u}}
`;
    const { config, ok } = home({ '.kube/config': text });
    await ok('kubeconfig use b');
    expect(read(config)).toBe(`${text}current-context: b\n`);
    await ok('kubeconfig set a -n two');
    const { contexts } = parse(read(config), { merge: true });
    expect(contexts.map(({ context }) => context.namespace)).toEqual(['two', 'one', 'one']);
  });
});

test('entries that an edit does not touch keep a layout that no printer would give', async () => {
  const context = (name) =>
    `-   name: ${name}\n    context:\n            cluster: >-\n              lab\n`;
  const config = (middle) => `contexts:\n${context('a')}${middle}${context('c')}`;
  const { ok, dir } = home({ odd: config('- name: b\n') });
  await ok('kubeconfig rename b z --kubeconfig odd');
  expect(read(dir, 'odd')).toBe(config('- name: z\n'));
  await ok('kubeconfig remove z --kubeconfig odd');
  expect(read(dir, 'odd')).toBe(config(''));
});

describe('merge', () => {
  test('renames what differs, with its references, and brings comments and paths along', async () => {
    const { dir, config, ok } = home({ 'new/config': CONFIG.replace('SECRET-2', 'OTHER') });
    expect(await ok('kubeconfig merge new/config')).toContain(
      [
        'added      cluster  lab-2 (was lab)',
        'unchanged  user     root',
        'added      user     me-2 (was me)',
        'added      context  dev-2 (was dev)',
        'added      context  ops-2 (was ops)',
      ].join('\n'),
    );
    expect(read(config)).toContain(
      `# Renewed yearly\n    certificate-authority: ${dir}/new/certs/ca.crt\n`,
    );
    expect(read(config)).toContain('- name: dev-2\n  context: {cluster: lab-2, user: me-2}\n');
    expect(read(config)).toContain('token: OTHER # expires in May');
    expect(parse(read(config))['current-context']).toBe('dev');

    await ok('kubeconfig rename dev-2 prod');
    expect(await ok('kubeconfig merge new/config')).toContain('Nothing to change.');
  });

  const OTHER = `clusters:
  # Staging
  - name: stage
    cluster:
      server:   'https://stage'   # aligned
      x-note: |
        - no item

        # no comment
      x-serial: [010, yes]

  - name: test
    cluster: {server: https://test}
# The people
users: []`;

  test.each(['\n', '\r\n'])('brings entries as they were written, with %j', async (lineEnd) => {
    const { config, ok } = home({ other: OTHER.replaceAll('\n', lineEnd) });
    await ok('kubeconfig merge other');
    const entries = /\n([^]*\n)# The people/.exec(OTHER)[1].replace(/^ {2}/gm, '');
    expect(read(config)).toBe(CONFIG.replace('contexts:', `${entries}contexts:`));
  });

  test('writes out what an entry takes from elsewhere in its file', async () => {
    const { config, ok } = home({
      '.kube/config': `x: &url https://mine\n${CONFIG}`,
      other:
        'kind: Config\nx: &url https://a\nclusters:\n- name: a\n  cluster:\n    server: *url\n',
    });
    await ok('kubeconfig merge other');
    expect(parse(read(config)).clusters[1]).toEqual({
      name: 'a',
      cluster: { server: 'https://a' },
    });
  });

  test('makes a private target, from standard input too, and undo removes it', async () => {
    const user = 'exec: {command: ./login}, tokenFile: t';
    const { dir, ok } = home({
      'out/a/config': single('a', { user }),
      'out/b': single('b', { user }),
    });
    await ok(
      'kubeconfig merge out/a/config out/b - --kubeconfig out/all',
      {},
      single('c', { user: 'exec: {command: aws}' }),
    );
    const merged = parse(read(dir, 'out/all'));
    expect(merged).toMatchObject({ apiVersion: 'v1', kind: 'Config', 'current-context': 'a' });
    expect(merged.users.map((item) => item.user)).toEqual([
      { exec: { command: 'a/login' }, tokenFile: 'a/t' },
      { exec: { command: './login' }, tokenFile: 't' },
      { exec: { command: 'aws' } },
    ]);
    expect(fs.statSync(join(dir, 'out/all')).mode & 0o777).toBe(0o600);
    await ok('undo out/all');
    expect(fs.existsSync(join(dir, 'out/all'))).toBe(false);
  });

  test('joins a context to a user in another of the files', async () => {
    const { config, ok } = home({
      a: 'contexts: [{name: x, context: {cluster: lab, user: me}}]',
      b: 'users: [{name: me, user: {token: OTHER}}]',
    });
    await ok('kubeconfig merge a b');
    expect(parse(read(config)).contexts.at(-1).context).toEqual({ cluster: 'lab', user: 'me-2' });
  });

  test('keeps all of 1,000 contexts of one name, and sums them up', async () => {
    const files = Object.fromEntries(
      Array.from({ length: 1000 }, (_, i) => [
        `f${i}`,
        single('k', { server: `https://s${i}`, user: `token: t${i}` }),
      ]),
    );
    const { dir, ok } = home(files);
    const output = await ok(`kubeconfig merge ${Object.keys(files).join(' ')} --kubeconfig all`);
    expect(output).toContain('added: 1000 clusters, 1000 users, 1000 contexts');
    const { clusters, users, contexts } = parse(read(dir, 'all'));
    const found = contexts.map(({ context }) => [
      clusters.find(({ name }) => name === context.cluster).cluster.server,
      users.find(({ name }) => name === context.user).user.token,
    ]);
    expect(found).toEqual(Array.from({ length: 1000 }, (_, i) => [`https://s${i}`, `t${i}`]));
  });

  test('closes a target that everyone may read', async () => {
    const { config, run } = home({ a: single('a') });
    fs.chmodSync(config, 0o644);
    await run('kubeconfig merge a');
    expect(fs.statSync(config).mode & 0o777).toBe(0o640);
  });
});

describe('with several files on KUBECONFIG', () => {
  const env = { KUBECONFIG: 'absent/x::a:d/b:a' };
  const files = { a: single('a'), 'd/b': single('b'), c: single('c') };

  test('an entry is edited where it is, and new ones go to the first file that exists', async () => {
    const { dir, ok, names } = home(files);
    await ok('kubeconfig set b -n x', env);
    await ok('kubeconfig use b', env);
    await ok('kubeconfig merge c', env);
    expect(parse(read(dir, 'a'))['current-context']).toBe('b');
    expect(names('contexts', 'a')).toEqual(['a', 'c']);
    expect(read(dir, 'd/b')).toContain('namespace: x');
    expect(fs.existsSync(join(dir, 'absent'))).toBe(false);
    await ok('undo d/b');
    expect(read(dir, 'd/b')).toBe(files['d/b']);
  });

  test('the last is made if none exists', async () => {
    const { dir, ok, names } = home(files);
    await ok('kubeconfig merge c', { KUBECONFIG: 'x:new/y' });
    expect([fs.existsSync(join(dir, 'x')), names('users', 'new/y')]).toEqual([false, ['c']]);
  });

  test('a hidden entry stays hidden by a rename, and is pointed out by a removal', async () => {
    const { ok, run, names } = home({
      a: single('a'),
      'd/b': single('a', { user: 'token: other' }),
    });
    await ok('kubeconfig rename a z', env);
    expect([names('contexts', 'a'), names('contexts', 'd/b')]).toEqual([['z'], ['z']]);
    const { stderr } = await run('kubeconfig remove z', env);
    expect(stderr).toMatch(/d\/b:4 has another context "z".*\n.*no context is current now/);
    expect([names('contexts', 'a'), names('users', 'a')]).toEqual([[], ['a']]);
  });
});

describe('history', () => {
  test("never goes in a home folder's .pki, which is NSS's", async () => {
    for (const nss of [{}, { '.pki/nssdb/cert9.db': 'x' }]) {
      const { dir, ok } = home({ 'my.conf': CONFIG, ...nss });
      await ok('kubeconfig use ops --kubeconfig my.conf');
      await ok('undo my.conf');
      expect(read(dir, 'my.conf')).toBe(CONFIG);
      expect(Object.keys(snapshot(dir)).filter((path) => path.startsWith('.pki/'))).toEqual(
        Object.keys(nss),
      );
    }
  });

  test('is undone file by file, and not over a later edit by another program', async () => {
    const { dir, config, ok, run } = home({ '.kube/other': CONFIG });
    await ok('kubeconfig use ops');
    await ok('kubeconfig use ops --kubeconfig .kube/other');
    await ok('undo .kube/config');
    expect([read(config) === CONFIG, read(dir, '.kube/other') === CONFIG]).toEqual([true, false]);
    fs.appendFileSync(join(dir, '.kube/other'), '# mine\n');
    expect(await run('undo .kube/other')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('changed since: other'),
    });
  });
});

describe("kubectl's lock file", () => {
  test('stops an edit, and is left alone', async () => {
    const { dir, config, run } = home({ '.kube/config.lock': '' });
    const before = snapshot(dir);
    const { code, stderr } = await run('kubeconfig use ops');
    expect([code, stderr.includes(`rm ${config}.lock`)]).toEqual([2, true]);
    expect(snapshot(dir)).toEqual(before);
  });

  test('does not if a killed pki left it', async () => {
    const { dir, config, ok } = home();
    fs.writeFileSync(`${config}.lock`, `pki ${dir}/.kube/.pki\n`);
    await ok('kubeconfig use ops');
    expect(fs.readdirSync(join(dir, '.kube')).sort()).toEqual(['.pki', 'certs', 'config']);
  });

  describeWith(['kubectl'], 'while we edit', () => {
    test('stops kubectl', async () => {
      const { dir, config } = home();
      const kubectl = ['config', 'use-context', 'ops', '--kubeconfig', config];
      const refused = await transact(
        join(dir, '.kube/.pki'),
        { kubeconfigs: [config] },
        async () => ({
          changes: { files: [] },
          result: await exec(program('kubectl'), kubectl),
        }),
      );
      expect(refused.stderr).toContain('config.lock: file exists');
      await execOk(program('kubectl'), kubectl);
    });
  });

  test('lets edits at once all land', async () => {
    const ids = [1, 2, 3, 4, 5, 6];
    const { ok, names } = home(Object.fromEntries(ids.map((i) => [`f${i}`, single(`n${i}`)])));
    await Promise.all(ids.map((i) => ok(`kubeconfig merge f${i}`)));
    expect(names('contexts').sort()).toEqual(['dev', ...ids.map((i) => `n${i}`), 'ops']);
  });
});

test('list says what it cannot read, shows no secret and runs no plugin', async () => {
  const jwt = [
    '{"alg":"RS256"}',
    '{"kubernetes.io":{"namespace":"ci","serviceaccount":{"name":"bot"}},"exp":1000000000}',
    'x',
  ]
    .map((part) => Buffer.from(part).toString('base64url'))
    .join('.');
  const { dir, run } = home({
    a: single('a', { user: 'exec: {command: touch, args: [ran]}' }),
    b: single('b', { user: 'client-certificate: gone.crt' }),
    c: single('c', { user: `token: ${jwt}` }),
  });
  const before = snapshot(dir);
  const env = { KUBECONFIG: '.kube/config:a:b:c' };
  expect(await run('kubeconfig list', env)).toEqual({
    code: 0,
    stdout: `   CONTEXT  USER                          GROUPS                                            EXPIRES
   a        (exec)                        -                                                 -
   b        (certificate)                 -                                                 -
   c        system:serviceaccount:ci:bot  system:serviceaccounts,system:serviceaccounts:ci  2001-09-09 (expired)
*  dev      (token)                       -                                                 -
   ops      (token)                       -                                                 -
`,
    stderr: `pki: warning: b: ${dir}/b:3: user "b": ${dir}/gone.crt: no such file\n`,
  });
  const report = await pkiJson(['kubeconfig', 'list'], { cwd: dir, env });
  expect(report.contexts[3]).toMatchObject({
    name: 'dev',
    current: true,
    server: 'https://lab:6443',
    userEntry: 'me',
  });
  expect(JSON.stringify(report)).not.toMatch(/SECRET|eyJ/);
  expect(snapshot(dir)).toEqual(before);
});

test.each([
  ['use dve', 'there is no context "dve"\npki: hint: did you mean "dev"?'],
  ['use dev --kubeconfig absent/config', 'absent/config: no such file'],
  ['use dev --kubeconfig /dev/null', 'not a regular file'],
  ['set', 'nothing to set'],
  ['set -n Dev', '"Dev" is not a namespace name'],
  ['set --server lab:6443', 'not an https:// or http:// URL'],
  ['rename dev ops', 'config:17: there is already a context "ops"'],
  ['rename dev a\u001bb', 'has a control character'],
  ['remove ops nope', 'there is no context "nope"'],
  ['flatten --kubeconfig moved', 'moved:8: cluster "lab": '],
  ['flatten --kubeconfig both', 'has both client-key and client-key-data'],
  ['merge broken', 'broken:2: not YAML or JSON'],
  ['merge twice', 'twice:3: users[1].name: a second user named "a"'],
  ['merge absent', 'absent: no such file'],
  ['merge borrower', 'would send the credential of your user "root" to its own server'],
  ['merge moved --kubeconfig cluster.yaml', 'cluster.yaml: not a kubeconfig'],
  ['create x --cluster lab --token-file moved', 'moved: must hold one token'],
  ['create x --cluster lab --token-file SECRET-0123456789', 'not the name of a readable file'],
  ['create x --cluster lab', 'give one of --cert, --token-file and --exec'],
  ['create x --cluster lba --user me', 'there is no cluster "lba"'],
  ['create x --server http://lab --user me', 'sends no credential over http://'],
  ['create x --server https://new --cluster lab --user me', 'there is a different cluster "lab"'],
  ['extract --out x --kubeconfig borrower', 'no context is current'],
])('%s is refused, and changes nothing', async (line, message) => {
  const { dir, run } = home({
    moved: CONFIG,
    both: single('a', { user: 'client-key: k, client-key-data: aw==' }),
    broken: 'users:\n- user: {token: "SECRET}',
    twice: 'users:\n- name: a\n- name: a\n',
    borrower:
      'clusters: [{name: e, cluster: {server: "https://e"}}]\ncontexts: [{name: e, context: {cluster: e, user: root}}]',
    'cluster.yaml': 'nodes: []\nusers: [{name: dodo}]\n',
  });
  const before = [snapshot(dir), fs.readdirSync(dir, { recursive: true })];
  const { code, stdout, stderr } = await run(`kubeconfig ${line}`);
  expect(stderr).toContain(message);
  expect([code, stdout, stderr.includes('SECRET')]).toEqual([2, '', false]);
  expect([snapshot(dir), fs.readdirSync(dir, { recursive: true })]).toEqual(before);
});

test('a write that the system cuts short leaves the file whole', async () => {
  const { dir, config } = home({ big: single('a', { user: `token: ${'x'.repeat(100_000)}` }) });
  const before = snapshot(dir);
  const merge = [process.execPath, PROGRAM, 'kubeconfig', 'merge', 'big', '--kubeconfig', config];
  const { code, stderr } = await exec('sh', ['-c', 'ulimit -f 20; exec "$@"', 'sh', ...merge], {
    cwd: dir,
  });
  expect([code, stderr]).toEqual([2, `pki: error: cannot write ${config}: file too large\n`]);
  expect(snapshot(dir)).toEqual(before);
});

test('a new name may differ from the old one in its spaces alone', async () => {
  const { config } = home({});
  fs.writeFileSync(config, 'contexts:\n- name: a  b\n  context: {}   # aligned\n');
  await pkiOk(['kubeconfig', 'rename', 'a  b', 'a b', '--kubeconfig', config]);
  expect(parse(read(config)).contexts[0].name).toBe('a b');
});
