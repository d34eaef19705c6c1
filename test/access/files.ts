import { join } from 'node:path';
import { tempDir } from '../harness/pki.ts';

export const fileWith = (content, name = 'input') => join(tempDir({ [name]: content }), name);

/** A kubeconfig whose user has a credential, given as for `request`, and any other `fields`. */
export function kubeconfigWith({ cert, key, token }, fields = {}, namespace = undefined) {
  const pair = cert && { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) };
  const cluster = { server: 'https://127.0.0.1:1', 'insecure-skip-tls-verify': true };
  return fileWith(
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'c',
      clusters: [{ name: 'c', cluster }],
      contexts: [{ name: 'c', context: { cluster: 'c', user: 'u', namespace } }],
      users: [{ name: 'u', user: { ...pair, token, ...fields } }],
    }),
  );
}

/** A role whose name says its verb and resource, such as `get-pods`; without a namespace, a ClusterRole. */
export function role(name, namespace, apiGroup = '') {
  const [verb, resource] = name.split('-');
  return {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: namespace ? 'Role' : 'ClusterRole',
    metadata: { name, namespace },
    rules: [{ verbs: [verb], apiGroups: [apiGroup], resources: [resource] }],
  };
}

/** `binding('Role/get-pods', 'User/dodo', 'dev')`, named after its subject. */
export function binding(roleName, subject, namespace) {
  const [roleRef, bound] = [roleName, subject].map((text) => {
    const [kind, name] = text.split('/');
    return { kind, name };
  });
  return {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
    metadata: { name: bound.name, namespace },
    roleRef,
    subjects: [bound],
  };
}

export const abacLine = (spec) =>
  `${JSON.stringify({ apiVersion: 'abac.authorization.kubernetes.io/v1beta1', kind: 'Policy', spec })}\n`;

/** A node's /etc/kubernetes, whose API server has `flags`, holding `files`. */
export function nodeWith(flags, files = {}) {
  const containers = [{ name: 'kube-apiserver', command: ['kube-apiserver', ...flags] }];
  const pod = JSON.stringify({ apiVersion: 'v1', kind: 'Pod', spec: { containers } });
  return tempDir({ 'manifests/kube-apiserver.yaml': pod, ...files });
}
