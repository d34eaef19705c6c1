import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { findEndpoints } from '../../src/doctor/live.ts';
import { REMOVED_FLAGS } from '../../src/doctor/rules/removed-flag.ts';
import { readDoctorContext } from '../../src/doctor/context.ts';
import { readInventory } from '../../src/inventory/inventory.ts';
import { probeTls } from '../../src/remote/tls.ts';
import { credentialOf } from '../harness/client.ts';
import { startControlPlane } from '../harness/control-plane.ts';
import { exec } from '../harness/pki.ts';
import { waitFor } from '../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../harness/programs.ts';
import { startApiServer, startControllerManager } from '../harness/servers.ts';
import { kubeadmTree, manifestFlags } from '../harness/trees.ts';
import { carryOut, patient } from './patients.ts';

const API = 'kube-apiserver';
const MASTER = { cn: 'kubernetes-super-admin', groups: ['system:masters'] };

describeWith([...KUBERNETES, 'openssl'], 'against a real control plane', () => {
  let tree, running, plane;
  const copy = () => patient(tree.root, 'etc/kubernetes');

  beforeAll(async () => {
    tree = await kubeadmTree();
    running = copy();
    plane = await startControlPlane({ dir: running.dir, flags: manifestFlags(running.root) });
  });

  // Each way of trying gives what the real program said in failing, or nothing if it worked.

  const kubectl =
    (kubeconfig, args = ['get', 'nodes']) =>
    async (p) => {
      const { code, stderr } = await plane.kubectl(p.at(kubeconfig), args);
      return code === 0 ? undefined : stderr;
    };

  /** The running API server picks up its serving pair from the patient. */
  async function viaServingPair(p) {
    for (const file of ['pki/apiserver.key', 'pki/apiserver.crt'])
      running.write(file, p.read(file));
    const wanted = p.read('pki/apiserver.crt').replace(/\s/g, '');
    await waitFor('the new serving certificate', async () =>
      wanted.includes((await probeTls(plane.url)).certificates[0].der.toString('base64')),
    );
    return kubectl('super-admin.conf')(p);
  }

  async function starting(start, options, then) {
    const server = await start({ ...options, wait: false });
    try {
      await server.ready();
      return await then?.(server);
    } catch {
      return server.log().trim().split('\n').slice(-3).join('\n');
    } finally {
      await server.stop();
    }
  }

  const apiServer = (then) => (p) =>
    starting(
      startApiServer,
      { flags: manifestFlags(p.root)[API], etcdServers: [plane.servers.etcd.url] },
      then,
    );

  const controllerManager = (p) =>
    starting(
      startControllerManager,
      {
        flags: manifestFlags(p.root)['kube-controller-manager'],
        server: plane.url,
      },
      async (server) => {
        // It serves its health before its controllers start.
        const line = await server.logLine(
          /Starting certificate controller.*csrsigning|expected 1 certificate/,
        );
        return line.includes('expected') ? line : undefined;
      },
    );

  async function asServiceAccount(server) {
    const admin = running.at('super-admin.conf');
    await server.kubectl(admin, ['create', 'serviceaccount', 'probe']);
    const token = (await server.kubectlOk(admin, ['create', 'token', 'probe'])).trim();
    if ((await server.identify({ token })) !== 401) return undefined;
    return server.logLine(/invalid bearer token/);
  }

  async function etcdctl(p) {
    const stem = p.at('pki/apiserver-etcd-client');
    const client = { ca: p.at('pki/etcd/ca.crt'), cert: `${stem}.crt`, key: `${stem}.key` };
    const { etcd } = plane.servers;
    const { code } = await etcd.etcdctl(client, ['--command-timeout=2s', 'get', 'key']);
    return code === 0 ? undefined : etcd.logLine(/rejected connection.*certificate/);
  }

  const stranger = (p) => p.sign('../../stranger', { cn: 'kubernetes', isCA: true });

  // prettier-ignore
  it.each([
    ['wrong-trust', 'a kubeconfig with the CA of another cluster', kubectl('super-admin.conf'), async (p) => { await stranger(p); p.embed('super-admin.conf', 'certificate-authority', '../../stranger.crt'); }],
    ['expired', 'an expired client certificate', kubectl('super-admin.conf'), (p) => p.signInto('super-admin.conf', { ...MASTER, daysAgo: 400 })],
    ['wrong-issuer', "a client certificate from etcd's CA", kubectl('super-admin.conf'), (p) => p.signInto('super-admin.conf', { ...MASTER, ca: 'pki/etcd/ca' })],
    ['missing-usage', 'a client certificate without client auth', kubectl('super-admin.conf'), (p) => p.signInto('super-admin.conf', { ...MASTER, usages: ['signing', 'server auth'] })],
    ['kubeconfig-refused', 'a CA given both as data and as a file', kubectl('super-admin.conf'), (p) => p.edit('super-admin.conf', /^( *)server:/m, '$1certificate-authority: pki/ca.crt\n$&')],
    ['wrong-identity', 'a scheduler under another name', kubectl('scheduler.conf'), (p) => p.signInto('scheduler.conf', { cn: 'kube-scheduler' })],
    ['missing-san', 'an API server without its address', viaServingPair, (p) => p.sign('pki/apiserver', { ca: 'pki/ca', sans: ['10.96.0.1', '192.0.2.10', 'kubernetes.default.svc'] })],
    ['incomplete-chain', 'an API server without its intermediate CA', viaServingPair, async (p) => { await p.sign('pki/middle', { ca: 'pki/ca', cn: 'middle', isCA: true }); await p.sign('pki/apiserver', { ca: 'pki/middle' }); }],
    ['wrong-issuer', "an etcd client from the cluster's CA", etcdctl, (p) => p.sign('pki/apiserver-etcd-client', { ca: 'pki/ca' })],
    ['key-mismatch', "an API server with another's key", apiServer(), (p) => p.newKey('pki/apiserver.key')],
    ['unloadable-file', 'a CA file with a byte order mark', apiServer(), (p) => p.write('pki/ca.crt', `\uFEFF${p.read('pki/ca.crt')}`)],
    ['removed-plugin', 'an admission plugin that is gone', apiServer(), (p) => p.flags(API, 'set --enable-admission-plugins=NodeRestriction,PodSecurityPolicy')],
    ['token-file', 'a comment in token.csv', apiServer(), (p) => { p.write('token.csv', `# people\n${'a1'.repeat(16)},dodo,1\n`); p.flags(API, 'set --token-auth-file=/etc/kubernetes/token.csv'); }],
    ['token-key-format', 'an EC key in PKCS#8 to verify tokens', apiServer(), (p) => p.sh('chmod 600 pki/sa.pub && openssl pkey -in pki/sa.key -out pki/sa.pub')],
    ['token-key-mismatch', 'a new sa.key beside the old sa.pub', apiServer(asServiceAccount), (p) => p.newKey('pki/sa.key')],
    ['signer-bundle', 'a bundle as the signing CA', controllerManager, async (p) => { await stranger(p); p.write('pki/ca.crt', p.read('pki/ca.crt') + p.read('../../stranger.crt')); }],
  ])('%s: %s fails, is named, and works after the fix', async (rule, _, attempt, spoil) => {
    const p = copy();
    await spoil(p);
    const error = await attempt(p);
    expect(error).toBeTypeOf('string');

    const findings = await p.examine();
    expect(findings).toMatchObject([{ rule, severity: 'error' }]);
    expect(await p.examine({ error }), error).toEqual(findings);

    await carryOut(findings[0], p.root);
    expect(await attempt(p)).toBeUndefined();
    expect(await p.examine()).toEqual([]);
  });

  it('adds the name from a pasted error, which no file mentions', async () => {
    const p = copy();
    const args = ['--tls-server-name=api.example.com', 'get', 'nodes'];
    await viaServingPair(p);
    const findings = await p.examine({ error: await kubectl('super-admin.conf', args)(p) });
    expect(findings).toMatchObject([{ rule: 'pasted-error', path: p.at('pki/apiserver.crt') }]);
    await carryOut(findings[0], p.root);
    await viaServingPair(p);
    expect(await kubectl('super-admin.conf', args)(p)).toBeUndefined();
  });

  it("finds the certificate whose serial the API server's log names", async () => {
    const p = copy();
    await p.signInto('admin.conf', { cn: 'kubernetes-admin', daysAgo: 500 });
    await p.signInto('super-admin.conf', { cn: 'late', daysAgo: 900 });
    const credential = credentialOf(p.at('super-admin.conf'));
    expect(await plane.identify({ ...credential, ca: undefined })).toBe(401);
    const log = () => plane.servers[API].log().split('\n');
    const month = new Date(Date.now() - 535 * 864e5).toISOString().slice(0, 8);
    const error = await waitFor('the refusal', () =>
      log().find((line) => line.includes(`after ${month}`)),
    );
    expect(await p.examine()).toHaveLength(2);
    expect(await p.examine({ error })).toMatchObject([{ path: p.at('super-admin.conf') }]);
  });

  it.each(Object.entries(REMOVED_FLAGS))(
    '%s knows none of its removed flags',
    async (name, flags) => {
      for (const flag of Object.keys(flags)) {
        const { stdout, stderr } = await exec(program(name), [`--${flag}=0`, '--help']);
        expect.soft(`${stderr}${stdout}`.includes(`unknown flag: --${flag}`), flag).toBe(true);
      }
    },
  );

  describe('--live', () => {
    /** A copy whose every address is one that this test listens on. */
    async function pointedHere(etcdUrl = plane.servers.etcd.url) {
      const p = copy();
      for (const file of readdirSync(p.dir).filter((name) => name.endsWith('.conf')))
        p.edit(file, /server: .*/, `server: ${plane.url}`);
      p.flags(API, `set --advertise-address=127.0.0.1 --secure-port=${plane.port}`);
      p.flags('etcd', `set --advertise-client-urls=${etcdUrl}`);
      const scene = await readDoctorContext(await readInventory(p.paths), {
        now: new Date(),
        paths: p.paths,
      });
      expect(findEndpoints(scene).map(({ url }) => url)).toEqual([etcdUrl, plane.url]);
      await viaServingPair(p);
      return p;
    }

    it('is silent while the servers serve what is on disk', async () => {
      expect(await (await pointedHere()).examine({ live: true })).toEqual([]);
    });

    it('names each file that was renewed and is not yet served', async () => {
      const p = await pointedHere();
      await p.sh('pki renew . --all --expiry 2y');
      expect(await p.examine()).toEqual([]);
      expect(await p.examine({ live: true })).toMatchObject([
        {
          rule: 'live-differs',
          path: p.at('pki/etcd/server.crt'),
          fix: expect.stringMatching(/containers\/etcd.*kill/),
        },
        { rule: 'live-differs', path: p.at('pki/apiserver.crt'), severity: 'warning' },
      ]);
      await viaServingPair(p);
      expect(await p.examine({ live: true })).toMatchObject([
        { path: p.at('pki/etcd/server.crt') },
      ]);
    });

    it('judges the server by a kubeconfig alone', async () => {
      const p = await pointedHere();
      await stranger(p);
      p.copy('admin.conf', '../../home/config');
      const paths = [p.at('../../home/config')];
      expect(await p.examine({ paths, live: true })).toEqual([]);
      p.embed('../../home/config', 'certificate-authority', '../../stranger.crt');
      const [finding, ...others] = await p.examine({ paths, live: true });
      expect([finding.severity, others]).toEqual(['error', []]);
      expect(finding.message).toMatch(/config does not trust it: "kube-apiserver"/);
    });

    it('reports an endpoint that does not answer, and goes on', async () => {
      const rude = createServer((socket) => socket.destroy());
      await new Promise((resolve) => rude.listen(0, '127.0.0.1', resolve));
      onTestFinished(() => rude.close());
      const p = await pointedHere(`https://127.0.0.1:${rude.address().port}`);
      expect(await p.examine({ live: true })).toMatchObject([
        { rule: 'live-unreachable', severity: 'warning', path: p.at('manifests/etcd.yaml') },
      ]);
    });
  });
});
