import * as fs from 'node:fs';
import { join } from 'node:path';
import { execOk, read, tempDir } from '../harness/pki.ts';
import { program } from '../harness/programs.ts';

const NEW_KEY = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
const SERVICE = ['', '.default', '.default.svc', '.default.svc.cluster.local'];
const API_NAMES = ['IP:10.96.0.1', ...SERVICE.map((suffix) => `DNS:kubernetes${suffix}`)];

/** Each CA's file, by its domain. The names say nothing, so only the flags can tell them apart. */
export const CAS = {
  'cluster-client': 'amber',
  'cluster-server': 'blue',
  'etcd-client': 'coral',
  'etcd-peer': 'denim',
  'etcd-server': 'ecru',
  'front-proxy': 'fawn',
};

/** Each leaf's domain, subject and usages. */
export const LEAVES = {
  api: ['cluster-server', '/CN=kube-apiserver', 'serverAuth', ...API_NAMES],
  root: ['cluster-client', '/O=system:masters/CN=root', 'clientAuth'],
  manager: ['cluster-client', '/CN=system:kube-controller-manager', 'clientAuth'],
  'to-kubelet': ['cluster-client', '/O=system:masters/CN=kube-apiserver', 'clientAuth'],
  'to-store': ['etcd-client', '/CN=kube-apiserver-etcd-client', 'clientAuth'],
  store: ['etcd-server', '/CN=cp-1', 'serverAuth,clientAuth'],
  peer: ['etcd-peer', '/CN=cp-1', 'serverAuth,clientAuth'],
  proxy: ['front-proxy', '/CN=front-proxy-client', 'clientAuth'],
};

const PKI = '/etc/kubernetes/pki';
const ca = (flag, domain) => `--${flag}=${PKI}/${CAS[domain]}.crt`;
const pair = (flag, keyFlag, name) => [
  `--${flag}=${PKI}/${name}.crt`,
  `--${keyFlag}=${PKI}/${name}.key`,
];
const signer = (name, domain) =>
  pair(`cluster-signing-${name}-cert-file`, `cluster-signing-${name}-key-file`, CAS[domain]);

const FLAGS = {
  etcd: [
    ...pair('cert-file', 'key-file', 'store'),
    ...pair('peer-cert-file', 'peer-key-file', 'peer'),
    ca('trusted-ca-file', 'etcd-client'),
    ca('peer-trusted-ca-file', 'etcd-peer'),
    '--client-cert-auth=true',
    '--peer-client-cert-auth=true',
  ],
  'kube-apiserver': [
    ...pair('tls-cert-file', 'tls-private-key-file', 'api'),
    ...pair('etcd-certfile', 'etcd-keyfile', 'to-store'),
    ...pair('kubelet-client-certificate', 'kubelet-client-key', 'to-kubelet'),
    ...pair('proxy-client-cert-file', 'proxy-client-key-file', 'proxy'),
    ca('client-ca-file', 'cluster-client'),
    ca('kubelet-certificate-authority', 'cluster-server'),
    ca('etcd-cafile', 'etcd-server'),
    ca('requestheader-client-ca-file', 'front-proxy'),
    '--requestheader-allowed-names=front-proxy-client',
    '--requestheader-username-headers=X-Remote-User',
    `--service-account-key-file=${PKI}/sa.pub`,
    `--service-account-signing-key-file=${PKI}/sa.key`,
    '--service-account-issuer=https://kubernetes.default.svc.cluster.local',
    '--authorization-mode=Node,RBAC',
    '--enable-admission-plugins=NodeRestriction',
  ],
  'kube-controller-manager': [
    '--kubeconfig=/etc/kubernetes/controller-manager.conf',
    ca('root-ca-file', 'cluster-server'),
    ...signer('kube-apiserver-client', 'cluster-client'),
    ...signer('kubelet-client', 'cluster-client'),
    ...signer('kubelet-serving', 'cluster-server'),
    ...signer('legacy-unknown', 'cluster-server'),
    `--service-account-private-key-file=${PKI}/sa.key`,
  ],
};

/** A control plane made by openssl under `root`, with a CA of its own for every trust domain. */
export async function separateCAsTree(port = 6443) {
  const root = tempDir();
  const [dir, pki] = [join(root, 'etc/kubernetes'), join(root, PKI)];
  fs.mkdirSync(pki, { recursive: true });
  fs.mkdirSync(join(dir, 'manifests'));
  const openssl = (line) => execOk(program('openssl'), line.split(' '), { cwd: pki });
  const create = (name, subject, rest) =>
    openssl(`req -x509 ${NEW_KEY} -keyout ${name}.key -out ${name}.crt -subj ${subject} ${rest}`);

  for (const name of Object.values(CAS))
    await create(name, `/CN=${name}`, '-days 3650 -addext keyUsage=critical,keyCertSign,cRLSign');
  for (const [name, [domain, subject, usages, ...names]] of Object.entries(LEAVES)) {
    const extensions = [
      'basicConstraints=critical,CA:FALSE',
      'keyUsage=critical,digitalSignature',
      `extendedKeyUsage=${usages}`,
      ...(usages.includes('server') ? [`subjectAltName=${['IP:127.0.0.1', ...names]}`] : []),
    ].map((extension) => `-addext ${extension}`);
    const issuer = `-CA ${CAS[domain]}.crt -CAkey ${CAS[domain]}.key`;
    await create(name, subject, `-days 300 ${issuer} ${extensions.join(' ')}`);
  }
  await openssl('genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out sa.key');
  await openssl('pkey -in sa.key -pubout -out sa.pub');

  const write = (path, value) =>
    fs.writeFileSync(join(dir, path), JSON.stringify(value, null, 2), { mode: 0o600 });
  const embed = (file) => btoa(read(pki, file));
  for (const [file, name] of [
    ['super-admin.conf', 'root'],
    ['controller-manager.conf', 'manager'],
  ]) {
    const cluster = {
      server: `https://127.0.0.1:${port}`,
      'certificate-authority-data': embed(`${CAS['cluster-server']}.crt`),
    };
    const user = {
      'client-certificate-data': embed(`${name}.crt`),
      'client-key-data': embed(`${name}.key`),
    };
    write(file, {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'here', cluster }],
      users: [{ name, user }],
      contexts: [{ name, context: { cluster: 'here', user: name } }],
      'current-context': name,
    });
  }
  for (const [name, flags] of Object.entries(FLAGS)) {
    const spec = { containers: [{ name, command: [name, ...flags] }] };
    write(`manifests/${name}.yaml`, { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec });
  }
  return { root, dir, pki, admin: join(dir, 'super-admin.conf') };
}
