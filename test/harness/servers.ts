import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { apiClient, credentialOf, pointedAt, request } from './client.ts';
import { exec, tempDir } from './pki.ts';
import { freePort, serverProcess } from './processes.ts';
import { program } from './programs.ts';

/*
 * Each function starts one real component on loopback. `flags` are its security flags; what
 * concerns addresses, ports and data folders is replaced by name; `extra` has the last word.
 * Either is a list of `--flag=value`, or a function that gives one at each start.
 */

const nameOf = (flag) => flag.split('=', 1)[0];
const listOf = async (flags = []) => (typeof flags === 'function' ? flags() : flags);
const loopback = (scheme, port) => `${scheme}://127.0.0.1:${port}`;
const answers = async (url, path) => (await request(url, { path })).status === 200;

export const flagValue = (flags, name) =>
  flags.findLast((flag) => nameOf(flag) === name)?.slice(name.length + 1);

/** Joins lists of flags; a later list replaces the flags of the same name in earlier ones. */
export function mergeFlags(...lists) {
  return lists.reduce((merged, list) => {
    const replaced = new Set(list.map(nameOf));
    return [...merged.filter((flag) => !replaced.has(nameOf(flag))), ...list];
  }, []);
}

function start(name, options, { defaults = [], local, isReady, ...properties }) {
  const args = async () => {
    const flags = await listOf(options.flags);
    return mergeFlags(defaults, flags, local(flags), await listOf(options.extra));
  };
  return Object.assign(serverProcess(name, { args, isReady }), properties).start(options);
}

function kubeconfigFlags(flags, server) {
  return ['--kubeconfig', '--bootstrap-kubeconfig']
    .concat('--authentication-kubeconfig', '--authorization-kubeconfig')
    .map((name) => [name, flagValue(flags, name)])
    .filter(([, path]) => path && existsSync(path))
    .map(([name, path]) => `${name}=${pointedAt(path, server)}`);
}

/** The ports and data folder of an etcd member, taken before its cluster starts. */
export async function etcdMember(name = 'default', dataDir = join(tempDir(), 'etcd')) {
  const [port, peerPort, healthPort] = [await freePort(), await freePort(), await freePort()];
  return { name, dataDir, port, peerPort, healthPort, url: loopback('https', port) };
}

/** Starts `member` of `cluster`. Members need a quorum to be ready: start them together. */
export async function startEtcd(options) {
  const member = options.member ?? (await etcdMember(undefined, options.dataDir));
  const { cluster = [member] } = options;
  const healthUrl = loopback('http', member.healthPort);
  return start('etcd', options, {
    ...member,
    isReady: () => answers(healthUrl, '/health'),
    local(flags) {
      const scheme = flagValue(flags, '--peer-cert-file') ? 'https' : 'http';
      const peerUrl = ({ peerPort }) => loopback(scheme, peerPort);
      return [
        `--name=${member.name}`,
        `--data-dir=${member.dataDir}`,
        `--listen-client-urls=${member.url}`,
        `--advertise-client-urls=${member.url}`,
        `--listen-metrics-urls=${healthUrl}`,
        `--listen-peer-urls=${peerUrl(member)}`,
        `--initial-advertise-peer-urls=${peerUrl(member)}`,
        `--initial-cluster=${cluster.map((peer) => `${peer.name}=${peerUrl(peer)}`)}`,
      ];
    },
    /** Runs etcdctl against this member; `ca`, `cert` and `key` are paths. */
    etcdctl({ ca, cert, key }, args) {
      const tls = [`--cacert=${ca}`, `--cert=${cert}`, `--key=${key}`];
      return exec(program('etcdctl'), [`--endpoints=${member.url}`, ...tls, ...args]);
    },
  });
}

/** `admin`, a kubeconfig's path, asks for readiness where anonymous requests may not. */
export async function startApiServer(options) {
  const port = options.port ?? (await freePort());
  const client = apiClient(loopback('https', port));
  return start('kube-apiserver', options, {
    ...client,
    port,
    defaults: ['--service-cluster-ip-range=10.96.0.0/12'],
    local: () => [
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      // The reconcilers refuse a loopback address.
      '--endpoint-reconciler-type=none',
      `--secure-port=${port}`,
      `--etcd-servers=${options.etcdServers}`,
    ],
    async isReady() {
      const { status } = await client.request({ path: '/readyz' });
      if (![401, 403].includes(status) || !options.admin) return status === 200;
      const admin = { ...credentialOf(options.admin), ca: undefined };
      return (await client.request({ ...admin, path: '/readyz' })).status === 200;
    },
  });
}

async function startController(name, options, ownFlags) {
  const port = options.port ?? (await freePort());
  const url = loopback('https', port);
  return start(name, options, {
    port,
    url,
    isReady: () => answers(url, '/healthz'),
    local: (flags) => [
      '--bind-address=127.0.0.1',
      `--secure-port=${port}`,
      '--leader-elect=false',
      `--master=${options.server}`,
      ...kubeconfigFlags(flags, options.server),
      ...ownFlags,
    ],
  });
}

/** `server` is the API server's URL, here and below. */
export const startControllerManager = (options) =>
  startController('kube-controller-manager', options, [`--flex-volume-plugin-dir=${tempDir()}`]);

export const startScheduler = (options) => startController('kube-scheduler', options, []);

/**
 * A kubelet with no container runtime: it can bootstrap, and then exits. It is ready when the file
 * named by `--kubeconfig` exists; its certificate arrives in `certDir`.
 */
export async function startKubelet(options) {
  const root = tempDir();
  const { name, server, certDir = join(root, 'pki') } = options;
  const port = await freePort();
  const kubeconfig = flagValue(
    mergeFlags(await listOf(options.flags), await listOf(options.extra)),
    '--kubeconfig',
  );
  return start('kubelet', options, {
    certDir,
    isReady: () => existsSync(kubeconfig),
    local: (flags) => [
      '--address=127.0.0.1',
      `--port=${port}`,
      '--read-only-port=0',
      '--healthz-port=0',
      `--root-dir=${root}/root`,
      `--cert-dir=${certDir}`,
      `--volume-plugin-dir=${root}/plugins`,
      `--container-runtime-endpoint=unix://${root}/none`,
      ...(name ? [`--hostname-override=${name}`] : []),
      ...kubeconfigFlags(flags, server),
    ],
  });
}
