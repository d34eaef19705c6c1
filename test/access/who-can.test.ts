import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { whoCan } from '../../src/operations/who-can.ts';
import { YEAR } from '../../src/support/duration.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { pki, pkiOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { binding, fileWith, role } from './files.ts';

const CONFIG = `nodes:
  - { name: cp-1, addresses: [127.0.0.1], roles: [control-plane, etcd] }
  - { name: w-1, join: token }
users:
  - { name: dodo, groups: [dev] }
  - { name: emu, groups: [ops] }
  - { name: moa, groups: [dev] }
`;
const policy = [
  fileWith(
    renderYaml(
      role('delete-secrets'),
      binding('ClusterRole/delete-secrets', 'Group/dev', 'prod'),
      binding('ClusterRole/delete-secrets', 'ServiceAccount/robot', 'prod'),
      binding('ClusterRole/delete-secrets', 'Group/ops', 'staging'),
      binding('ClusterRole/delete-secrets', 'Group/system:bootstrappers'),
      role('get-pods'),
      binding('ClusterRole/get-pods', 'Group/system:authenticated'),
    ),
  ),
];

describe('who-can', () => {
  const cwd = tempDir({ 'cluster/cluster.yaml': CONFIG });
  const dir = join(cwd, 'cluster');
  const ask = (options) =>
    whoCan({ verb: 'delete', resource: 'secrets', namespace: 'prod', policy, dir, ...options });
  const certain = (items) => items.filter(({ answer }) => answer === 'yes');

  beforeAll(async () => {
    await pkiOk(['init'], { cwd });
    fs.writeFileSync(join(dir, 'cluster.yaml'), read(dir, 'cluster.yaml').replace(/.*moa.*\n/, ''));
    await pkiOk(['apply'], { cwd });
  });

  it('gives the subjects, and keeps apart those that the policy cannot decide', async () => {
    const { subjects } = await ask();
    expect(certain(subjects).map(({ kind, name }) => `${kind} ${name}`)).toEqual([
      'Group dev',
      'Group system:bootstrappers',
      'Group system:masters',
      'ServiceAccount generic-garbage-collector',
      'ServiceAccount legacy-service-account-token-cleaner',
      'ServiceAccount namespace-controller',
      'ServiceAccount robot',
      'User system:kube-controller-manager',
    ]);
    expect(subjects).toContainEqual(
      expect.objectContaining({ name: 'kubeadm:cluster-admins', answer: 'unknown' }),
    );
  });

  it('takes the usages of a certificate that only the record knows', async () => {
    const copy = tempDir();
    fs.cpSync(dir, copy, { recursive: true });
    const out = tempDir({
      'both.json': '{"CN": "both", "hosts": ["both.example"]}',
      'web.json': '{"CN": "web", "hosts": ["web.example"], "usages": ["signing", "server auth"]}',
    });
    for (const name of ['both', 'web']) {
      await pkiOk(['issue', `${name}.json`, '--out', name, '--dir', copy], { cwd: out });
    }
    const { credentials } = await ask({ verb: 'get', resource: 'pods', dir: copy });
    const users = credentials.map(({ username }) => username);
    expect(users).toContain('both');
    expect(users).not.toContain('web');
  });

  it("gives the credentials that they cover, a removed user's too", async () => {
    const { credentials } = await ask();
    expect(
      certain(credentials)
        .map(({ username, state, method }) => `${username} ${state} ${method}`)
        .sort(),
    ).toEqual([
      'dodo current certificate',
      'kubelet-bootstrap current static-token',
      'kubernetes-super-admin current certificate',
      'moa removed certificate',
      'system:kube-controller-manager current certificate',
    ]);
  });

  it('leaves out certificates that have expired', async () => {
    const { credentials } = await ask({ now: new Date(Date.now() + 2 * YEAR) });
    expect(credentials.map(({ method }) => method)).toEqual(['static-token']);
  });

  it("leaves out serving certificates, and those of etcd's and the front proxy's CAs", async () => {
    const paths = (await ask({ verb: 'get', resource: 'pods' })).credentials.map(
      ({ path }) => path,
    );
    expect(paths.filter((path) => path.endsWith('.crt'))).toEqual([
      join(dir, 'nodes/cp-1/pki/apiserver-kubelet-client.crt'),
    ]);
  });

  it('prints each subject with its credentials, no token, and writes nothing', async () => {
    const before = snapshot(dir);
    const args = ['who-can', 'delete', 'secrets', '-n', 'prod', '--policy', ...policy];
    const [text, json] = [await pkiOk(args, { cwd }), await pkiOk([...args, '--json'], { cwd })];
    expect(text.replace(/\d{4}-\d\d-\d\d/g, 'DATE'))
      .toContain(`Who can delete secrets in namespace prod

Group dev
  RoleBinding prod/dev binds ClusterRole delete-secrets
    cluster/users/dodo.conf  until DATE
    cluster/users/moa.conf   removed, but works until DATE
`);
    expect(text + json).not.toContain(read(dir, 'nodes/cp-1/token.csv').split(',')[0]);
    expect(snapshot(dir)).toEqual(before);
  });

  it('works with no cluster at hand', async () => {
    expect(await pki(['who-can', 'get', 'pods', '--policy', ...policy])).toEqual({
      code: 0,
      stdout: expect.stringContaining('Group system:authenticated\n'),
      stderr: expect.stringContaining('--dir would add the credentials'),
    });
  });
});
