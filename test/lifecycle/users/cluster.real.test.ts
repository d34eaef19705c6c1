import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CoreV1Api, KubeConfig } from '@kubernetes/client-node';
import { beforeAll, expect, test } from 'vitest';
import { parseDocument } from 'yaml';
import { addUser } from '../../../src/operations/user/add.ts';
import { clusterWith } from '../../cluster/folder.ts';
import { credentialOf } from '../../harness/client.ts';
import { startCluster } from '../../harness/control-plane.ts';
import { execOk, pkiOk, read, tempDir } from '../../harness/pki.ts';
import { freePort } from '../../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../../harness/programs.ts';

const SOON = { timeout: 30_000 };

describeWith(KUBERNETES, 'users of a real API server', () => {
  let dir, api;
  const kubeconfigOf = (name) => join(dir, `users/${name}.conf`);
  const pods = (namespace) => `/api/v1${namespace ? `/namespaces/${namespace}` : ''}/pods`;
  const status = async (credential, path, method) =>
    (await api.request({ ...credential, path, method })).status;
  const shell = (command, cwd) =>
    execOk('sh', ['-ec', command], {
      cwd,
      env: { KUBECONFIG: api.admin, PATH: `${dirname(program('kubectl'))}:${process.env.PATH}` },
    });

  /** Runs pki, then the kubectl commands of its next steps, as a person would. */
  async function carryOut(...args) {
    const output = await pkiOk([...args, '--dir', dir]);
    await shell((output.match(/(?<=^ +\$ )kubectl .*/gm) ?? []).join('\n'));
    return output;
  }

  beforeAll(async () => {
    const port = await freePort();
    dir = await clusterWith({
      endpoint: `https://127.0.0.1:${port}`,
      namespaces: ['ops'],
      roles: [{ name: 'logs', namespace: 'ops', rules: [{ verbs: 'list', resources: 'events' }] }],
      bindings: [{ groups: 'oncall', role: 'logs', namespace: 'ops' }],
    });
    api = await startCluster({ clusterDir: dir, port, components: ['kube-controller-manager'] });
    await api.kubectlOk(api.admin, ['apply', '-f', join(dir, 'resources')]);
  });

  test('dodo may get, list and watch pods in one namespace, and no more', async () => {
    await carryOut(...'user add dodo -n dev --verb get,list,watch --resource pods'.split(' '));
    const dodo = credentialOf(kubeconfigOf('dodo'));
    await expect.poll(() => status(dodo, pods('dev')), SOON).toBe(200);
    expect(await status(dodo, `${pods('dev')}/absent`)).toBe(404);
    expect(await api.kubectlOk(kubeconfigOf('dodo'), ['auth', 'can-i', 'watch', 'pods'])).toBe(
      'yes\n',
    );
    expect(await status(dodo, `${pods('dev')}/absent`, 'DELETE')).toBe(403);
    expect(await status(dodo, pods('default'))).toBe(403);
    expect(await status(dodo, pods())).toBe(403);
    expect((await api.kubectl(kubeconfigOf('dodo'), ['get', 'pods'])).stderr).toContain(
      'in dev namespace',
    );
  });

  test('@kubernetes/client-node works through our kubeconfigs', async () => {
    const clientOf = (name) => {
      const config = new KubeConfig();
      config.loadFromFile(kubeconfigOf(name));
      return config.makeApiClient(CoreV1Api);
    };
    expect((await clientOf('dodo').listNamespacedPod({ namespace: 'dev' })).kind).toBe('PodList');
    await expect(clientOf('dodo').listNamespace()).rejects.toMatchObject({ code: 403 });
    const { items } = await clientOf('admin').listNamespace();
    expect(items.map(({ metadata }) => metadata.name)).toContain('dev');
  });

  test('a ClusterRole holds cluster-wide, or in one namespace', async () => {
    await carryOut(...'user add kiwi --cluster-wide --clusterrole view'.split(' '));
    await carryOut(...'user add emu -n new --create-namespace --clusterrole view'.split(' '));
    const [kiwi, emu] = ['kiwi', 'emu'].map((name) => credentialOf(kubeconfigOf(name)));
    await expect.poll(() => status(kiwi, pods()), SOON).toBe(200);
    await expect.poll(() => status(emu, pods('new')), SOON).toBe(200);
    expect([await status(kiwi, '/api/v1/secrets'), await status(emu, pods())]).toEqual([403, 403]);
  });

  test('once remove is carried out, nothing is left', async () => {
    for (const [name, path] of [
      ['dodo', pods('dev')],
      ['kiwi', pods()],
    ]) {
      const kept = credentialOf(kubeconfigOf(name));
      await carryOut('user', 'remove', name);
      await expect.poll(() => status(kept, path), SOON).toBe(403);
    }
    const kinds = 'roles,rolebindings,clusterroles,clusterrolebindings';
    expect(await api.kubectlOk(api.admin, ['get', kinds, '-A', '-o', 'name'])).not.toMatch(
      /dodo|kiwi/,
    );
  });

  test("what remove says stays through a group does stay; the user's own Role goes", async () => {
    await carryOut(...'user add moa --group oncall -n ops --verb list --resource po'.split(' '));
    const moa = credentialOf(kubeconfigOf('moa'));
    await expect.poll(() => status(moa, pods('ops')), SOON).toBe(200);
    expect(await carryOut('user', 'remove', 'moa')).toContain('Role logs in ops (group oncall)');
    await expect.poll(() => status(moa, pods('ops')), SOON).toBe(403);
    expect(await status(moa, '/api/v1/namespaces/ops/events')).toBe(200);
  });

  test('a grant changed in cluster.yaml takes the place of the old one', async () => {
    const document = parseDocument(read(dir, 'cluster.yaml'));
    document.setIn(['users', 0, 'grants'], [{ role: 'logs', namespace: 'ops' }]);
    writeFileSync(join(dir, 'cluster.yaml'), String(document));
    await carryOut('apply');
    const emu = credentialOf(kubeconfigOf('emu'));
    await expect.poll(() => status(emu, pods('new')), SOON).toBe(403);
    expect(await status(emu, '/api/v1/namespaces/ops/events')).toBe(200);
  });

  test('with --csr, the printed command joins the key to the kubeconfig', async () => {
    const home = tempDir();
    const subject = '/CN=someone-else/O=system:masters';
    await shell(
      `openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj ${subject} -keyout KEY -out rhea.csr`,
      home,
    );
    const output = await carryOut(
      'user',
      'add',
      'rhea',
      '--group',
      'dev',
      '--csr',
      join(home, 'rhea.csr'),
    );
    writeFileSync(join(home, 'rhea.conf'), read(kubeconfigOf('rhea')));
    await shell(/kubectl --kubeconfig.*/s.exec(output)[0], home);
    expect(await api.whoami(join(home, 'rhea.conf'))).toMatchObject({
      username: 'rhea',
      groups: ['dev', 'system:authenticated'],
    });
  });

  test('any name gets a binding of its own that Kubernetes takes', async () => {
    const names = [
      'a/b',
      'a%b',
      'a b',
      'a-b',
      '渡渡鸟',
      '几维鸟',
      `'"$x`,
      'no',
      '0o17',
      'x'.repeat(300),
    ];
    const users = [];
    for (const name of names) {
      const grant = { verbs: ['list'], resources: ['pods'], namespaces: ['default'] };
      users.push((await addUser({ dir, name, groups: [name], ...grant })).user);
    }
    await api.kubectlOk(api.admin, ['apply', '-f', join(dir, 'resources')]);
    for (const { name, kubeconfig } of users) {
      const credential = credentialOf(join(dir, kubeconfig));
      expect((await api.identify(credential)).username).toBe(name);
      await expect.poll(() => status(credential, pods('default')), SOON).toBe(200);
    }
    const [gone, kept] = users
      .slice(2)
      .map(({ kubeconfig }) => credentialOf(join(dir, kubeconfig)));
    await carryOut('user', 'remove', 'a b');
    await expect.poll(() => status(gone, pods('default')), SOON).toBe(403);
    expect(await status(kept, pods('default'))).toBe(200);
  });
});
