import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { COMPONENTS } from '../../src/kubernetes/components.ts';
import { renewalUnits } from '../../src/export/systemd.ts';
import { exportRenewTimer, exportSystemd } from '../../src/operations/export/systemd.ts';
import { flags as securityFlags } from '../../src/operations/flags.ts';
import { ALL_COMPONENTS, startControlPlane } from '../harness/control-plane.ts';
import { exec, execOk, pki, pkiOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { freePort, serverProcess, waitFor } from '../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../harness/programs.ts';
import { startKubelet } from '../harness/servers.ts';
import { CONTROL_PLANE, makeCluster } from './cluster.ts';

let cwd, dir;
beforeAll(async () => {
  ({ cwd, dir } = await makeCluster({
    serviceCIDR: '10.32.0.0/24',
    nodes: [CONTROL_PLANE, { name: 'w-1', addresses: ['w-1.test', '10.0.0.2'], join: 'token' }],
  }));
});

/** Each file by name, and the flags of a unit in which nothing needs quotes. */
async function unitsOf(options) {
  const { files } = await exportSystemd({ dir, ...options });
  const text = Object.fromEntries(files.map(({ name, content }) => [name, content]));
  return { text, flags: (name) => text[`${name}.service`].match(/(?<=^  )--\S+/gm) };
}

test('the units carry every flag of pki flags; the kubelet has most in its config file', async () => {
  const { flags } = await unitsOf({ node: 'cp-1', installDir: '/k' });
  for (const component of COMPONENTS.filter((name) => name !== 'kubelet')) {
    const wanted = securityFlags({ dir, component, node: 'cp-1', installDir: '/k' });
    expect(flags(component)).toEqual(expect.arrayContaining(wanted));
  }
  const worker = await unitsOf({ node: 'w-1', installDir: '/k' });
  expect(Object.keys(worker.text)).toEqual([
    'kubelet.service',
    'kubelet-config.yaml',
    'kube-proxy.service',
  ]);
  expect(worker.flags('kubelet')).toEqual([
    '--config=/k/kubelet-config.yaml',
    '--node-ip=10.0.0.2',
    '--hostname-override=w-1',
    '--kubeconfig=/k/kubelet.conf',
    '--bootstrap-kubeconfig=/k/bootstrap-kubelet.conf',
  ]);
  expect(parse(worker.text['kubelet-config.yaml'])).toMatchObject({
    clusterDNS: ['10.32.0.10'],
    rotateCertificates: true,
    tlsCertFile: '/k/pki/kubelet.crt',
    tlsPrivateKeyFile: '/k/pki/kubelet.key',
    authentication: {
      x509: { clientCAFile: '/k/pki/ca.crt' },
      anonymous: { enabled: false },
      webhook: { enabled: true },
    },
    authorization: { mode: 'Webhook' },
    readOnlyPort: 0,
  });
});

test('IPv6, a host name and a port of its own reach the flags', async () => {
  const nodes = [
    { name: 'cp', addresses: ['fd00::1'], roles: ['control-plane', 'etcd'] },
    { name: 'db', addresses: ['db.test'], roles: ['etcd'] },
  ];
  const config = { nodes, endpoint: 'https://[fd00::1]:8443', serviceCIDR: 'fd01::/108' };
  const other = tempDir({ 'cluster.yaml': JSON.stringify(config) });
  const [cp, db] = [
    await unitsOf({ dir: other, node: 'cp' }),
    await unitsOf({ dir: other, node: 'db' }),
  ];
  expect(cp.flags('kube-apiserver').slice(0, 2)).toEqual([
    '--advertise-address=fd00::1',
    '--secure-port=8443',
  ]);
  expect(parse(cp.text['kubelet-config.yaml']).clusterDNS).toEqual(['fd01::a']);
  expect(Object.keys(db.text)).toEqual(['etcd.service']);
  expect(db.flags('etcd')).toContain('--listen-peer-urls=https://0.0.0.0:2380');
  expect(db.flags('etcd')).toContain(
    '--initial-cluster=cp=https://[fd00::1]:2380,db=https://db.test:2380',
  );
});

test.each([
  [[], /several nodes/],
  [['w-2'], /no node "w-2"/],
  [['w-1', '--exec', 'x'], /--exec needs --renew-timer/],
  [['w-1', '--install-dir', 'k'], /must be an absolute path/],
  [['--renew-timer', '--node', 'w-1'], /--node does not go with/],
  [['--renew-timer', '--within', 'soon'], /--within: "soon" is not a duration/],
  [['--renew-timer', '--program', 'pki'], /systemd cannot run "pki"/],
])('%j is refused, and writes nothing', async (args, message) => {
  const out = tempDir();
  const { code, stderr } = await pki(['export', 'systemd', ...args, '--out', out], { cwd });
  expect([code, stderr, snapshot(out)]).toEqual([2, expect.stringMatching(message), {}]);
});

describeWith(['systemd-analyze'], 'systemd', () => {
  const verify = (folder, env) => {
    const units = fs.readdirSync(folder).filter((name) => /\.(service|timer)$/.test(name));
    return exec(
      program('systemd-analyze'),
      ['verify', ...units.map((unit) => join(folder, unit))],
      { env },
    );
  };

  /** Each service's command as systemd has parsed it, with `$$` resolved as it is at start. */
  async function commandsIn(folder) {
    const { stdout } = await verify(folder, { SYSTEMD_LOG_LEVEL: 'debug' });
    const units = stdout.matchAll(/-> Unit (\S+)\.service:[^]*?Command Line: (.*)/g);
    const escapes = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
    const unquote = (word) =>
      word
        .replace(/^"(.*)"$/s, '$1')
        .replace(/\\([0-7]{3}|.)/g, (_, c) =>
          c.length === 3 ? String.fromCharCode(parseInt(c, 8)) : (escapes[c] ?? c),
        )
        .replace(/\$(.?)/gs, (_, next) => (next === '$' ? '$' : `<variable>${next}`));
    const words = (line) => line.match(/"(\\.|[^"\\])*"|[^ ]+/g).map(unquote);
    return Object.fromEntries([...units].map(([, name, line]) => [name, words(line)]));
  }

  test('the units and the timer pass systemd-analyze verify, under awkward paths', async () => {
    const [bin, out] = [join(tempDir(), 'my 100% bin'), tempDir()];
    fs.mkdirSync(bin);
    for (const name of COMPONENTS) fs.symlinkSync(process.execPath, join(bin, name));
    const folders = ['--bin-dir', bin, '--install-dir', '/etc/$k "8" %s'];
    await pkiOk(['export', 'systemd', 'cp-1', '--out', out, ...folders], { cwd });
    await pkiOk(['export', 'systemd', '--renew-timer', '--out', out], { cwd });
    expect(fs.readdirSync(out)).toHaveLength(9);
    expect(await verify(out)).toEqual({ code: 0, stdout: '', stderr: '' });
    expect((await commandsIn(out))['kube-proxy']).toEqual([
      join(bin, 'kube-proxy'),
      '--hostname-override=cp-1',
      '--kubeconfig=/etc/$k "8" %s/kube-proxy.conf',
      '<variable>EXTRA_ARGS',
    ]);
    expect(read(out, 'pki-renew.timer')).toContain('OnCalendar=daily\n');
  });

  test('any words reach the command as they were given', async () => {
    const piece = fc.constantFrom(...' ;"\'\\\n\r\t#%$é密a-\x01\x7f', '%n', '${HOME}', '\\\n');
    const word = fc.array(piece, { maxLength: 6 }).map((pieces) => pieces.join(''));
    const lists = fc.sample(fc.array(word, { maxLength: 8 }), { seed: 7, numRuns: 100 });
    const commands = Object.fromEntries(
      lists.map((words, i) => [`u${i}`, [process.execPath, ...words]]),
    );
    const units = Object.entries(commands).map(([name, command]) => [
      `${name}.service`,
      renewalUnits(command)[0].content,
    ]);
    expect(await commandsIn(tempDir(Object.fromEntries(units)))).toEqual(commands);
  });

  test('the timer passes paths and --exec on to pki renew', async () => {
    const [out, exec] = [tempDir(), 'echo "$HOME" 100% ; true'];
    await exportRenewTimer({ out, paths: ['a b', '/etc/kubernetes'], exec, within: '30d' });
    expect((await commandsIn(out))['pki-renew'].slice(2)).toEqual([
      'renew',
      join(process.cwd(), 'a b'),
      '/etc/kubernetes',
      '--within=30d',
      `--exec=${exec}`,
    ]);
  });

  test("the service's command renews what is due, from any folder, and then runs --exec", async () => {
    const [{ cwd, dir }, out] = [await makeCluster({ expiry: '1d' }), tempDir()];
    const exec = `echo "100% $PKI_RESTART" > '${out}/ran'`;
    await pkiOk(
      ['export', 'systemd', '--renew-timer', '--within=2d', '--exec', exec, '--out', out],
      { cwd },
    );
    const [command, ...args] = (await commandsIn(out))['pki-renew'];
    const before = read(dir, 'nodes/cp-1/pki/apiserver.crt');
    // Renewal leaves alone what it could not extend by a second.
    await sleep(1000);
    await execOk(command, args);
    expect(read(dir, 'nodes/cp-1/pki/apiserver.crt')).not.toBe(before);
    expect(read(out, 'ran')).toMatch(/^100% .*kube-/);
  });
});

