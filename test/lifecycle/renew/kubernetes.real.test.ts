import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, it } from 'vitest';
import { credentialOf } from '../../harness/client.ts';
import { startControlPlane } from '../../harness/control-plane.ts';
import { execOk, pki, pkiJson, pkiOk, snapshot } from '../../harness/pki.ts';
import { freePort } from '../../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../../harness/programs.ts';
import { flagValue, mergeFlags } from '../../harness/servers.ts';
import { cfsslTree, kubeadmTree } from '../../harness/trees.ts';
import { certificateIn } from '../reissue/support.ts';

/** Long enough to boot on a busy machine. Other tests run meanwhile. */
const LIFE_SECONDS = 60;

/** Boots a tree, and stores a ConfigMap and a service account in it. */
async function boot(make, options) {
  const port = await freePort();
  const tree = await make(port);
  const plane = await startControlPlane({ ...tree, port, ...options });
  const kubectl = (line) => plane.kubectlOk(tree.admin, line.split(' '));
  await kubectl('create configmap kept --from-literal=word=still-here');
  await kubectl('create serviceaccount robot');
  const newToken = async () => (await kubectl('create token robot')).trim();
  return {
    tree,
    plane,
    newToken,
    token: await newToken(),
    async expectToWork(...tokens) {
      expect(await kubectl('get configmap kept -o jsonpath={.data.word}')).toBe('still-here');
      for (const token of tokens)
        expect((await plane.identify({ token })).username).toBe(
          'system:serviceaccount:default:robot',
        );
    },
  };
}

async function expectToDieOfAge({ tree, plane }, ...certificates) {
  const ends = certificates.map((path) => certificateIn(tree.dir, path).notAfter);
  await sleep(Math.max(0, Math.max(...ends) + 3000 - Date.now()));
  const { code, stderr } = await plane.kubectl(tree.admin, ['get', 'configmap', 'kept']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('certificate has expired')]);
  await plane.stop();
}

