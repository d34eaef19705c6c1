import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { whoami } from '../../src/operations/whoami.ts';
import { journalPath, PHASES } from '../../src/store/layout.ts';
import { renderYaml } from '../../src/yaml/write.ts';
import { readCertificates } from '../../src/x509/certificate.ts';
import { credentialOf } from '../harness/client.ts';
import { pki, pkiOk, read, tempDir } from '../harness/pki.ts';
import { fileWith, kubeconfigWith, nodeWith } from './files.ts';

const unsignedJwt = (claims) =>
  [{ alg: 'RS256' }, claims, 'signature']
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');

describe('whoami', () => {
  const cwd = tempDir();
  const dir = join(cwd, 'cluster');
  let admin;
  beforeAll(async () => {
    await pkiOk(['init'], { cwd });
    admin = credentialOf(join(dir, 'users/admin.conf'));
  });

  it('prints the identity', async () => {
    expect(await pki(['whoami', 'cluster/users/admin.conf'], { cwd })).toEqual({
      code: 0,
      stdout: `User     kubernetes-admin
Groups   kubeadm:cluster-admins
         system:authenticated
By       certificate
Cluster  cluster
Extra
  authentication.kubernetes.io/credential-id:
    X509SHA256=${readCertificates(admin.cert)[0].sha256}
`,
      stderr: '',
    });
  });

  it.each([
    ['PEM with CRLF and a BOM', ({ cert }) => `\uFEFF${cert.replaceAll('\n', '\r\n')}`],
    ['a key and then the certificate', ({ cert, key }) => key + cert],
    ['PEM in base64', ({ cert }) => btoa(cert)],
    ['DER', ({ cert }) => readCertificates(cert)[0].der],
    [
      "a plugin's output",
      ({ cert }) =>
        JSON.stringify({ kind: 'ExecCredential', status: { clientCertificateData: cert } }),
    ],
  ])('reads %s', async (_, render) => {
    expect(await whoami({ credential: fileWith(render(admin)), dir })).toMatchObject({
      username: 'kubernetes-admin',
      assumptions: [],
    });
  });

  it('says what it assumes when no cluster is at hand, and still sees the dates', async () => {
    const credential = fileWith(admin.cert);
    expect(await pki(['whoami', credential])).toEqual({
      code: 0,
      stdout: expect.stringMatching(/Assumes +the API server trusts its issuer/),
      stderr: expect.stringContaining('--dir'),
    });
    expect((await whoami({ credential, now: new Date(0) })).reason).toMatch(/is not valid before/);
    expect((await whoami({ credential, now: new Date(9e12) })).reason).toMatch(/expired on/);
  });

  it("never runs a kubeconfig's plugin", async () => {
    const mark = join(tempDir(), 'ran');
    const { code, stdout } = await pki([
      'whoami',
      kubeconfigWith({}, { exec: { command: 'touch', args: [mark] } }),
    ]);
    expect({ code, stdout }).toEqual({
      code: 2,
      stdout: expect.stringMatching(/^unknown: .*plugin touch/),
    });
    expect(existsSync(mark)).toBe(false);
  });

  const iss = 'https://id.example';
  const node = (...flags) =>
    nodeWith(flags, {
      'authentication.yaml': renderYaml({ jwt: [{ issuer: { url: iss } }] }),
      'hook.conf': '',
    });
  const OIDC = '--authentication-config=/etc/kubernetes/authentication.yaml';
  const WEBHOOK = '--authentication-token-webhook-config-file=/etc/kubernetes/hook.conf';
  it.each([
    [OIDC, unsignedJwt({ iss }), 'unknown', /OIDC issuer/],
    [OIDC, unsignedJwt({ iss, exp: 1 }), 'unauthorized', /expired/],
    [
      OIDC,
      unsignedJwt({ iss: 'https://other.example' }),
      'unauthorized',
      /is not an OIDC issuer here/,
    ],
    [OIDC, 'eyJ.a.b', 'unauthorized', /header is not a JSON object/],
    [OIDC, 'abcdef.0123456789abcdef', 'unauthorized', /no --enable-bootstrap-token-auth/],
    [WEBHOOK, 'opaque', 'unknown', /webhook decides/],
  ])('judges what it can of a token under %s (%#)', async (flag, token, status, reason) => {
    const result = await whoami({ credential: fileWith(`Bearer ${token}\n`), dir: node(flag) });
    expect(result).toMatchObject({ status, reason: expect.stringMatching(reason) });
    expect(JSON.stringify(result)).not.toContain(token);
  });

  it.each([
    [['--authorization-mode=RBAC'], 'accepted'],
    [['--authorization-mode=RBAC', '--anonymous-auth=false'], 'unauthorized'],
    [[], 'unauthorized'],
  ])('judges no credential under %j', async (flags, status) => {
    expect((await whoami({ anonymous: true, dir: node(...flags) })).status).toBe(status);
  });

  it('lets an anonymous request through only on the paths that are open to it', async () => {
    const ask = (path) => pki(['can-i', 'get', path, '--anonymous'], { cwd });
    expect((await ask('/version')).stderr).toMatch(/^401 Unauthorized/);
    expect((await ask('/healthz')).stdout).toBe('yes\n');
  });

  it('judges a kubeconfig whose holder keeps the key', async () => {
    expect(await whoami({ credential: kubeconfigWith({ ...admin, key: '' }), dir })).toMatchObject({
      username: 'kubernetes-admin',
      assumptions: [expect.stringContaining('its holder adds the key')],
    });
  });

  it.each([
    ['whoami cluster/users/super-admin.conf'],
    ['can-i get pods --kubeconfig cluster/users/super-admin.conf'],
    ['can-i --list --as dodo'],
    ['who-can get pods'],
  ])('%s says that a change is unfinished', async (line) => {
    const journal = journalPath(join(dir, '.pki'), PHASES[0]);
    writeFileSync(journal, '');
    const { code, stderr } = await pki(line.split(' '), { cwd }).finally(() => rmSync(journal));
    expect([code, stderr]).toEqual([0, expect.stringContaining('is unfinished')]);
  });

  it('does not repeat a token that is given in place of its file', async () => {
    const { code, stderr } = await pki(['whoami', 'abcdef.0123456789abcdef']);
    expect({ code, stderr }).toEqual({
      code: 2,
      stderr: expect.stringContaining('give a token in a file'),
    });
    expect(stderr).not.toContain('0123456789abcdef');
  });

  it.each([
    [
      () => kubeconfigWith({ ...admin, key: read(dir, 'ca/ca.key') }),
      /:1: users\[0\].user: the key is not the certificate's/,
    ],
    [() => fileWith('0123456789abcdef,dodo,1\n'), /not a kubeconfig, a certificate or one token/],
    [
      () => fileWith(read(kubeconfigWith(admin)).replace('"user":"u"', '"user":"gone"')),
      /there is no user "gone"/,
    ],
    [() => kubeconfigWith(admin, { 'as-groups': ['dev'] }), /without as, which kubectl refuses/],
    [() => join(dir, 'ca/ca.key'), /ca.key: holds no certificate/],
    [() => join(dir, 'cluster.yaml'), /not a kubeconfig, a certificate or one token/],
    [() => fileWith(''), /not a kubeconfig, a certificate or one token/],
  ])('refuses what is no usable credential (%#)', async (credential, message) => {
    await expect(whoami({ credential: credential() })).rejects.toThrow(message);
  });
});
