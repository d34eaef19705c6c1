import { X509Certificate } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import { createBootstrapToken } from '../../src/operations/token/bootstrap-create.ts';
import { createServiceAccountToken } from '../../src/operations/token/service-account-create.ts';
import { decodeJwt } from '../../src/tokens/jwt.ts';
import { readServiceAccountClaims } from '../../src/tokens/service-account.ts';
import { parseTokenFile, renderTokenFile, rowForToken } from '../../src/tokens/token-file.ts';
import { generateKey, publicKeyPem } from '../../src/x509/keys.ts';
import { credentialOf } from '../harness/client.ts';
import { pkiFlags, startCluster } from '../harness/control-plane.ts';
import { exec, pki, pkiJson, pkiOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { freePort, waitFor } from '../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../harness/programs.ts';
import { startApiServer, startKubelet } from '../harness/servers.ts';

const AUTHENTICATED = 'system:authenticated';
const fileOf = (content) => join(tempDir({ f: content }), 'f');
const daysAgo = (days) => new Date(Date.now() - days * 86_400_000);

describeWith(KUBERNETES, 'tokens and a real cluster', () => {
  const dir = join(tempDir(), 'cluster');
  const env = { PKI_DIR: dir };
  const tokens = {};
  let plane;
  const admin = (args, options) => plane.kubectlOk(plane.admin, args, options);
  const asAdmin = (options) => plane.request({ ...credentialOf(plane.admin), ...options });
  const identityOf = (token) =>
    waitFor('the token to work', async () => {
      const identity = await plane.identify({ token });
      return identity !== 401 && identity;
    });
  /** A further API server on the same etcd. */
  const secondServer = async (extra, options) =>
    startApiServer({
      etcdServers: [plane.servers.etcd.url],
      flags: await pkiFlags('kube-apiserver', { clusterDir: dir }),
      extra,
      ...options,
    });

  beforeAll(async () => {
    const port = await freePort();
    await pkiOk(['init', '--endpoint', `https://127.0.0.1:${port}`], { env });
    const edit = async (...args) => (await pkiOk(['token', 'static', ...args], { env })).trim();
    tokens.stale = await edit(
      'add',
      'dodo, "渡渡"',
      '--uid',
      '7',
      '--group',
      'dev',
      '--group',
      '#ops',
    );
    tokens.current = await edit('rotate', 'dodo, "渡渡"');
    tokens.removed = await edit('add', 'gone');
    await edit('remove', 'gone');
    tokens.imported = await edit('import', fileOf('hunter2,ada,8,"a,b"\n'));
    plane = await startCluster({
      clusterDir: dir,
      port,
      components: ['kube-controller-manager'],
      // Without the bootstrap signer, so that kubeadm judges the signature that pki made.
      extra: {
        'kube-controller-manager': ['--controllers=csrsigning,csrapproving,serviceaccount-token'],
      },
    });
    await admin(['apply', '-f', join(dir, 'resources')]);
  }, 180_000);

  describe('static tokens', () => {
    it('authenticate as their user and groups', async () => {
      expect(await plane.identify({ token: tokens.current })).toEqual({
        username: 'dodo, "渡渡"',
        uid: '7',
        groups: ['dev', '#ops', AUTHENTICATED],
      });
      expect(await plane.identify({ token: tokens.imported })).toEqual({
        username: 'ada',
        uid: '8',
        groups: ['a', 'b', AUTHENTICATED],
      });
    });

    it('get 401 once rotated or removed, as does an imported password', async () => {
      for (const token of [tokens.stale, tokens.removed, 'hunter2']) {
        expect(await plane.identify({ token })).toBe(401);
      }
    });

    it('are read as the API server reads them', async () => {
      const name = fc.string({
        unit: fc.constantFrom(...'a中 "#\\\n\r'),
        minLength: 1,
        maxLength: 5,
      });
      const rows = fc
        .sample(fc.record({ user: name, uid: name, groups: fc.array(name, { maxLength: 3 }) }), {
          seed: 5,
          numRuns: 60,
        })
        .map((row, i) => ({ ...row, token: `random${i}` }));
      const content = [
        '\uFEFFbom,u,1\n#hash,u,2\nspaces, u ,3,"a, b"\r\n\r\nunquoted,u,4,a,b\nempty,u,5,\n,u,6\n',
        'twice,first,7\ntwice,last,8\n"quoted","a\r\nb",,"x,,y"\n',
        renderTokenFile(rows),
        'last,u,9\r',
      ].join('');
      const parsed = parseTokenFile(content, 'token.csv');
      const server = await secondServer([`--token-auth-file=${fileOf(content)}`]);
      const written = ['#hash', 'spaces', 'unquoted', 'empty', 'twice', 'quoted', 'last'];
      for (const token of [...written, ...rows.map((row) => row.token)]) {
        const { user, uid, groups } = rowForToken(parsed, token);
        expect(await server.identify({ token })).toEqual({
          username: user,
          uid: uid || undefined,
          groups: [...groups, AUTHENTICATED],
        });
      }
      expect([rowForToken(parsed, 'bom'), await server.identify({ token: 'bom' })]).toEqual([
        undefined,
        401,
      ]);
      await server.stop();
    });

    it.each(['t,u\n', 't,u,1\n \n', '# note\n', 't,u,1, "a,b"\n', 't,"u"x,1\n', '\uFEFF"t",u,1\n'])(
      'in %j stop the API server, as pki says',
      async (content) => {
        expect(parseTokenFile(content, 'f').traps.at(-1).fatal).toBe(true);
        await expect(secondServer([`--token-auth-file=${fileOf(content)}`])).rejects.toThrow(
          /must have at least 3 columns|parse error on line/,
        );
      },
    );
  });

  describe('a bootstrap token', () => {
    let made;
    beforeAll(async () => {
      made = await pkiJson(['token', 'bootstrap', 'create'], { env });
      await createBootstrapToken({ dir });
      await admin(['apply', '-f', made.files.secret, '-f', made.files.clusterInfo]);
    });

    /** This phase fetches the cluster's kubeadm settings after discovery, and before it writes. */
    async function discover(token, caCertHashes) {
      const config = {
        apiVersion: 'kubeadm.k8s.io/v1beta4',
        kind: 'JoinConfiguration',
        nodeRegistration: { name: 'joiner', criSocket: 'unix:///nonexistent.sock' },
        controlPlane: { localAPIEndpoint: { advertiseAddress: '192.0.2.10' } },
        discovery: {
          bootstrapToken: { apiServerEndpoint: `127.0.0.1:${plane.port}`, token, caCertHashes },
        },
        timeouts: { discovery: '10s', kubernetesAPICall: '1s' },
      };
      const phase = ['join', 'phase', 'control-plane-prepare', 'certs', '--v=1'];
      return (
        await exec(program('kubeadm'), [...phase, `--config=${fileOf(JSON.stringify(config))}`])
      ).stderr;
    }

    it('authenticates as its user and groups', async () => {
      const groups = ['system:bootstrappers', 'system:bootstrappers:kubeadm:default-node-token'];
      expect(made).toMatchObject({ username: `system:bootstrap:${made.id}`, groups });
      expect(await identityOf(made.token)).toEqual({
        username: made.username,
        groups: [...groups, AUTHENTICATED],
      });
    });

    it('gets 401 once it has expired', async () => {
      const old = await createBootstrapToken({ dir, now: daysAgo(1.01) });
      const young = await createBootstrapToken({ dir, now: daysAgo(0.99) });
      await admin(['apply', '-f', old.files.secret, '-f', young.files.secret]);
      expect((await identityOf(young.token)).username).toBe(young.username);
      expect(await plane.identify({ token: old.token })).toBe(401);
    });

    it("passes kubeadm's discovery, with the words of its join line", async () => {
      const [, endpoint, token, hash] =
        /^kubeadm join (\S+) --token (\S+) --discovery-token-ca-cert-hash (\S+)$/.exec(
          made.joinCommand,
        );
      expect(endpoint).toBe(`127.0.0.1:${plane.port}`);
      const log = await discover(token, [hash]);
      expect(log).toContain(
        'signature and contents are valid and TLS certificate validates against pinned roots',
      );
      expect(await discover(token, [`sha256:${'0'.repeat(64)}`])).toContain('are pinned');
      expect(await discover(`${made.id}.${'0'.repeat(16)}`, [hash])).toContain(
        'failed to verify JWS signature',
      );
    });

    it('bootstraps a real kubelet', async () => {
      const kubelet = await startKubelet({
        server: plane.url,
        name: 'joiner',
        flags: [
          `--bootstrap-kubeconfig=${made.files.kubeconfig}`,
          `--kubeconfig=${tempDir()}/kubelet.conf`,
        ],
      });
      const current = join(kubelet.certDir, 'kubelet-client-current.pem');
      await waitFor("the kubelet's certificate", () => existsSync(current));
      expect(await plane.identify({ cert: read(current), key: read(current) })).toMatchObject({
        username: 'system:node:joiner',
      });
    });

    it('is listed from what kubectl prints, without its secret', async () => {
      const input = await admin(['get', 'secrets', '-n', 'kube-system', '-o', 'yaml']);
      const listed = await pkiJson(['token', 'bootstrap', 'list', '-'], { input });
      expect(listed.tokens).toContainEqual(
        expect.objectContaining({ id: made.id, state: 'valid', expires: made.expires }),
      );
      expect(JSON.stringify(listed)).not.toContain(made.token.slice(7));
    });
  });

  describe('service-account tokens', () => {
    let account;
    beforeAll(async () => {
      account = await admin(['create', 'serviceaccount', 'builder', '-o', 'yaml']);
    });
    const signed = async (options) =>
      (await createServiceAccountToken({ dir, from: fileOf(account), ...options })).token;
    async function expectAgreement(token) {
      const { username, uid, groups, extra } = readServiceAccountClaims(decodeJwt(token));
      expect({ extra: {}, ...(await identityOf(token)) }).toEqual({
        username,
        uid,
        extra,
        groups: [...groups, AUTHENTICATED],
      });
    }

    it('signed offline authenticate as the service account', async () => {
      const token = (
        await pkiOk(['token', 'sa', 'create', '--from', '-'], { env, input: account })
      ).trim();
      const identity = await identityOf(token);
      expect(identity).toMatchObject({
        username: 'system:serviceaccount:default:builder',
        groups: ['system:serviceaccounts', 'system:serviceaccounts:default', AUTHENTICATED],
      });
      const byName = await pkiJson(['token', 'sa', 'create', 'builder', '--uid', identity.uid], {
        env,
      });
      await expectAgreement(byName.token);
    });

    it('get 401 when expired, for another audience or with a wrong UID', async () => {
      const faults = [
        { now: daysAgo(1) },
        { audiences: ['vault'] },
        { from: undefined, name: 'builder', uid: '1' },
      ];
      for (const fault of faults)
        expect(await plane.identify({ token: await signed(fault) })).toBe(401);
    });

    it('of the API server verify, and decode to the identity that it gives', async () => {
      await admin([
        'run',
        'job',
        '--image=none',
        '--overrides={"spec":{"serviceAccountName":"builder","nodeName":"n1"}}',
      ]);
      const bound = await admin([
        'create',
        'token',
        'builder',
        '--bound-object-kind=Pod',
        '--bound-object-name=job',
      ]);
      const path = '/api/v1/namespaces/default/secrets';
      const metadata = {
        name: 'legacy',
        annotations: { 'kubernetes.io/service-account.name': 'builder' },
      };
      await asAdmin({
        method: 'POST',
        path,
        body: { metadata, type: 'kubernetes.io/service-account-token' },
      });
      const legacy = atob(
        await waitFor(
          'the legacy token',
          async () => (await asAdmin({ path: `${path}/legacy` })).body.data?.token,
        ),
      );
      for (const [type, token] of Object.entries({ bound: bound.trim(), legacy })) {
        await expectAgreement(token);
        expect(await pkiJson(['token', 'sa', 'verify', fileOf(token)], { env })).toMatchObject({
          valid: true,
          type,
          key: { path: join(dir, 'ca/sa.pub') },
        });
      }
    });

    async function expectDocumentsOf(server, flags) {
      const out = tempDir();
      await pkiOk(['export', 'jwks', '--out', out, ...flags], { env });
      for (const name of ['openid/v1/jwks', '.well-known/openid-configuration']) {
        const { text } = await server.request({ ...credentialOf(plane.admin), path: `/${name}` });
        expect(read(out, name)).toBe(text);
      }
    }

    it("have a JWKS and a discovery document equal to the API server's", () =>
      expectDocumentsOf(plane, []));

    it('work with a key of each curve, which the JWKS gives as the API server does', async () => {
      const pairs = await Promise.all([256, 384, 521].map((size) => generateKey(`ecdsa-p${size}`)));
      const bundle = fileOf(
        read(dir, 'ca/sa.pub') + pairs.map(({ publicKey }) => publicKeyPem(publicKey)).join(''),
      );
      const server = await secondServer([`--service-account-key-file=${bundle}`]);
      await expectDocumentsOf(server, ['--key', bundle]);
      for (const { pem } of pairs) {
        const identity = await server.identify({ token: await signed({ key: fileOf(pem) }) });
        expect(identity.username).toBe('system:serviceaccount:default:builder');
      }
      await server.stop();
    });
  });

  describe('the exec plugin', () => {
    const kubeconfigFor = async (...flags) =>
      fileOf(await pkiOk(['credential', '--print-kubeconfig', ...flags], { env }));

    it('lets kubectl act as the admin, and writes nothing', async () => {
      const before = snapshot(dir);
      const kubeconfig = await kubeconfigFor();
      expect(read(kubeconfig)).not.toMatch(/client-key|token:/);
      expect(await plane.whoami(kubeconfig)).toMatchObject({
        username: 'kubernetes-admin',
        groups: ['kubeadm:cluster-admins', AUTHENTICATED],
      });
      expect(await plane.kubectlOk(kubeconfig, ['get', 'namespace', 'default', '-o', 'name'])).toBe(
        'namespace/default\n',
      );
      expect(snapshot(dir)).toEqual(before);
    });

    it('answers v1beta1 too, for any user', async () => {
      const kubeconfig = await kubeconfigFor('--user', 'dodo', '--group', 'dev', '--expiry', '5m');
      writeFileSync(kubeconfig, read(kubeconfig).replace('k8s.io/v1', 'k8s.io/v1beta1'));
      expect(await plane.whoami(kubeconfig)).toMatchObject({
        username: 'dodo',
        groups: ['dev', AUTHENTICATED],
      });
    });

    it('hands out a certificate that gets 401 once it has ended', async () => {
      const { stdout } = await pki(['credential', '--expiry', '1s'], { env });
      const { clientCertificateData: cert, clientKeyData: key } = JSON.parse(stdout).status;
      await waitFor(
        'its end',
        () => Date.now() > Date.parse(new X509Certificate(cert).validTo) + 1000,
      );
      expect(await plane.identify({ cert, key })).toBe(401);
    });
  });
});
