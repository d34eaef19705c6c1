import * as fs from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { renderYaml } from '../../src/yaml/write.ts';
import { readCertificates } from '../../src/x509/certificate.ts';
import { createRequest } from '../../src/x509/request.ts';
import { startControlPlane } from '../harness/control-plane.ts';
import { pkiJson, pkiOk, read, tempDir } from '../harness/pki.ts';
import { waitFor } from '../harness/processes.ts';
import { describeWith, KUBERNETES } from '../harness/programs.ts';
import { kubeadmTree } from '../harness/trees.ts';
import { base64, issue, link } from '../inventory/fixtures.ts';

describeWith(KUBERNETES, 'what a real cluster serves and hands out', () => {
  let tree, cluster, token;
  const kubectl = (command, input) =>
    cluster.kubectlOk(cluster.admin, command.split(' '), { input });
  const account = {
    user: 'system:serviceaccount:kube-system:robot',
    groups: ['system:serviceaccounts', 'system:serviceaccounts:kube-system'],
  };

  beforeAll(async () => {
    tree = await kubeadmTree();
    cluster = await startControlPlane({ ...tree, components: ['kube-controller-manager'] });
    await kubectl('-n kube-system create serviceaccount robot');
    token = (await kubectl('-n kube-system create token robot')).trim();
  }, 120_000);

  test('the API server and etcd show the certificates on disk', async () => {
    const { items } = await pkiJson(['inspect', cluster.url, cluster.servers.etcd.url]);
    const onDisk = ['apiserver.crt', 'etcd/server.crt'].map(
      (name) => readCertificates(read(tree.pki, name))[0].sha256,
    );
    expect(items.filter(({ isCA }) => !isCA).map(({ sha256 }) => sha256)).toEqual(onDisk);
  });

  test('a static pod gives the files that its flags name', async () => {
    const { items } = await pkiJson(['inspect', join(tree.dir, 'manifests/etcd.yaml')]);
    expect(items[0]).toMatchObject({ kind: 'component', name: 'etcd', runBy: 'static-pod' });
    expect(items[0].files).toContainEqual({
      flag: 'cert-file',
      path: '/etc/kubernetes/pki/etcd/server.crt',
      state: 'found',
    });
    expect(items[1]).toMatchObject({
      path: join(tree.pki, 'etcd/server.crt'),
      usedBy: ['etcd --cert-file'],
    });
  });

  test('a bound token is verified when its key is at hand, and only then', async () => {
    const first = async (args, input = token) =>
      (await pkiJson(['inspect', '-', ...args], { input })).items[0];
    const verified = {
      kind: 'jwt',
      type: 'bound',
      ...account,
      verified: true,
      keyPath: join(tree.pki, 'sa.pub'),
    };
    expect(await first([tree.dir])).toMatchObject(verified);
    expect(await first(['--key', join(tree.pki, 'sa.pub')])).toMatchObject(verified);
    expect(await first(['--key', join(tree.pki, 'ca.crt')])).toMatchObject({
      ...account,
      verified: false,
    });
    const [header, payload, signature] = token.split('.');
    const forged = Buffer.from(
      `${Buffer.from(payload, 'base64url')}`.replaceAll('robot', 'admin'),
    ).toString('base64url');
    expect((await first([tree.dir], `${header}.${forged}.${signature}`)).verified).toBe(false);

    const dir = tempDir({ token, 'sa.pub': read(tree.pki, 'sa.pub') });
    expect(await pkiOk(['inspect', 'token'], { cwd: dir })).toContain(
      'ES256, verified with sa.pub',
    );
  });

  test("a pod's token mount gives its token and its CA, once each", async () => {
    const files = { token, 'ca.crt': read(tree.pki, 'ca.crt'), namespace: 'kube-system' };
    const cwd = tempDir();
    fs.cpSync(tempDir(files), join(cwd, '..2030_01_01'), { recursive: true });
    link(cwd, '..data', '..2030_01_01');
    for (const name of Object.keys(files)) link(cwd, name, `..data/${name}`);
    expect((await pkiJson(['inspect', '.'], { cwd })).items).toMatchObject([
      { path: 'ca.crt', authorities: ['cluster'] },
      { path: 'token', ...account },
    ]);
    expect(await pkiOk(['inspect', '.', '-v'], { cwd })).not.toContain(token.split('.')[2]);
  });

  test('Secrets and signing requests are read as kubectl prints them', async () => {
    const { certificate, key } = await issue('dodo', { groups: ['dev'] });
    const object = (apiVersion, kind, metadata, rest) => ({ apiVersion, kind, metadata, ...rest });
    const secret = (name, type, rest, annotations) =>
      object('v1', 'Secret', { name, namespace: 'kube-system', annotations }, { type, ...rest });
    const pair = {
      'tls.crt': read(tree.pki, 'apiserver.crt'),
      'tls.key': read(tree.pki, 'apiserver.key'),
    };
    const bootstrap = {
      'token-id': 'abcdef',
      'token-secret': 'secretsecret0000',
      'usage-bootstrap-authentication': 'true',
    };
    const spec = {
      request: base64(await createRequest(certificate.subject, [], key)),
      signerName: 'kubernetes.io/kube-apiserver-client',
      usages: ['client auth'],
    };
    await kubectl(
      'apply -f -',
      renderYaml(
        secret('bootstrap-token-abcdef', 'bootstrap.kubernetes.io/token', {
          stringData: bootstrap,
        }),
        secret(
          'legacy',
          'kubernetes.io/service-account-token',
          {},
          { 'kubernetes.io/service-account.name': 'robot' },
        ),
        secret('web', 'kubernetes.io/tls', { stringData: pair }),
        object('certificates.k8s.io/v1', 'CertificateSigningRequest', { name: 'dodo' }, { spec }),
      ),
    );
    await kubectl('certificate approve dodo');
    await waitFor('the certificate', () =>
      kubectl('get csr dodo -o jsonpath={.status.certificate}'),
    );
    await waitFor('the token', () =>
      kubectl('-n kube-system get secret legacy -o jsonpath={.data.token}'),
    );

    for (const format of ['yaml', 'json']) {
      const input = await kubectl(`-n kube-system get secrets,csr -o ${format}`);
      const args = ['inspect', '-', '--key', join(tree.pki, 'sa.pub')];
      expect((await pkiJson(args, { input })).items).toMatchObject([
        { kind: 'bootstrap-token', user: 'system:bootstrap:abcdef' },
        { kind: 'secret', name: 'kube-system/legacy' },
        { kind: 'certificate', isCA: true },
        { kind: 'jwt', type: 'legacy', ...account, boundTo: ['secret legacy'], verified: true },
        { kind: 'secret', facts: { type: 'kubernetes.io/tls' } },
        {
          kind: 'certificate',
          field: 'Secret kube-system/web: tls.crt',
          roles: ['apiserver'],
          key: { state: 'present' },
        },
        { kind: 'private-key' },
        {
          kind: 'signing-request',
          facts: { state: 'Approved, Issued', requester: 'kubernetes-super-admin' },
        },
        { kind: 'request', user: 'dodo' },
        { kind: 'certificate', user: 'dodo', groups: ['dev'] },
      ]);
      expect(await pkiOk([...args, '-v'], { input })).not.toMatch(/secretsecret|eyJ|LS0t/);
    }
  }, 60_000);
});
