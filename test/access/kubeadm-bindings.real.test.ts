import { expect, it } from 'vitest';
import { authorize } from '../../src/access/authorize.ts';
import { loadBuiltInRbac } from '../../src/access/built-in.ts';
import { loadPolicy } from '../../src/access/policy.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { startControlPlane } from '../harness/control-plane.ts';
import { execOk } from '../harness/pki.ts';
import { freePort } from '../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../harness/programs.ts';
import { kubeadmTree } from '../harness/trees.ts';
import { fileWith, role } from './files.ts';

const identityFor = ({ kind, name, namespace }) => {
  if (kind === 'Group') return { username: 'someone', groups: [name] };
  return { username: namespace ? `system:serviceaccount:${namespace}:${name}` : name, groups: [] };
};

const requestsAllowedBy = ({ verbs, apiGroups, resources, resourceNames: [name = ''] }) =>
  verbs.flatMap((verb) =>
    apiGroups.flatMap((group) =>
      resources.map((text) => {
        const [resource, subresource = ''] = text.split('/');
        return { verb, group, resource, subresource, name };
      }),
    ),
  );

describeWith(KUBERNETES, "kubeadm's bindings", () => {
  it('leave unknown all that they allow, when they are not supplied', async () => {
    const port = await freePort();
    const tree = await kubeadmTree({ port });
    // kubeadm sets this flag too, for kube-proxy's DaemonSet.
    const extra = { 'kube-apiserver': ['--allow-privileged=true'] };
    const plane = await startControlPlane({ dir: tree.dir, port, extra });
    const kubeconfig = `--kubeconfig=${plane.admin}`;
    for (const phase of [
      'bootstrap-token',
      'upload-config kubeadm',
      'upload-certs --upload-certs',
      'addon all',
    ]) {
      const args = [...phase.split(' '), `--config=${tree.config}`, kubeconfig];
      await execOk(program('kubeadm'), ['init', 'phase', ...args]);
    }
    const kinds = 'roles,rolebindings,clusterroles,clusterrolebindings';
    const saved = await plane.kubectlOk(plane.admin, ['get', kinds, '-A', '-o', 'json']);
    await plane.stop();

    const { roles, bindings } = loadPolicy([fileWith(saved)]);
    const added = [...bindings].filter(([key]) => !loadBuiltInRbac().bindings.has(key));
    expect(added.length).toBeGreaterThan(8);
    const partial = loadPolicy([fileWith(renderYaml(role('get-pods')))]);
    for (const [key, { role: bound, subjects, namespace }] of added) {
      const { rules } = roles.get(`${bound.namespace}/${bound.name}`);
      for (const request of rules.flatMap(requestsAllowedBy)) {
        for (const identity of subjects.map(identityFor)) {
          const { answer } = authorize(partial, ['RBAC'], identity, { ...request, namespace });
          expect(answer, `${key} ${JSON.stringify(request)}`).toBe('unknown');
        }
      }
    }
  });
});
