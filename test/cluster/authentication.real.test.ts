import { createPrivateKey } from 'node:crypto';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { beforeAll, expect, test } from 'vitest';
import { credentialOf } from '../harness/client.ts';
import { startCluster } from '../harness/control-plane.ts';
import { pkiOk, read, tempDir } from '../harness/pki.ts';
import { freePort, waitFor } from '../harness/processes.ts';
import { describeWith, KUBERNETES } from '../harness/programs.ts';
import { BASE, clusterWith, reconfigure } from './folder.ts';
import { callerOf, pairAt, serveJson } from './json-server.ts';

const EVERYONE = 'system:authenticated';
const PODS = '/api/v1/namespaces/default/pods';

describeWith(KUBERNETES, 'the ways into a real API server', () => {
  let dir, api, settings, idToken;
  const installDir = join(tempDir(), 'some other place');
  const install = () => cpSync(join(dir, 'nodes/cp-1'), installDir, { recursive: true });
  const webhookCallers = new Set();
  const status = async (credential, path, method) =>
    (await api.request({ ...credential, path, method })).status;
  const user = (name) => credentialOf(join(dir, `users/${name}.conf`));

  /** An OpenID provider under a CA that is not the cluster's. */
  async function startProvider() {
    const port = await freePort();
    const issuer = `https://127.0.0.1:${port}`;
    const own = await clusterWith({ servers: [{ name: 'idp', url: issuer }] });
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const documents = {
      '/.well-known/openid-configuration': { issuer, jwks_uri: `${issuer}/keys` },
      '/keys': { keys: [await exportJWK(publicKey)] },
    };
    await serveJson(port, pairAt(own, 'servers/idp'), (path) => documents[path]);
    const usual = { iss: issuer, aud: 'kubectl', sub: 'ida', hd: 'example.com', teams: ['dev'] };
    idToken = (claims) =>
      new SignJWT({ ...usual, exp: Math.floor(Date.now() / 1000) + 3600, ...claims })
        .setProtectedHeader({ alg: 'ES256' })
        .sign(privateKey);
    return { issuer, ca: read(own, 'ca/ca.crt') };
  }

  function review(path, body, request) {
    webhookCallers.add(callerOf(request));
    const { token, user: name, resourceAttributes: asked } = body.spec;
    if (path === '/tokens') {
      const known = { authenticated: true, user: { username: 'hook', groups: ['hooked'] } };
      return { ...body, status: token === 'known-to-the-webhook' ? known : {} };
    }
    const allowed = name === 'hook' && asked?.resource === 'services';
    return {
      ...body,
      status: { allowed, denied: name === 'banned' && asked?.resource === 'pods' },
    };
  }

  beforeAll(async () => {
    const [provider, port] = [await startProvider(), await freePort()];
    const url = `https://127.0.0.1:${port}`;
    const readPods = { rules: { verbs: ['list'], resources: ['pods'] }, namespace: 'default' };
    settings = {
      serviceAccount: { ...BASE.serviceAccount, issuer: ['https://new.test', 'https://old.test'] },
      users: [
        { name: 'dodo', groups: ['dev'] },
        { name: 'abe' },
        { name: 'banned', grants: [readPods] },
        {
          name: 'sudo',
          impersonate: [
            { user: 'root', groups: ['wheel'] },
            { user: 'system:serviceaccount:ci:builder' },
          ],
        },
      ],
      namespaces: [{ name: 'ci', serviceAccounts: ['builder'] }],
      bindings: [{ groups: ['wheel', 'oidc:dev'], serviceAccounts: 'ci:builder', ...readPods }],
      servers: [{ name: 'reviews', url }],
      authentication: {
        anonymousPaths: ['/version'],
        oidc: {
          issuer: provider.issuer,
          audiences: ['kubectl', 'dashboard'],
          certificateAuthority: 'idp.pem',
          groupsClaim: 'teams',
          requiredClaims: { hd: 'example.com' },
        },
        webhook: { url: `${url}/tokens`, cacheTTL: '1s' },
        proxies: ['gateway'],
      },
      authorization: {
        order: ['Node', 'Webhook', 'RBAC', 'ABAC'],
        abac: [{ user: 'abe', namespace: 'default', resource: 'pods', readonly: true }],
        webhook: { url: `${url}/access`, authorizedTTL: '1m', unauthorizedTTL: '1.5s' },
      },
    };
    dir = await clusterWith(settings, { 'idp.pem': provider.ca });
    await serveJson(
      port,
      { ...pairAt(dir, 'servers/reviews'), ca: read(dir, 'ca/ca.crt') },
      review,
    );
    await pkiOk(['token', 'static', 'add', 'robot', '--group', 'bots', '--dir', dir]);
    install();
    api = await startCluster({ clusterDir: dir, installDir });
    await api.kubectlOk(api.admin, ['apply', '-f', join(dir, 'resources')]);
  });

  test('a client certificate is its subject; one of another cluster gets 401', async () => {
    expect(await api.identify(user('dodo'))).toMatchObject({
      username: 'dodo',
      groups: ['dev', EVERYONE],
    });
    expect(await status(user('dodo'), PODS)).toBe(403);
    const { cert, key } = credentialOf(join(await clusterWith(), 'users/super-admin.conf'));
    expect(await api.identify({ cert, key })).toBe(401);
  });

  test('a static token is its row', async () => {
    const [token] = /^[^,]+(?=,robot,)/m.exec(read(installDir, 'token.csv'));
    expect(await api.identify({ token })).toMatchObject({
      username: 'robot',
      groups: ['bots', EVERYONE],
    });
    expect(await api.identify({ token: `${token}x` })).toBe(401);
  });

  test('a bootstrap token is its ID', async () => {
    const stringData = {
      'token-id': 'abcdef',
      'token-secret': '0123456789abcdef',
      'usage-bootstrap-authentication': 'true',
    };
    const metadata = { name: 'bootstrap-token-abcdef' };
    const body = { metadata, type: 'bootstrap.kubernetes.io/token', stringData };
    const path = '/api/v1/namespaces/kube-system/secrets';
    await api.request({ ...credentialOf(api.admin), method: 'POST', path, body });
    const identify = () => api.identify({ token: 'abcdef.0123456789abcdef' });
    await expect
      .poll(identify, { timeout: 20_000 })
      .toMatchObject({ username: 'system:bootstrap:abcdef' });
  });

  test('service-account tokens come from the first issuer, and work from any listed', async () => {
    const token = (
      await api.kubectlOk(api.admin, ['create', 'token', 'builder', '-n', 'ci'])
    ).trim();
    const claims = JSON.parse(Buffer.from(token.split('.')[1], 'base64url'));
    expect(claims.iss).toBe('https://new.test');
    expect(await status({ token }, PODS)).toBe(200);

    const key = createPrivateKey(read(dir, 'ca/sa.key'));
    const from = async (iss) => ({
      token: await new SignJWT({ ...claims, iss }).setProtectedHeader({ alg: 'ES256' }).sign(key),
    });
    expect(await api.identify(await from('https://old.test'))).toMatchObject({
      username: 'system:serviceaccount:ci:builder',
    });
    expect(await api.identify(await from('https://third.test'))).toBe(401);
  });

  test('an OIDC token is its prefixed claims', async () => {
    const token = await idToken();
    await waitFor('the provider', async () => (await api.identify({ token })) !== 401);
    expect(await api.identify({ token })).toMatchObject({
      username: 'oidc:ida',
      groups: ['oidc:dev', EVERYONE],
    });
    expect(await status({ token }, PODS)).toBe(200);
    expect(await status({ token: await idToken({ teams: undefined }) }, PODS)).toBe(403);
  });

  test.each([{ aud: 'other' }, { hd: 'other.com' }, { exp: 1e9 }])(
    'an OIDC token with %o gets 401',
    async (claims) => expect(await api.identify({ token: await idToken(claims) })).toBe(401),
  );

  test("the token webhook is asked, with the API server's own certificate", async () => {
    expect(await api.identify({ token: 'known-to-the-webhook' })).toMatchObject({
      username: 'hook',
      groups: ['hooked', EVERYONE],
    });
    expect(await api.identify({ token: 'unknown' })).toBe(401);
    expect([...webhookCallers]).toEqual(['kube-apiserver-webhook-client']);
  });

  test('a listed proxy speaks for others, and no other client does', async () => {
    const headers = { 'x-remote-user': 'pat', 'x-remote-group': 'ops', 'x-remote-extra-site': 'a' };
    expect(await api.identify({ ...pairAt(dir, 'proxies/gateway'), headers })).toEqual({
      username: 'pat',
      groups: ['ops', EVERYONE],
      extra: { site: ['a'] },
    });
    expect((await api.identify({ ...user('dodo'), headers })).username).toBe('dodo');
    const out = tempDir();
    await pkiOk([
      'issue',
      'authenticating-proxy',
      '--cn',
      'unlisted',
      '--out',
      `${out}/p`,
      '--dir',
      dir,
    ]);
    expect(await api.identify({ ...pairAt(out, 'p'), headers })).toBe(401);
  });

  test('a user acts as those listed, through their kubeconfigs, and as nobody else', async () => {
    expect(await api.whoami(join(dir, 'users/sudo.as/root.kubeconfig'))).toMatchObject({
      username: 'root',
      groups: ['wheel', EVERYONE],
    });
    const asAccount = join(dir, 'users/sudo.as/system%3aserviceaccount%3aci%3abuilder.kubeconfig');
    expect((await api.whoami(asAccount)).username).toBe('system:serviceaccount:ci:builder');
    const as = (name, group) => ({
      ...user('sudo'),
      headers: { 'impersonate-user': name, 'impersonate-group': group },
    });
    expect(await status(as('root', 'wheel'), PODS)).toBe(200);
    expect(await status(user('sudo'), PODS)).toBe(403);
    expect(await api.identify(as('dodo', 'wheel'))).toBe(403);
    expect(await api.identify(as('root', 'system:masters'))).toBe(403);
  });

  test('ABAC and the webhook decide, in the stated order', async () => {
    expect(await status(user('abe'), PODS)).toBe(200);
    expect(await status(user('abe'), PODS, 'DELETE')).toBe(403);
    expect(await status({ token: 'known-to-the-webhook' }, '/api/v1/services')).toBe(200);
    expect(await status(user('banned'), PODS)).toBe(403);
  });

  test('with no credential, only the listed paths answer', async () => {
    const statuses = ['/readyz', '/version', '/version/', PODS].map((path) => status({}, path));
    expect(await Promise.all(statuses)).toEqual([200, 200, 401, 401]);
  });

  async function restartWith(authentication, authorization) {
    await reconfigure(dir, {
      ...settings,
      authentication: { ...settings.authentication, anonymousPaths: [], ...authentication },
      authorization: { ...settings.authorization, ...authorization },
    });
    install();
    await api.restart(['kube-apiserver']);
  }

  test('"anonymous: all" leaves it to authorization; RBAC first outranks a denial', async () => {
    const oidc = { ...settings.authentication.oidc, usernamePrefix: '' };
    await restartWith({ anonymous: 'all', oidc }, { order: undefined });
    expect([await status({}, '/version/'), await status({}, PODS)]).toEqual([200, 403]);
    expect(await status(user('banned'), PODS)).toBe(200);
  });

  test('with no prefix, a provider still cannot hand out system: names', async () => {
    const identify = async (claims) => api.identify({ token: await idToken(claims) });
    await expect.poll(identify, { timeout: 20_000 }).toMatchObject({ username: 'ida' });
    expect(await identify({ teams: ['system:masters'] })).toBe(401);
    expect(await identify({ sub: 'system:node:cp-1' })).toBe(401);
  });

  test('"anonymous: none" and "bootstrapTokens: false" close those ways', async () => {
    await restartWith({ anonymous: 'none', bootstrapTokens: false });
    expect(await status({}, '/readyz')).toBe(401);
    expect(await api.identify({ token: 'abcdef.0123456789abcdef' })).toBe(401);
  });
});
