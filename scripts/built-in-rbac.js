// Rewrites data/built-in-rbac.json from a new API server, which listens on loopback only.
import { execFile, spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { findProgram, howToGet } from './programs.js';

const OUTPUT = new URL('../data/built-in-rbac.json', import.meta.url);
const PATIENCE_MS = 120_000;

const missing = ['etcd', 'kube-apiserver', 'kubectl'].filter((name) => !findProgram(name));
if (missing.length > 0) throw new Error(`missing programs: ${howToGet(missing).join('; ')}`);

const dir = mkdtempSync(join(tmpdir(), 'built-in-rbac-'));
const servers = [];
try {
  const kubectl = await startApiServer();
  const { gitVersion } = JSON.parse(await kubectl('get', '--raw', '/version'));
  const kinds = 'clusterroles,clusterrolebindings,roles,rolebindings';
  const { items } = JSON.parse(await kubectl('get', kinds, '-A', '-o', 'json'));
  writeFileSync(OUTPUT, render(/\d+\.\d+\.\d+/.exec(gitVersion)[0], items));
} finally {
  for (const { server, closed } of servers) {
    server.kill('SIGKILL');
    await closed;
  }
  rmSync(dir, { recursive: true });
}

function start(name, flags) {
  const server = spawn(findProgram(name), flags, { cwd: dir, stdio: 'ignore' });
  servers.push({ server, closed: once(server, 'close') });
}

async function freePorts(count) {
  const listeners = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(listeners.map((listener) => once(listener, 'listening')));
  const ports = listeners.map((listener) => listener.address().port);
  await Promise.all(listeners.map((listener) => once(listener.close(), 'close')));
  return ports;
}

/** Returns a function that runs kubectl as the administrator, once the server has made its roles. */
async function startApiServer() {
  const [etcdPort, peerPort, port] = await freePorts(3);
  const etcd = `http://127.0.0.1:${etcdPort}`;
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(join(dir, 'sa.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  writeFileSync(join(dir, 'token.csv'), `${token},admin,1,system:masters\n`);
  writeFileSync(join(dir, 'kubeconfig'), '');
  start('etcd', [
    `--listen-client-urls=${etcd}`,
    `--advertise-client-urls=${etcd}`,
    `--listen-peer-urls=http://127.0.0.1:${peerPort}`,
  ]);
  start('kube-apiserver', [
    `--etcd-servers=${etcd}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    `--secure-port=${port}`,
    '--cert-dir=.',
    '--authorization-mode=Node,RBAC',
    '--token-auth-file=token.csv',
    '--service-account-issuer=https://kubernetes.default.svc',
    '--service-account-key-file=sa.key',
    '--service-account-signing-key-file=sa.key',
    '--service-cluster-ip-range=10.96.0.0/12',
  ]);
  const connection = [
    '--kubeconfig=kubeconfig',
    '--cache-dir=cache',
    `--server=https://127.0.0.1:${port}`,
    '--certificate-authority=apiserver.crt',
    `--token=${token}`,
  ];
  const kubectl = async (...args) =>
    (await promisify(execFile)(findProgram('kubectl'), [...connection, ...args], { cwd: dir }))
      .stdout;
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(2000)) {
    try {
      await kubectl('get', '--raw', '/readyz');
      return kubectl;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** One object a line, without what differs between two servers, so that an update's diff is short. */
function render(version, items) {
  const lines = items.map(({ metadata: { name, namespace, labels }, ...object }) =>
    JSON.stringify({ metadata: { name, namespace, labels }, ...object }),
  );
  return `{
"source": "Kubernetes' default RBAC objects, read from kube-apiserver by scripts/built-in-rbac.js",
"copyright": "The Kubernetes Authors",
"license": "Apache-2.0",
"version": "${version}",
"items": [
${lines.join(',\n')}
]
}
`;
}