describeWith([...KUBERNETES, 'cfssl', 'cfssljson'], 'real control planes', () => {
  let agingKubeadm, agingCfssl;
  beforeAll(async () => {
    const life = `${LIFE_SECONDS}s`;
    agingKubeadm = await boot((port) => kubeadmTree({ port, validity: life, caValidity: life }));
    // cfssl counts from five minutes before the nearest minute.
    const offset = Math.round((Date.now() - Math.round(Date.now() / 60_000) * 60_000) / 1000);
    const validity = `${300 + offset + LIFE_SECONDS}s`;
    agingCfssl = await boot((port) => cfsslTree({ port, validity, caValidity: validity }));
  });

  it('work after abort from each stage, and after undo', { timeout: 400_000 }, async () => {
    const components = ['kube-controller-manager'];
    const { tree, plane, token, newToken, expectToWork } = await boot(
      (port) => kubeadmTree({ port }),
      { components },
    );
    const original = credentialOf(tree.admin);
    const live = { sa: ['--live', '--server', plane.url] };
    live.ca = [...live.sa, '--etcd-server', plane.servers.etcd.url];
    const take = async (step) => {
      for (const kind of ['ca', 'sa'])
        await pkiOk(['rotate', kind, step, tree.dir, ...(step === 'start' ? [] : live[kind])]);
    };
    const expectRefusal = async (kind, step, url) => {
      const before = snapshot(tree.dir);
      const { code, stdout } = await pki(['rotate', kind, step, tree.dir, '--json', ...live[kind]]);
      expect([code, snapshot(tree.dir)]).toEqual([1, before]);
      expect(JSON.parse(stdout).servers).toContainEqual(
        expect.objectContaining({ url, ready: false }),
      );
    };
    const rollOut = async (...tokens) => {
      await plane.restart();
      await expectToWork(token, ...tokens);
    };

    await take('start');
    await expectRefusal('ca', 'switch', plane.servers.etcd.url);
    await expectRefusal('sa', 'switch', plane.url);
    await rollOut();
    await take('abort');
    await rollOut();

    await take('start');
    await rollOut();
    await take('switch');
    await expectRefusal('sa', 'finish', plane.url);
    await rollOut();
    const [interim, interimToken] = [credentialOf(tree.admin), await newToken()];
    await take('abort');
    await rollOut(interimToken);
    expect(await plane.identify(interim)).toHaveProperty('username');
    await take('abort');
    await rollOut();
    expect([await plane.identify(interim), await plane.identify({ token: interimToken })]).toEqual([
      401, 401,
    ]);
    expect(await plane.identify(original)).toHaveProperty('username');

    const before = snapshot(tree.dir, { state: false });
    await pkiOk(['renew', tree.dir, '--all', '--rekey']);
    await rollOut();
    await pkiOk(['undo', tree.dir]);
    expect(snapshot(tree.dir, { state: false })).toEqual(before);
    await rollOut();
    await plane.stop();
  });

  it('come back from a kubeadm tree in which everything has expired', async () => {
    const { tree, plane, token, expectToWork } = agingKubeadm;
    await expectToDieOfAge(agingKubeadm, 'pki/ca.crt', 'pki/etcd/ca.crt', 'scheduler.conf');
    const { certificates } = JSON.parse((await pki(['status', tree.dir, '--json'])).stdout);
    expect(new Set(certificates.map(({ state }) => state))).toEqual(new Set(['expired']));

    await pkiOk(['renew', tree.dir, '--include-ca']);
    await plane.restart();
    await expectToWork(token);
    const before = snapshot(tree.dir);
    const phase = (...args) =>
      execOk(program('kubeadm'), ['init', 'phase', ...args, '--config', tree.config]);
    expect(await phase('certs', 'all')).toContain('Using existing apiserver certificate');
    expect(await phase('kubeconfig', 'all', '--kubeconfig-dir', tree.dir)).toContain(
      'Using existing',
    );
    expect(snapshot(tree.dir)).toEqual(before);
    await plane.stop();
  });

  it('come back from an expired cfssl folder whose CA key signs tokens, with the tokens', async () => {
    const { tree, plane, token, expectToWork } = agingCfssl;
    await expectToDieOfAge(agingCfssl, 'ca.pem', 'kubernetes.pem', 'admin.pem', 'kube-proxy.pem');
    await pkiOk(['renew', tree.dir, '--include-ca']);
    await plane.restart();
    await expectToWork(token);
    expect((await plane.whoami(join(tree.dir, 'bootstrap.kubeconfig'))).username).toBe(
      'kubelet-bootstrap',
    );
    expect((await plane.whoami(join(tree.dir, 'kube-proxy.kubeconfig'))).username).toBe(
      'system:kube-proxy',
    );
    await plane.stop();
  });

  it(
    'keep their tokens when a cfssl folder gets a token key, and then a new CA',
    { timeout: 400_000 },
    async () => {
      let flags;
      const { tree, plane, token, newToken, expectToWork } = await boot(async (port) => {
        const made = await cfsslTree({ port });
        flags = made.flags['kube-apiserver'];
        return { ...made, flags: { ...made.flags, 'kube-apiserver': () => flags } };
      });
      const take = async (...args) => {
        const { rollout } = await pkiJson(['rotate', ...args, tree.dir]);
        for (const { action, component, flag, file } of rollout.flatMap(({ steps }) => steps)) {
          if (action === 'set-flag' && component === 'kube-apiserver')
            flags = mergeFlags(flags, [`--${flag}=${join(tree.dir, file)}`]);
        }
        await plane.restart();
      };
      await take('sa', 'start', '--key', join(tree.dir, 'ca-key.pem'));
      await take('sa', 'switch');
      const fresh = await newToken();
      await expectToWork(token, fresh);
      await take('sa', 'finish');
      expect(await plane.identify({ token })).toBe(401);
      expect(flagValue(flags, '--service-account-signing-key-file')).toBe(join(tree.dir, 'sa.key'));

      const old = { ...credentialOf(tree.admin), ca: undefined };
      for (const step of ['start', 'switch', 'finish']) await take('ca', step);
      await expectToWork(fresh);
      expect(await plane.identify(old)).toBe(401);
      await plane.stop();
    },
  );
});
