import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { loadBuiltInRbac } from '../../src/access/built-in.ts';
import { canI, listPermissions } from '../../src/operations/can-i.ts';
import { listUsers } from '../../src/operations/user/list.ts';
import { whoCan } from '../../src/operations/who-can.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { newCluster } from '../harness/cluster.ts';
import { binding, fileWith, role } from './files.ts';

const { version } = loadBuiltInRbac();
const BINDINGS = ['view', 'edit', 'admin'].map((name) =>
  binding(`ClusterRole/${name}`, `User/${name}`, 'dev'),
);
const policyWith = (...objects) => [fileWith(renderYaml(...BINDINGS, ...objects))];
const ask = (line, ...objects) => {
  const [as, verb, resource, namespace = 'dev'] = line.split(' ');
  return canI({ as, verb, resource, namespace, policy: policyWith(...objects) });
};
const withMetadata = (object, metadata) => ({
  ...object,
  metadata: { ...object.metadata, ...metadata },
});

describe('the built-in roles and bindings', () => {
  it.each([
    ['view list pods', 'yes'],
    ['view get secrets', 'no'],
    ['view list pods prod', 'no'],
    ['edit get secrets', 'yes'],
    ['edit create rolebindings.rbac.authorization.k8s.io', 'no'],
    ['admin list pods', 'yes'],
    ['admin get certificates.cert-manager.io', 'unknown'],
    ['nobody get /version', 'yes'],
    ['nobody get /metrics', 'no'],
    ['system:kube-scheduler get configmaps/extension-apiserver-authentication kube-system', 'yes'],
    ['system:kube-scheduler get configmaps/extension-apiserver-authentication', 'no'],
    ['system:serviceaccount:kube-system:bootstrap-signer list configmaps kube-public', 'yes'],
    ['system:serviceaccount:kube-system:coredns list services', 'unknown'],
  ])('answer %s with %s, and name their release', async (line, answer) => {
    expect(await ask(line)).toMatchObject({ answer, builtInVersion: version });
  });

  it("answer for a folder's admin.conf, but not for kubeadm's group elsewhere", async () => {
    const question = { verb: 'delete', resource: 'nodes' };
    const credential = join(await newCluster(), 'users/admin.conf');
    expect((await canI({ ...question, credential })).answer).toBe('yes');
    for (const policy of [[], policyWith()]) {
      const asker = { as: 'a', asGroups: ['kubeadm:cluster-admins'], policy };
      expect((await canI({ ...question, ...asker })).answer).toBe('unknown');
    }
  });

  it('show in the list of users', async () => {
    const dir = await newCluster({ users: [{ name: 'probe', groups: ['system:monitoring'] }] });
    const held = listUsers({ dir }).users.map(({ name, roles }) => [
      name,
      ...roles.map((each) => each.name),
    ]);
    expect(held).toEqual([
      ['admin', 'cluster-admin'],
      ['super-admin', 'cluster-admin'],
      ['probe', 'system:monitoring'],
    ]);
  });

  it('aggregate a supplied role', async () => {
    const labels = { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' };
    const extension = withMetadata(role('get-secrets'), { labels });
    expect((await ask('view get secrets', extension)).answer).toBe('yes');
  });

  it('give way to a supplied object, which the API server restores unless told not to', async () => {
    const view = withMetadata(role('get-secrets'), { name: 'view' });
    expect(await ask('view list pods', view)).toMatchObject({
      answer: 'no',
      warnings: [expect.stringContaining('ClusterRole view is built in')],
    });
    const annotations = { 'rbac.authorization.kubernetes.io/autoupdate': 'false' };
    expect(await ask('view get secrets', withMetadata(view, { annotations }))).toMatchObject({
      answer: 'yes',
      builtInVersion: undefined,
      warnings: [],
    });
  });

  it('are not mixed into what was saved from a cluster', async () => {
    const saved = ['cluster-admin', 'system:discovery'].flatMap((name) => [
      withMetadata(role('get-pods'), { name }),
      binding(`ClusterRole/${name}`, `Group/${name}`),
    ]);
    expect(await ask('view list pods', ...saved)).toMatchObject({
      answer: 'no',
      builtInVersion: undefined,
      warnings: [],
    });
  });

  it('serve the list and who-can', async () => {
    const scope = { namespace: 'dev', policy: policyWith() };
    const { grants, gaps, builtInVersion } = await listPermissions({ as: 'view', ...scope });
    expect(grants.flatMap(({ rule }) => rule.resources)).toContain('pods');
    expect(gaps.map(({ reason }) => reason)).toEqual([expect.stringContaining('add-ons')]);
    expect(builtInVersion).toBe(version);
    const { subjects } = await whoCan({ verb: 'create', resource: 'pods', ...scope });
    const users = subjects.filter(({ kind }) => kind === 'User').map(({ name }) => name);
    expect(users).toEqual(['admin', 'edit']);
  });
});
