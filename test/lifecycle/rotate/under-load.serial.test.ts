import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { extract } from 'tar';
import { expect, it } from 'vitest';
import { credentialOf } from '../../harness/client.ts';
import { CONTROL_PLANE, newCluster } from '../../harness/cluster.ts';
import { pkiFlags } from '../../harness/control-plane.ts';
import { pkiJson, pkiOk, read, tempDir } from '../../harness/pki.ts';
import { describeWith, KUBERNETES } from '../../harness/programs.ts';
import { etcdMember, startApiServer, startEtcd } from '../../harness/servers.ts';
import { Balancer, steadily } from './balancer.ts';

const NAMES = ['cp-1', 'cp-2', 'cp-3'];
const PER_SECOND = 200;
const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';
const ACCOUNTS = '/api/v1/namespaces/default/serviceaccounts';
const SLOW = { timeout: 180_000 };
// On a busy machine, a member that is slow to answer must not pass for a dead one.
const PATIENT_ETCD = ['--pre-vote=true', '--heartbeat-interval=500', '--election-timeout=10000'];

const NOT_IN_THIS_CLUSTER = [
  'publish-cluster-info',
  'publish-jwks',
  'reissue-signed-requests',
  'replace-legacy-tokens',
  'restart-aggregated-servers',
  'restart-pods',
  'update-ca-bundles',
];

async function install(node, clusterDir) {
  const file = join(tempDir(), 'bundle.tar.gz');
  await pkiOk(['export', 'node', node.name, '--dir', clusterDir, '--out', file]);
  await extract({ file, cwd: node.dir });
}

/** Three nodes, each with its installed bundle, its etcd member and an API server on that member. */
async function startNodes(clusterDir) {
  const cluster = await Promise.all(NAMES.map((name) => etcdMember(name)));
  const start = async (member) => {
    const node = { name: member.name, dir: tempDir() };
    const flags = (component) => () =>
      pkiFlags(component, { clusterDir, node: node.name, installDir: node.dir });
    await install(node, clusterDir);
    node.etcd = await startEtcd({
      member,
      cluster,
      flags: flags('etcd'),
      extra: PATIENT_ETCD,
      ...SLOW,
    });
    node['kube-apiserver'] = await startApiServer({
      flags: flags('kube-apiserver'),
      etcdServers: [member.url],
      ...SLOW,
    });
    return node;
  };
  return Promise.all(cluster.map(start));
}

async function etcdctl(node, ...args) {
  const [ca, cert, key] = ['ca.crt', 'healthcheck-client.crt', 'healthcheck-client.key'].map(
    (name) => join(node.dir, 'pki/etcd', name),
  );
  const { code, stdout, stderr } = await node.etcd.etcdctl({ ca, cert, key }, [
    '--dial-timeout=30s',
    '--command-timeout=30s',
    ...args,
  ]);
  expect(code, stderr).toBe(0);
  return stdout;
}

async function memberOf(node) {
  const [, id, , , leads] = (await etcdctl(node, 'endpoint', 'status')).split(', ');
  return { id, leads: leads === 'true' };
}

/** A user with a certificate, a pod with a token, and a front proxy, with what each holds now. */
function clientsOf(clusterDir, balancer) {
  const held = {};
  const ok = async (options) => {
    const { status, body, text } = await balancer.send({ ...held.user, ...options });
    expect(status, text).toBeLessThan(300);
    return body;
  };
  return {
    held,
    ok,
    takeFiles() {
      held.user = credentialOf(join(clusterDir, 'users/super-admin.conf'));
      const pair = join(clusterDir, 'nodes/cp-1/pki/front-proxy-client');
      const headers = { 'X-Remote-User': 'proxied', 'X-Remote-Group': 'system:masters' };
      held.proxy = {
        ca: held.user.ca,
        cert: read(`${pair}.crt`),
        key: read(`${pair}.key`),
        headers,
      };
      held.pod = { ...held.pod, ca: held.user.ca };
    },
    async refreshToken() {
      const { status } = await ok({
        method: 'POST',
        path: `${ACCOUNTS}/load/token`,
        body: { spec: {} },
      });
      held.pod = { ...held.pod, token: status.token };
    },
  };
}

