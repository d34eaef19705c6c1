import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { apiClient } from './client.ts';
import { pkiOk } from './pki.ts';
import { startApiServer, startControllerManager, startEtcd, startScheduler } from './servers.ts';

const CONTROLLERS = {
  'kube-controller-manager': startControllerManager,
  'kube-scheduler': startScheduler,
};
export const ALL_COMPONENTS = ['etcd', 'kube-apiserver', ...Object.keys(CONTROLLERS)];

/** Each component's security flags for a node folder in kubeadm's layout. */
export function kubeadmFlags(dir) {
  const pki = join(dir, 'pki');
  return {
    etcd: [
      `--cert-file=${pki}/etcd/server.crt`,
      `--key-file=${pki}/etcd/server.key`,
      `--trusted-ca-file=${pki}/etcd/ca.crt`,
      '--client-cert-auth=true',
      `--peer-cert-file=${pki}/etcd/peer.crt`,
      `--peer-key-file=${pki}/etcd/peer.key`,
      `--peer-trusted-ca-file=${pki}/etcd/ca.crt`,
      '--peer-client-cert-auth=true',
    ],
    'kube-apiserver': [
      `--tls-cert-file=${pki}/apiserver.crt`,
      `--tls-private-key-file=${pki}/apiserver.key`,
      `--client-ca-file=${pki}/ca.crt`,
      `--etcd-cafile=${pki}/etcd/ca.crt`,
      `--etcd-certfile=${pki}/apiserver-etcd-client.crt`,
      `--etcd-keyfile=${pki}/apiserver-etcd-client.key`,
      `--requestheader-client-ca-file=${pki}/front-proxy-ca.crt`,
      '--requestheader-allowed-names=front-proxy-client',
      '--requestheader-username-headers=X-Remote-User',
      '--requestheader-group-headers=X-Remote-Group',
      '--requestheader-extra-headers-prefix=X-Remote-Extra-',
      `--service-account-key-file=${pki}/sa.pub`,
      `--service-account-signing-key-file=${pki}/sa.key`,
      '--service-account-issuer=https://kubernetes.default.svc.cluster.local',
      '--enable-bootstrap-token-auth=true',
      '--authorization-mode=Node,RBAC',
      '--enable-admission-plugins=NodeRestriction',
    ],
    'kube-controller-manager': [
      `--kubeconfig=${dir}/controller-manager.conf`,
      `--root-ca-file=${pki}/ca.crt`,
      `--cluster-signing-cert-file=${pki}/ca.crt`,
      `--cluster-signing-key-file=${pki}/ca.key`,
      `--service-account-private-key-file=${pki}/sa.key`,
      '--use-service-account-credentials=true',
    ],
    'kube-scheduler': [`--kubeconfig=${dir}/scheduler.conf`],
  };
}

/** What `pki flags` prints for a node whose bundle is used where it lies. */
export async function pkiFlags(component, { clusterDir, node = 'cp-1', installDir }) {
  const bundle = installDir ?? join(clusterDir, 'nodes', node);
  const args = ['flags', component, '--node', node, '--dir', clusterDir, '--install-dir', bundle];
  return (await pkiOk(args)).trim().split('\n');
}

/**
 * Starts etcd, the API server and any other `components`. `flags` and `extra` are keyed by
 * component; one without `flags` gets those for the kubeadm layout in `dir`.
 */
export async function startControlPlane(options) {
  const { dir = '', port, dataDir, flags = {}, extra = {}, components = [], timeout } = options;
  const admin = options.admin ?? [join(dir, 'super-admin.conf')].find((path) => existsSync(path));
  const settings = (name) => ({
    flags: flags[name] ?? kubeadmFlags(dir)[name],
    extra: extra[name],
    timeout,
  });
  const servers = {};
  const stop = () => Promise.all(Object.values(servers).map((server) => server.stop()));
  try {
    servers.etcd = await startEtcd({ ...settings('etcd'), dataDir });
    const api = { ...settings('kube-apiserver'), port, admin, etcdServers: [servers.etcd.url] };
    const { url } = (servers['kube-apiserver'] = await startApiServer(api));
    for (const name of components.filter((component) => component in CONTROLLERS)) {
      servers[name] = await CONTROLLERS[name]({ ...settings(name), server: url });
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    ...apiClient(servers['kube-apiserver'].url),
    port: servers['kube-apiserver'].port,
    dataDir: servers.etcd.dataDir,
    admin,
    servers,
    stop,
    /** Restarts the named components, by default all, on the same ports and data. */
    async restart(names = Object.keys(servers)) {
      await Promise.all(names.map((name) => servers[name].stop()));
      for (const name of names) await servers[name].start({ timeout });
    },
  };
}

/** Starts a control plane from a cluster folder, asking `pki flags` anew at each start. */
export function startCluster({ clusterDir, node, installDir, ...options }) {
  const flags = Object.fromEntries(
    ALL_COMPONENTS.map((name) => [name, () => pkiFlags(name, { clusterDir, node, installDir })]),
  );
  const admin = join(clusterDir, 'users/super-admin.conf');
  return startControlPlane({ admin, ...options, flags: { ...flags, ...options.flags } });
}
