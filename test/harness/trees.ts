import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { execOk, read, tempDir } from './pki.ts';
import { program } from './programs.ts';

/**
 * A control-plane node made by real kubeadm in `root`/etc/kubernetes, with manifests whose paths
 * are those of a node mounted at `root`. `cluster` is laid over the ClusterConfiguration, and
 * `shareWith` is a tree whose CAs and service-account key this node takes.
 */
export async function kubeadmTree(options = {}) {
  const { name = 'cp-1', port = 6443, algorithm = 'ECDSA-P256', sans = [], shareWith } = options;
  const root = tempDir();
  const dir = join(root, 'etc/kubernetes');
  const pki = join(dir, 'pki');
  const documents = [
    {
      kind: 'InitConfiguration',
      nodeRegistration: { name, criSocket: 'unix:///nonexistent.sock' },
      // kubeadm refuses loopback here. The address is one reserved for documentation.
      localAPIEndpoint: { advertiseAddress: options.address ?? '192.0.2.10', bindPort: port },
    },
    {
      kind: 'ClusterConfiguration',
      kubernetesVersion: 'v1.34.3',
      controlPlaneEndpoint: `127.0.0.1:${port}`,
      certificatesDir: pki,
      encryptionAlgorithm: algorithm,
      certificateValidityPeriod: options.validity,
      caCertificateValidityPeriod: options.caValidity,
      apiServer: { certSANs: ['localhost', ...sans] },
      ...options.cluster,
    },
  ].map((document) => JSON.stringify({ apiVersion: 'kubeadm.k8s.io/v1beta4', ...document }));
  const config = join(tempDir(), 'kubeadm.yaml');
  fs.writeFileSync(config, documents.join('\n---\n'));
  const phase = (args, env) =>
    execOk(program('kubeadm'), ['init', 'phase', ...args, `--config=${config}`], { env });

  if (shareWith) {
    const filter = (path) => /\/(pki|etcd|(front-proxy-)?ca\.\w+|sa\.\w+)$/.test(path);
    fs.cpSync(shareWith.pki, pki, { recursive: true, filter });
  }
  await phase(['certs', 'all']);
  await phase(['kubeconfig', 'all', `--kubeconfig-dir=${dir}`]);

  // Only a dry run writes the manifests anywhere but to this machine's /etc/kubernetes.
  const dryRun = { KUBEADM_INIT_DRYRUN_DIR: tempDir() };
  await phase(['control-plane', 'all', '--dry-run'], dryRun);
  await phase(['etcd', 'local', '--dry-run'], dryRun);
  fs.mkdirSync(join(dir, 'manifests'));
  for (const file of fs.readdirSync(dryRun.KUBEADM_INIT_DRYRUN_DIR)) {
    if (!file.endsWith('.yaml')) continue;
    const manifest = read(dryRun.KUBEADM_INIT_DRYRUN_DIR, file).replaceAll(root, '');
    fs.writeFileSync(join(dir, 'manifests', file), manifest, { mode: 0o600 });
  }
  return {
    root,
    dir,
    pki,
    config,
    admin: join(dir, 'super-admin.conf'),
    flags: manifestFlags(root),
  };
}

/** Each component's flags as its static pod manifest under `root` has them when it starts. */
export function manifestFlags(root) {
  const flagsOf = (name) =>
    parse(read(root, `etc/kubernetes/manifests/${name}.yaml`))
      .spec.containers[0].command.slice(1)
      // kubeadm writes these for a newer etcd than the tests may have.
      .filter((flag) => name !== 'etcd' || !/^--(feature-gates|watch-progress)/.test(flag))
      .map((flag) => flag.replace('=/etc/kubernetes', `=${root}/etc/kubernetes`));
  const names = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
  return Object.fromEntries(names.map((name) => [name, () => flagsOf(name)]));
}

/**
 * A flat folder as the cfssl guides make it, by real cfssl and kubectl: one CA, whose key also
 * signs service-account tokens, and one certificate for both etcd and the API server.
 */
