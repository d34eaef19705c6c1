import { join } from 'node:path';
import { expect, it } from 'vitest';
import { credentialOf } from './client.ts';
import { ALL_COMPONENTS, startControlPlane } from './control-plane.ts';
import { describeWith, KUBERNETES } from './programs.ts';
import { startEtcd } from './servers.ts';
import { cfsslTree, kubeadmTree } from './trees.ts';

describeWith([...KUBERNETES, 'cfssl', 'cfssljson'], 'the harness', () => {
  it('boots a kubeadm tree from its manifests, and keeps its data over a restart', async () => {
    const tree = await kubeadmTree();
    const plane = await startControlPlane({ ...tree, components: ALL_COMPONENTS });
    await plane.kubectlOk(tree.admin, ['create', 'namespace', 'kept']);
    await plane.restart(['etcd', 'kube-apiserver']);
    const path = '/api/v1/namespaces/kept';
    expect((await plane.request({ ...credentialOf(tree.admin), path })).status).toBe(200);
    expect((await plane.whoami(join(tree.dir, 'admin.conf'))).username).toBe('kubernetes-admin');
    await plane.stop();
    expect(Object.values(plane.servers).filter((server) => server.isRunning())).toEqual([]);
  });

  it('boots a cfssl folder', async () => {
    const tree = await cfsslTree();
    const plane = await startControlPlane(tree);
    expect((await plane.identify({ token: tree.token })).username).toBe('kubelet-bootstrap');
    expect(await plane.identify({ token: 'wrong' })).toBe(401);
    await plane.stop();
  });

  it('shows the log of a server that fails to start', async () => {
    // etcd loads the peer pair before it listens at all, so it cannot seem healthy first.
    await expect(
      startEtcd({ flags: ['--peer-cert-file=/absent', '--peer-key-file=/absent'] }),
    ).rejects.toThrow(/etcd did not become ready[^]*\/absent/);
  });
});
