import fc from 'fast-check';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { decodeYaml } from '../../src/yaml/encoding.ts';
import { parseDocument } from '../../src/yaml/read.ts';
import { renderCompactYaml, renderYaml } from '../../src/yaml/write.ts';
import { exec, pki, pkiOk, read, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';

const kubectl = (file, ...args) => exec(program('kubectl'), ['--kubeconfig', file, ...args]);
const view = (file) => kubectl(file, 'config', 'view', '--raw', '-o', 'json');
const fileWith = (content) => join(tempDir({ config: content }), 'config');
const utf16 = (text) => Buffer.from(`\uFEFF${text}`, 'utf16le');

/** A kubeconfig in which kubectl passes the YAML of `mapping` through. */
const around = (mapping) =>
  `extensions:\n- name: e\n  extension:\n${mapping.replace(/^/gm, '    ')}\n`;
const ours = (content) =>
  parseDocument(decodeYaml(Buffer.from(content), 'f'), 'f', 'kubernetes').value.extensions[0]
    .extension;
const theirs = async (content) =>
  JSON.parse((await view(fileWith(content))).stdout).extensions[0].extension;

const PIECES = [...'0017_._eE+-xXbBoO8F:', '0x', '0b', '0o'];
const WORDS = [
  ...'y N yes No ON off yEs ~ Null 1:30 2001-01-01 0X1F 0B1 0O7 1_e3 010 08 1e999 = a?b'.split(' '),
  ...fc.sample(fc.string({ unit: fc.constantFrom(...PIECES), minLength: 1, maxLength: 5 }), {
    seed: 1,
    numRuns: 5000,
  }),
].filter((word) => word !== '-' && !word.endsWith(':'));

describeWith(['kubectl'], 'YAML means to us what it means to kubectl', () => {
  // An alias takes the text to the other parser.
  it.each(['', 'a: &a 1\nb: *a\n'])('in words without quotes, after %j', async (start) => {
    const text = around(`${start}words:\n${WORDS.map((word) => `- ${word}`).join('\n')}`);
    const named = ({ words }) => words.map((value, i) => `${WORDS[i]} ${JSON.stringify(value)}`);
    const expected = named(await theirs(text));
    expect(named(ours(text)).filter((line, i) => line !== expected[i])).toEqual([]);
  });

  it('in the texts that we write', async () => {
    const value = { block: WORDS, outer: { flow: WORDS } };
    for (const render of [renderYaml, renderCompactYaml]) {
      expect(await theirs(around(render(value)))).toEqual(value);
    }
  });

  it.each([
    'a: {b: 1}\na: {c: 2}',
    'on: 1\n010: 2',
    'a: own\n<<: {a: merged, b: merged}\nb: own',
    'x: &x {a: 1}\nz: {a: 0, <<: [*x, {a: 2, b: 2}]}',
    'x: &x {a: 1, <<: {a: 2}}\nz: {<<: *x, <<: {b: 3}}',
    'a: !!str yes\nb: "no"\n"<<": 1',
  ])('in the keys of %j, in UTF-8 and UTF-16', async (mapping) => {
    const text = around(mapping);
    for (const content of [text, utf16(text), utf16(text).swap16()]) {
      expect(ours(content)).toEqual(await theirs(content));
    }
  });

  it.each([
    [around('a: .inf'), 'f:4: a number that is not finite'],
    [around('~: a'), 'f:4: a key that is null'],
    [around('a: {{ b }}'), 'f:4: a key that is null, a list or a mapping'],
    [Buffer.from(around('a: 1 # é'), 'latin1'), 'f: not UTF-8 text'],
    [utf16(around('a: 1')).subarray(0, -1), 'f: not UTF-16LE text'],
  ])('in what it refuses: %#', async (content, message) => {
    expect((await view(fileWith(content))).code).toBe(1);
    expect(() => ours(content)).toThrow(message);
  });

  it('when an entry is merged into JSON', async () => {
    const source = fileWith('clusters:\n- {name: c, cluster: {insecure-skip-tls-verify: yes}}\n');
    const target = fileWith('{"apiVersion":"v1","kind":"Config"}');
    await pkiOk(['kubeconfig', 'merge', source, '--kubeconfig', target]);
    expect(await view(target)).toEqual(await view(source));
  });
});

describeWith(['kubectl'], "a cluster's files, saved in another way", () => {
  async function cluster() {
    const cwd = tempDir({
      'cluster/cluster.yaml':
        'nodes: [{name: cp, addresses: [127.0.0.1], roles: [control-plane, etcd]}]',
    });
    await pkiOk(['init'], { cwd });
    const save = (content) => fs.writeFileSync(join(cwd, 'config'), content, { mode: 0o600 });
    return { cwd, save, admin: read(cwd, 'cluster/users/admin.conf') };
  }

  it('are healthy and are renewed, if kubectl reads them', async () => {
    const { cwd, save, admin } = await cluster();
    const odd = `${admin}kind: Config\n`
      .replace(/^( +)server:/m, '$1insecure-skip-tls-verify: no\n$&')
      .replace(/^( +)client-key-data:/m, '$1as-user-extra: {}\n$&');
    save(utf16(odd));
    await pkiOk(['doctor', 'config'], { cwd });
    fs.cpSync(join(cwd, 'cluster/ca'), join(cwd, 'own'), { recursive: true });
    fs.renameSync(join(cwd, 'config'), join(cwd, 'own/config'));
    await pkiOk(['renew', 'own', '--all'], { cwd });

    const { users } = JSON.parse((await view(join(cwd, 'own/config'))).stdout);
    const renewed = users[0].user['client-certificate-data'];
    expect(odd).not.toContain(renewed);
    const expected = odd.replace(/(?<=client-certificate-data: ).*/, renewed);
    expect(fs.readFileSync(join(cwd, 'own/config'))).toEqual(utf16(expected));
  });

  it('are faulty, if kubectl cannot load the embedded CA', async () => {
    const { cwd, save, admin } = await cluster();
    save(admin.replace(/(?<=authority-data: ).*/, (data) => btoa(`\xEF\xBB\xBF${atob(data)}`)));
    const { stderr } = await kubectl(
      join(cwd, 'config'),
      '--server=https://127.0.0.1:0',
      'get',
      '--raw',
      '/',
    );
    expect(stderr).toContain('unable to load root certificates');
    const { code, stdout } = await pki(['doctor', 'config'], { cwd });
    expect([code, stdout]).toEqual([1, expect.stringContaining('byte order mark')]);
  });

  it('grant access in UTF-16 too', async () => {
    const { cwd } = await cluster();
    const binding = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRoleBinding',
      metadata: { name: 'b' },
      roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'User', name: 'dodo' }],
    };
    fs.writeFileSync(join(cwd, 'cluster/resources/b.yaml'), utf16(renderYaml(binding)));
    expect(await pkiOk(['who-can', 'delete', 'nodes'], { cwd })).toContain('dodo');
  });
});