describeWith([...KUBERNETES, 'etcdctl'], 'the real components', () => {
  test("start from their units' flags, and a kubelet joins with its config file", async () => {
    const bundle = (node) => join(dir, 'nodes', node);
    const { flags } = await unitsOf({ node: 'cp-1', installDir: bundle('cp-1') });
    const cluster = await startControlPlane({
      admin: join(dir, 'users/super-admin.conf'),
      components: ALL_COMPONENTS,
      flags: Object.fromEntries(ALL_COMPONENTS.map((name) => [name, flags(name)])),
    });
    await cluster.kubectlOk(cluster.admin, ['apply', '-f', join(dir, 'resources')]);

    const installDir = tempDir();
    fs.cpSync(bundle('w-1'), installDir, { recursive: true });
    const worker = await unitsOf({ node: 'w-1', installDir, out: installDir });
    // A rotating kubelet asks in the background, and exits first for want of a container runtime.
    const extra = ['--rotate-certificates=false'];
    const kubelet = await startKubelet({
      server: cluster.url,
      flags: worker.flags('kubelet'),
      extra,
    });
    const current = join(kubelet.certDir, 'kubelet-client-current.pem');
    await waitFor("the kubelet's certificate", () => fs.existsSync(current));
    const identity = await cluster.identify({ cert: read(current), key: read(current) });
    expect(identity.username).toBe('system:node:w-1');
    expect(kubelet.log()).not.toMatch(/strict decoding|lenient decoding/i);
    await Promise.all([kubelet.stop(), cluster.stop()]);
  });

  test('three etcd members find each other', async () => {
    const nodes = [1, 2, 3].map((i) => ({
      ...CONTROL_PLANE,
      name: `cp-${i}`,
      addresses: [`127.0.0.${i}`],
    }));
    const made = await makeCluster({ nodes, endpoint: 'https://127.0.0.1:6443' });
    const [peerPort, ports] = [await freePort(), await Promise.all(nodes.map(() => freePort()))];
    const members = [];
    for (const [i, { name }] of nodes.entries()) {
      const { flags } = await unitsOf({
        dir: made.dir,
        node: name,
        installDir: join(made.dir, 'nodes', name),
      });
      const args = flags('etcd').map((flag) =>
        flag
          .replaceAll(':2379', `:${ports[i]}`)
          .replaceAll(':2380', `:${peerPort}`)
          .replace('/var/lib', tempDir()),
      );
      members.push(await serverProcess('etcd', { args: () => args }).start({ wait: false }));
    }
    const etcd = join(made.dir, 'nodes/cp-1/pki/etcd');
    const tls = [
      '--cacert=ca.crt',
      '--cert=healthcheck-client.crt',
      '--key=healthcheck-client.key',
    ];
    const args = [
      ...tls,
      `--endpoints=https://127.0.0.1:${ports[0]}`,
      'endpoint',
      'health',
      '--cluster',
    ];
    const health = await waitFor('a quorum', async () => {
      const { stdout, stderr } = await exec(program('etcdctl'), args, { cwd: etcd });
      const healthy = `${stdout}${stderr}`.match(/127\.0\.0\.\d(?=:\d+ is healthy)/g);
      return healthy?.length === 3 && healthy;
    });
    expect(health.sort()).toEqual(['127.0.0.1', '127.0.0.2', '127.0.0.3']);
    await Promise.all(members.map((member) => member.stop()));
  });
});
