import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { startControlPlane } from '../harness/control-plane.ts';
import { execOk, pki, pkiJson, pkiOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { freePort } from '../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../harness/programs.ts';
import { kubeadmTree } from '../harness/trees.ts';

describeWith(KUBERNETES, 'kubeconfigs, against two kubeadm clusters', () => {
  const TOKEN = '0123456789abcdef';
  let clusters;
  beforeAll(async () => {
    const tokens = join(tempDir({ 'token.csv': `${TOKEN},robot,1,ci\n` }), 'token.csv');
    const extra = { 'kube-apiserver': [`--token-auth-file=${tokens}`] };
    const start = async () => {
      const port = await freePort();
      const tree = await kubeadmTree({ port });
      return { tree, plane: await startControlPlane({ ...tree, port, extra }) };
    };
    clusters = await Promise.all([start(), start()]);
  });

  /** Through the file as it is, with its own server and CA. */
  const kubectl = (config, ...args) =>
    execOk(program('kubectl'), ['--kubeconfig', config, ...args]);
  const whoami = async (config, ...args) =>
    JSON.parse(await kubectl(config, 'auth', 'whoami', '-o', 'json', ...args)).status.userInfo;

  /** A folder with the first cluster's admin as admin.crt, admin.key and admin-ca.crt. */
  async function extracted(files) {
    const cwd = tempDir(files);
    const [{ tree, plane }] = clusters;
    await pkiOk(
      ['kubeconfig', 'extract', '--out', 'admin', '--kubeconfig', join(tree.dir, 'admin.conf')],
      { cwd },
    );
    const create = (line) => [
      'kubeconfig',
      'create',
      '--server',
      plane.url,
      '--ca-cert',
      'admin-ca.crt',
      '--kubeconfig',
      'kube/config',
      ...line.split(' '),
    ];
    return { cwd, config: join(cwd, 'kube/config'), create };
  }

  test('two admin.conf files, merged, both still work', async () => {
    const config = join(tempDir(), 'config');
    const sources = clusters.map(({ tree }) => join(tree.dir, 'admin.conf'));
    await pkiOk(['kubeconfig', 'merge', ...sources, '--kubeconfig', config]);
    const { contexts } = await pkiJson(['kubeconfig', 'list', '--kubeconfig', config]);
    expect(contexts.map(({ server }) => server)).toEqual(clusters.map(({ plane }) => plane.url));
    for (const { name, user, groups, notAfter } of contexts) {
      expect(await whoami(config, '--context', name)).toMatchObject({
        username: user,
        groups: [...groups, 'system:authenticated'],
      });
      expect(Math.round((Date.parse(notAfter) - Date.now()) / 86_400_000)).toBe(365);
    }

    for (const args of [
      ['rename', contexts[1].name, 'two'],
      ['use', 'two'],
      ['remove', contexts[0].name],
    ]) {
      await pkiOk(['kubeconfig', ...args, '--kubeconfig', config]);
    }
    expect((await whoami(config)).username).toBe('kubernetes-admin');
    expect(parse(read(config)).users).toEqual([
      { ...parse(read(sources[1])).users[0], name: 'kubernetes-admin-2' },
    ]);
  });

  test('extract gives files from which create makes a kubeconfig again', async () => {
    const { cwd, config, create } = await extracted();
    expect(read(cwd, 'admin-ca.crt')).toBe(read(clusters[0].tree.pki, 'ca.crt'));
    expect(Object.values(snapshot(cwd)).map((file) => file.slice(0, 3))).toEqual([
      '644',
      '644',
      '644',
      '600',
    ]);
    const args = create('--cert admin.crt --key admin.key --cluster prod');
    expect(await pkiOk(args, { cwd })).toMatch(/selected +context +kubernetes-admin@prod\n/);
    expect(await pkiOk(args, { cwd })).toContain('Nothing to change.');
    for (const name of ['admin.crt', 'admin.key', 'admin-ca.crt']) fs.rmSync(join(cwd, name));
    expect((await whoami(config)).username).toBe('kubernetes-admin');
    expect(fs.statSync(config).mode & 0o777).toBe(0o600);
  });

  test('one made by path works after a merge elsewhere, and alone once flattened', async () => {
    const { cwd, config, create } = await extracted({ 'kube/.keep': '' });
    fs.writeFileSync(join(cwd, 'kube/both.pem'), read(cwd, 'admin.crt') + read(cwd, 'admin.key'));
    await pkiOk(create('--cert kube/both.pem --by-path'), { cwd });
    expect(parse(read(config)).users[0].user).toEqual({
      'client-certificate': 'both.pem',
      'client-key': 'both.pem',
    });
    const merged = join(tempDir(), 'config');
    await pkiOk(['kubeconfig', 'merge', config, '--kubeconfig', merged]);
    for (const file of [config, merged])
      expect((await whoami(file)).username).toBe('kubernetes-admin');

    const extract = ['kubeconfig', 'extract', '--out', 'out/', '--kubeconfig', merged];
    await pkiOk(extract, { cwd });
    expect(read(cwd, 'out/client.crt')).toBe(read(cwd, 'admin.crt'));
    expect((await pki(extract, { cwd })).stderr).toContain('ca.crt: already exists');

    await pkiOk(['kubeconfig', 'flatten', '--kubeconfig', merged]);
    fs.rmSync(cwd, { recursive: true });
    expect((await whoami(merged)).username).toBe('kubernetes-admin');
  });

  test.each([
    ['a token', '--token-file -'],
    ['a token by path', '--token-file token --by-path'],
    ['an exec plugin', '--exec ./login --exec-arg=--half=01234567 --exec-env REST=89abcdef'],
  ])('create makes a user of %s', async (_, flags) => {
    const credential =
      '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s"}}';
    const { cwd, config, create } = await extracted({
      token: `${TOKEN}\r\n`,
      login: `#!/bin/sh\nprintf '${credential}' "\${1#--half=}$REST"\n`,
    });
    fs.chmodSync(join(cwd, 'login'), 0o700);
    await pkiOk(create(flags), { cwd, input: `${TOKEN}\n` });
    expect(await whoami(config)).toMatchObject({
      username: 'robot',
      groups: ['ci', 'system:authenticated'],
    });
  });

  test("create refuses another's key, and a certificate that is no client's", async () => {
    const { cwd, create } = await extracted();
    const server = join(clusters[0].tree.pki, 'apiserver');
    const refusal = async (line) => (await pki(create(line), { cwd })).stderr;
    expect(await refusal(`--cert admin.crt --key ${server}.key`)).toContain(
      'not the key of admin.crt',
    );
    expect(await refusal(`--cert ${server}.crt --key ${server}.key`)).toContain(
      'not a client certificate',
    );
    expect(fs.existsSync(join(cwd, 'kube'))).toBe(false);
  });
});