export async function cfsslTree({ port = 6443, validity = '8760h', caValidity = '43800h' } = {}) {
  const token = randomBytes(16).toString('hex');
  const usages = ['signing', 'key encipherment', 'server auth', 'client auth'];
  const dir = tempDir({
    'ca-config.json': JSON.stringify({
      signing: {
        default: { expiry: validity },
        profiles: { kubernetes: { usages, expiry: validity } },
      },
    }),
    'token.csv': `${token},kubelet-bootstrap,10001,"system:bootstrappers"\n`,
  });
  fs.chmodSync(join(dir, 'token.csv'), 0o600);
  const run = (name, args, input) => execOk(program(name), args, { cwd: dir, input });

  async function gencert(name, request, flags) {
    fs.writeFileSync(join(dir, `${name}-csr.json`), JSON.stringify(request));
    const response = await run('cfssl', ['gencert', ...flags, `${name}-csr.json`]);
    await run('cfssljson', ['-bare', name], response);
  }
  const names = (group) => [{ C: 'CN', L: 'BeiJing', O: group, OU: 'System' }];
  const issue = (name, CN, group, hosts = []) =>
    gencert(name, { CN, hosts, names: names(group) }, [
      '-ca=ca.pem',
      '-ca-key=ca-key.pem',
      '-config=ca-config.json',
      '-profile=kubernetes',
    ]);
  async function kubeconfig(name, credential) {
    const config = (...args) =>
      run('kubectl', ['config', ...args, `--kubeconfig=${name}.kubeconfig`]);
    const trust = ['--certificate-authority=ca.pem', '--embed-certs'];
    await config('set-cluster', 'kubernetes', ...trust, `--server=https://127.0.0.1:${port}`);
    await config('set-credentials', name, ...credential);
    await config('set-context', 'default', '--cluster=kubernetes', `--user=${name}`);
    await config('use-context', 'default');
  }
  async function client(name, user, group) {
    await issue(name, user, group);
    const pair = [`--client-certificate=${name}.pem`, `--client-key=${name}-key.pem`];
    await kubeconfig(name, [...pair, '--embed-certs']);
  }

  await gencert('ca', { CN: 'kubernetes', names: names('k8s'), ca: { expiry: caValidity } }, [
    '-initca',
  ]);
  const service = ['', '.default', '.default.svc', '.default.svc.cluster.local'];
  const hosts = ['127.0.0.1', '10.96.0.1', ...service.map((suffix) => `kubernetes${suffix}`)];
  await Promise.all([
    issue('kubernetes', 'kubernetes', 'k8s', hosts),
    client('admin', 'admin', 'system:masters'),
    client('kube-proxy', 'system:kube-proxy', 'k8s'),
    kubeconfig('bootstrap', [`--token=${token}`]),
  ]);
  return { dir, token, admin: join(dir, 'admin.kubeconfig'), flags: cfsslFlags(dir) };
}

/** The flags that boot a flat folder under the cfssl guides' file names. */
export function cfsslFlags(dir) {
  const [ca, caKey, cert, key] = ['ca', 'ca-key', 'kubernetes', 'kubernetes-key'].map((name) =>
    join(dir, `${name}.pem`),
  );
  return {
    etcd: [
      `--cert-file=${cert}`,
      `--key-file=${key}`,
      `--trusted-ca-file=${ca}`,
      '--client-cert-auth=true',
    ],
    'kube-apiserver': [
      `--tls-cert-file=${cert}`,
      `--tls-private-key-file=${key}`,
      `--client-ca-file=${ca}`,
      `--etcd-cafile=${ca}`,
      `--etcd-certfile=${cert}`,
      `--etcd-keyfile=${key}`,
      `--service-account-key-file=${caKey}`,
      `--service-account-signing-key-file=${caKey}`,
      '--service-account-issuer=https://kubernetes.default.svc.cluster.local',
      `--token-auth-file=${dir}/token.csv`,
      '--authorization-mode=Node,RBAC',
    ],
  };
}
