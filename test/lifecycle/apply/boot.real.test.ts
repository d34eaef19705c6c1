import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { userFile } from '../../../src/cluster/layout.ts';
import { credentialOf, request } from '../../harness/client.ts';
import { CONTROL_PLANE, filesIn, newCluster } from '../../harness/cluster.ts';
import { ALL_COMPONENTS, pkiFlags, startCluster } from '../../harness/control-plane.ts';
import { execOk, pkiOk, read, snapshot, tempDir } from '../../harness/pki.ts';
import { freePort, waitFor } from '../../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../../harness/programs.ts';
import { startKubelet } from '../../harness/servers.ts';

const ODD_NAMES = [
  'a\\,b "q"',
  '#414243',
  'x+y=z; <it>',
  '张三',
  ' padded ',
  '${node}',
  'no',
  'a/b',
  `long-${'é'.repeat(200)}`,
];

describeWith([...KUBERNETES, 'openssl'], 'a cluster made by pki init', () => {
  describe.each(['ecdsa-p256', 'rsa-2048'])('with %s keys', (keyAlgorithm) => {
    const names = keyAlgorithm === 'rsa-2048' ? ODD_NAMES.slice(0, 1) : ODD_NAMES;
    let dir, plane;
    const at = (path) => join(dir, path);

    beforeAll(async () => {
      const port = await freePort();
      dir = await newCluster({
        keyAlgorithm,
        serviceAccount: { keyAlgorithm },
        endpoint: `https://127.0.0.1:${port}`,
        serviceCIDR: ['10.96.0.0/12', 'fd00:10:96::/112'],
        nodes: [
          CONTROL_PLANE,
          { name: 'w-1' },
          { name: 'w-2', addresses: ['127.0.0.1'], join: 'token' },
        ],
        users: names.map((name) => ({ name, groups: [name, 'dev'] })),
      });
      plane = await startCluster({ clusterDir: dir, port, components: ALL_COMPONENTS });
    });
    afterAll(() => plane?.stop());

    it('knows the holder of every kubeconfig', async () => {
      const expected = {
        'users/admin.conf': ['kubernetes-admin', 'kubeadm:cluster-admins'],
        'users/super-admin.conf': ['kubernetes-super-admin', 'system:masters'],
        'users/bootstrap-kubelet.conf': ['kubelet-bootstrap', 'system:bootstrappers'],
        'nodes/w-2/bootstrap-kubelet.conf': ['kubelet-bootstrap', 'system:bootstrappers'],
        'nodes/cp-1/controller-manager.conf': ['system:kube-controller-manager'],
        'nodes/cp-1/scheduler.conf': ['system:kube-scheduler'],
        'nodes/cp-1/kubelet.conf': ['system:node:cp-1', 'system:nodes'],
        'nodes/w-1/kubelet.conf': ['system:node:w-1', 'system:nodes'],
        ...Object.fromEntries(
          ['cp-1', 'w-1', 'w-2'].map((node) => [
            `nodes/${node}/kube-proxy.conf`,
            ['system:kube-proxy'],
          ]),
        ),
        ...Object.fromEntries(names.map((name) => [userFile(name), [name, name, 'dev']])),
      };
      expect(filesIn(dir).filter((path) => path.endsWith('.conf'))).toEqual(
        Object.keys(expected).sort(),
      );
      for (const [path, [username, ...groups]] of Object.entries(expected)) {
        const answer = await execOk(program('kubectl'), [
          '--kubeconfig',
          at(path),
          'auth',
          'whoami',
          '-o=json',
        ]);
        expect(JSON.parse(answer).status.userInfo).toMatchObject({
          username,
          groups: [...groups, 'system:authenticated'],
        });
      }
    });

    it('gives admin nothing until resources/ is applied', async () => {
      const listSecrets = () => plane.kubectl(at('users/admin.conf'), ['get', 'secrets']);
      expect((await listSecrets()).stderr).toContain('Forbidden');
      await plane.kubectlOk(plane.admin, ['apply', '-f', at('resources')]);
      await waitFor('admin to be allowed', async () => (await listSecrets()).code === 0);
    });

    it('lets a node change itself, and no other', async () => {
      const kubelet = at('nodes/w-1/kubelet.conf');
      for (const name of ['w-1', 'other']) {
        const input = JSON.stringify({ apiVersion: 'v1', kind: 'Node', metadata: { name } });
        await plane.kubectlOk(plane.admin, ['create', '-f', '-'], { input });
      }
      const annotate = (name) =>
        plane.request({
          ...credentialOf(kubelet),
          method: 'PATCH',
          path: `/api/v1/nodes/${name}`,
          headers: { 'content-type': 'application/merge-patch+json' },
          body: { metadata: { annotations: { a: 'b' } } },
        });
      expect([(await annotate('w-1')).status, (await annotate('other')).status]).toEqual([
        200, 403,
      ]);
    });

    it('tells a stranger its health and nothing else', async () => {
      const statusOf = async (path) => (await plane.request({ path })).status;
      expect([
        await statusOf('/readyz'),
        await statusOf('/api/v1/pods'),
        await statusOf('/version'),
      ]).toEqual([200, 401, 401]);
    });

    it("keeps the cluster's clients out of etcd, and from speaking for others", async () => {
      const pair = (stem) => ({
        ca: at('ca/etcd/ca.crt'),
        cert: at(`nodes/cp-1/pki/${stem}.crt`),
        key: at(`nodes/cp-1/pki/${stem}.key`),
      });
      const health = async (stem) =>
        (await plane.servers.etcd.etcdctl(pair(stem), ['--command-timeout=3s', 'get', 'x'])).code;
      expect([
        await health('etcd/healthcheck-client'),
        await health('apiserver-kubelet-client'),
      ]).toEqual([0, 1]);
      const headers = { 'X-Remote-User': 'other' };
      const proxy = {
        cert: read(pair('front-proxy-client').cert),
        key: read(pair('front-proxy-client').key),
      };
      expect((await plane.identify({ ...proxy, headers })).username).toBe('other');
      expect(
        (await plane.identify({ ...credentialOf(at('users/admin.conf')), headers })).username,
      ).toBe('kubernetes-admin');
    });

    it.each(['kube-controller-manager', 'kube-scheduler'])(
      'has %s serve a verified certificate',
      async (name) => {
        const { status } = await request(plane.servers[name].url, {
          ...credentialOf(plane.admin),
          path: '/metrics',
        });
        expect(status).toBe(200);
      },
    );

    it('lets a real kubelet join with the token', async () => {
      const [installDir, certDir] = [tempDir(), tempDir()];
      fs.cpSync(at('nodes/w-2'), installDir, { recursive: true });
      const flags = await pkiFlags('kubelet', { clusterDir: dir, node: 'w-2', installDir });
      // A rotating kubelet asks in the background, and exits first unless a runtime keeps it waiting.
      const socket = join(tempDir(), 'runtime.sock');
      const runtime = createServer(() => {}).listen(socket);
      onTestFinished(() => void runtime.close());
      const extra = [`--container-runtime-endpoint=unix://${socket}`];
      await startKubelet({ server: plane.url, certDir, flags, extra });
      const current = join(certDir, 'kubelet-client-current.pem');
      await waitFor("the kubelet's certificate", () => fs.existsSync(current));
      expect((await plane.identify({ cert: read(current), key: read(current) })).username).toBe(
        'system:node:w-2',
      );
    });

    it('signs service-account tokens that work', async () => {
      await plane.kubectlOk(plane.admin, ['create', 'serviceaccount', 'robot']);
      const token = (await plane.kubectlOk(plane.admin, ['create', 'token', 'robot'])).trim();
      expect((await plane.identify({ token })).username).toBe(
        'system:serviceaccount:default:robot',
      );
    });

    it.each(['ecdsa-p521', 'ed25519'])(
      'takes a %s certificate from pki issue',
      async (algorithm) => {
        const out = join(tempDir(), 'x');
        await pkiOk([
          'issue',
          'user',
          '--cn',
          '../x',
          '--group',
          'a,b',
          '--key-algorithm',
          algorithm,
          '--out',
          out,
          '--dir',
          dir,
        ]);
        const identity = await plane.identify({
          cert: read(`${out}.crt`),
          key: read(`${out}.key`),
        });
        expect(identity).toMatchObject({
          username: '../x',
          groups: ['a,b', 'system:authenticated'],
        });
      },
    );

    it("passes openssl's strict check on every chain", async () => {
      const scratch = join(tempDir(), 'leaf.crt');
      for (const path of filesIn(dir).filter((name) =>
        /(?<!bootstrap-kubelet)\.(crt|conf)$/.test(name),
      )) {
        fs.writeFileSync(
          scratch,
          path.endsWith('.conf') ? credentialOf(at(path)).cert : read(dir, path),
        );
        const ca = path.includes('etcd')
          ? 'etcd/ca'
          : path.includes('front-proxy')
            ? 'front-proxy-ca'
            : 'ca';
        expect(
          await execOk(program('openssl'), [
            'verify',
            '-x509_strict',
            '-CAfile',
            at(`ca/${ca}.crt`),
            scratch,
          ]),
        ).toContain('OK');
      }
    });
  });

  it.each(['signer', 'all'])(
    'is used as it is by kubeadm, with nodeCAKeys: %s',
    async (nodeCAKeys) => {
      const dir = await newCluster({
        nodeCAKeys,
        nodes: [{ ...CONTROL_PLANE, addresses: ['192.0.2.10'] }],
      });
      const config = join(tempDir(), 'kubeadm.yaml');
      const documents = [
        {
          kind: 'InitConfiguration',
          nodeRegistration: { name: 'cp-1', criSocket: 'unix:///none' },
          localAPIEndpoint: { advertiseAddress: '192.0.2.10' },
        },
        {
          kind: 'ClusterConfiguration',
          kubernetesVersion: 'v1.34.3',
          certificatesDir: join(dir, 'nodes/cp-1/pki'),
        },
      ];
      fs.writeFileSync(
        config,
        documents
          .map((document) => JSON.stringify({ apiVersion: 'kubeadm.k8s.io/v1beta4', ...document }))
          .join('\n---\n'),
      );
      const before = snapshot(dir);
      const output = await execOk(program('kubeadm'), [
        'init',
        'phase',
        'certs',
        'all',
        '--config',
        config,
      ]);
      expect(output).toContain('Using existing apiserver certificate');
      expect(snapshot(dir)).toEqual(before);
    },
  );
});