describeWith(KUBERNETES, 'three control planes under load', () => {
  it(
    'fail no request and lose no write while all CAs and the token key are replaced',
    { timeout: 1_800_000 },
    async () => {
      const dir = await newCluster({
        endpoint: 'https://127.0.0.1:6443',
        nodes: NAMES.map((name, i) => ({
          ...CONTROL_PLANE,
          name,
          addresses: [`127.0.0.${i + 1}`],
        })),
      });
      const nodes = await startNodes(dir);
      const balancer = new Balancer();
      for (const node of nodes) balancer.add(node.name, node['kube-apiserver'].url);

      const clients = clientsOf(dir, balancer);
      clients.takeFiles();
      await clients.ok({ method: 'POST', path: ACCOUNTS, body: { metadata: { name: 'load' } } });
      await clients.ok({
        method: 'POST',
        path: '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings',
        body: {
          metadata: { name: 'load' },
          roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
          subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: 'load' }],
        },
      });
      await clients.refreshToken();
      const old = { ...clients.held };
      const before = { name: 'cp-1', dir: tempDir() };
      await install(before, dir);
      for (const { 'kube-apiserver': server } of nodes) {
        const allowed = async () =>
          (await server.request({ ...old.pod, path: CONFIG_MAPS })).status;
        await expect.poll(allowed, SLOW).toBe(200);
      }

      const [acknowledged, failures] = [[], []];
      let doing = 'nothing yet';
      const load = steadily(PER_SECOND, async (n) => {
        const client = ['user', 'pod', 'proxy'][n % 3];
        const name = `write-${n}`;
        const writes = n % 2 === 0 || acknowledged.length === 0;
        const request = writes
          ? { method: 'POST', path: CONFIG_MAPS, body: { metadata: { name } } }
          : { path: `${CONFIG_MAPS}/${acknowledged.at(-1)}` };
        const { status, text } = await balancer
          .send({ ...clients.held[client], ...request })
          .catch((error) => ({ text: error.message }));
        if (status === 201) acknowledged.push(name);
        else if (status !== 200) failures.push(`${doing}: ${client}: ${status} ${text}`);
      });

      let leaderMoves = 0;
      const actions = {
        drain: (_, node) => balancer.drain(node.name),
        undrain: (_, node) => balancer.add(node.name, node['kube-apiserver'].url),
        install: (_, node) => install(node, dir),
        stop: ({ component }, node) => node[component].stop(),
        start: ({ component }, node) => node[component].start(SLOW),
        // These nodes run etcd and the API server alone.
        restart: ({ component }, node) => node[component]?.restart({ graceful: true, ...SLOW }),
        async 'move-leader'({ settleSeconds }, node) {
          if (!(await memberOf(node)).leads) return;
          const { id } = await memberOf(nodes.find((other) => other !== node));
          await balancer.holding(() => etcdctl(node, 'move-leader', id));
          await sleep(settleSeconds * 1000);
          leaderMoves++;
        },
        'update-clients': () => clients.takeFiles(),
        // What the kubelet does for each pod in the time to wait.
        wait: () => clients.refreshToken(),
        // `start` and `restart` have waited, on the ports that these servers really have.
        'await-ready': () => {},
        async 'delete-object'({ object: { kind, name, namespace } }) {
          const path = `/api/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;
          await clients.ok({ method: 'DELETE', path });
        },
        // This cluster has no pods, webhooks or joining nodes for a person to look after.
        manual: ({ code }) => expect(NOT_IN_THIS_CLUSTER).toContain(code),
      };
      const servers = nodes.flatMap((node) => ['--server', node['kube-apiserver'].url]);
      const members = nodes.flatMap((node) => ['--etcd-server', node.etcd.url]);
      let sent;
      try {
        for (const kind of ['ca', 'sa']) {
          for (const stage of ['start', 'switch', 'finish']) {
            const live =
              stage === 'start' ? [] : ['--live', ...servers, ...(kind === 'ca' ? members : [])];
            const { rollout } = await pkiJson(['rotate', kind, stage, '--dir', dir, ...live]);
            for (const phase of rollout) {
              for (const name of phase.nodes.length > 0 ? phase.nodes : [undefined]) {
                for (const step of phase.steps) {
                  doing = `${kind} ${stage}, ${step.action} ${step.component ?? ''} ${name ?? ''}`;
                  await actions[step.action](step, nodes[NAMES.indexOf(name)]);
                }
              }
            }
          }
        }
      } finally {
        sent = await load.stop();
      }

      console.log(`${sent} requests, ${acknowledged.length} writes, ${failures.length} failed`);
      expect(failures.slice(0, 10)).toEqual([]);
      expect(leaderMoves).toBeGreaterThanOrEqual(3);
      const { items } = await clients.ok({ path: CONFIG_MAPS });
      const stored = new Set(items.map(({ metadata }) => metadata.name));
      expect(acknowledged.filter((name) => !stored.has(name))).toEqual([]);
      expect(acknowledged.length).toBeGreaterThanOrEqual(sent / 2);

      for (const node of nodes) {
        for (const client of ['user', 'pod', 'proxy']) {
          const identify = (credential) =>
            node['kube-apiserver'].identify({ ...credential, ca: clients.held.user.ca });
          expect(await identify(old[client]), client).toBe(401);
          expect(await identify(clients.held[client]), client).toHaveProperty('username');
        }
        const [cert, key] = ['crt', 'key'].map((ending) =>
          join(before.dir, `pki/etcd/healthcheck-client.${ending}`),
        );
        const ca = join(node.dir, 'pki/etcd/ca.crt');
        const refused = await node.etcd.etcdctl({ ca, cert, key }, [
          '--command-timeout=1s',
          'get',
          'x',
        ]);
        expect(refused.code).not.toBe(0);
        await etcdctl(node, 'get', 'x');
      }
    },
  );
});
