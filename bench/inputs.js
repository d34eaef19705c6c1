import { stringify } from 'yaml';
import { folder, timed } from './measure.js';

const address = (i) => `10.${(i >> 16) + 1}.${(i >> 8) & 255}.${i & 255}`;
const range = (count) => Array.from({ length: count }, (_, i) => i);

/** A folder that holds a cluster.yaml, written as people write it. */
export function describedCluster({
  controlPlanes = 1,
  workers = 0,
  keyAlgorithm = 'ecdsa-p256',
  tokenKey = keyAlgorithm,
}) {
  const lines = [
    'endpoint: https://api.example:6443',
    `keyAlgorithm: ${keyAlgorithm}`,
    `serviceAccount: { keyAlgorithm: ${tokenKey} }`,
    'nodes:',
    ...range(controlPlanes).map(
      (i) => `  - { name: cp-${i}, addresses: [10.0.0.${i + 1}], roles: [control-plane, etcd] }`,
    ),
    ...range(workers).map((i) => `  - { name: worker-${i}, addresses: [${address(i)}] }`),
  ];
  return folder({ 'cluster.yaml': `${lines.join('\n')}\n` });
}

/** A folder with a CA made by cfssl, a leaf and its request. */
export function cfsslFolder() {
  const key = { algo: 'ecdsa', size: 256 };
  const dir = folder({
    'ca-csr.json': { CN: 'kubernetes', key },
    'csr.json': {
      CN: 'system:node:worker',
      names: [{ O: 'system:nodes' }],
      hosts: ['worker', '10.1.0.1'],
      key,
    },
  });
  const make =
    'cfssl gencert -initca ca-csr.json | cfssljson -bare ca && cfssl gencert -ca ca.pem -ca-key ca-key.pem csr.json | cfssljson -bare leaf';
  timed('sh', ['-c', make], dir);
  return dir;
}

export function kubeconfigOf(contexts, prefix, data) {
  const names = range(contexts).map((i) => `${prefix}-${i}`);
  return stringify(
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: names.map((name) => ({
        name,
        cluster: { server: `https://${name}.example`, 'certificate-authority-data': data },
      })),
      users: names.map((name) => ({ name, user: { token: name } })),
      contexts: names.map((name) => ({ name, context: { cluster: name, user: name } })),
    },
    { lineWidth: 0 },
  );
}

/** A List as kubectl prints it, in which `user-N` may get pods in `ns-N`. */
export function policyOf(bindings) {
  const apiGroup = 'rbac.authorization.k8s.io';
  const apiVersion = `${apiGroup}/v1`;
  const role = {
    apiVersion,
    kind: 'ClusterRole',
    metadata: { name: 'reader' },
    rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
  };
  const items = range(bindings).map((i) => ({
    apiVersion,
    kind: 'RoleBinding',
    metadata: { name: `binding-${i}`, namespace: `ns-${i}` },
    roleRef: { apiGroup, kind: 'ClusterRole', name: 'reader' },
    subjects: [{ apiGroup, kind: 'User', name: `user-${i}` }],
  }));
  return stringify(
    { apiVersion: 'v1', items: [role, ...items], kind: 'List', metadata: { resourceVersion: '' } },
    { indentSeq: false },
  );
}
