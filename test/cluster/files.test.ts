import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { apply } from '../../src/operations/apply.ts';
import { flags } from '../../src/operations/flags.ts';
import { credentialOf } from '../harness/client.ts';
import { changedFiles, pkiOk, read, snapshot } from '../harness/pki.ts';
import { BASE, clusterWith, configure, objectsIn, reconfigure } from './folder.ts';
import { stepsIn } from '../rollout/support.ts';

const url = 'https://hooks.example.com/review';
const EVERYTHING = {
  nodes: [...BASE.nodes, { name: 'worker-1' }],
  users: [{ name: 'dodo', impersonate: { user: 'root' } }],
  servers: {
    name: 'policy',
    namespace: 'tools',
    validatingWebhooks: { name: 'a.example.com', rules: { resources: ['pods'] } },
  },
  authentication: {
    oidc: { issuer: 'https://id.example.com', audiences: 'a', certificateAuthority: 'cluster' },
    webhook: { url },
    proxies: 'gateway',
  },
  authorization: { webhook: { url }, abac: { user: 'a', resource: 'pods' } },
  admission: { imagePolicyWebhook: { url } },
  encryption: true,
};
const apiFlags = (dir, installDir) => flags({ dir, component: 'kube-apiserver', installDir });

function expectCopiesToAgree(dir) {
  const [{ data }] = objectsIn(dir, 'resources/server-policy.tools.secret.yaml');
  const [{ webhooks }] = objectsIn(dir, 'resources/webhooks-policy.tools.yaml');
  expect([data['tls.crt'], data['tls.key'], webhooks[0].clientConfig.caBundle].map(atob)).toEqual(
    ['servers/policy.tools.crt', 'servers/policy.tools.key', 'ca/ca.crt'].map((path) =>
      read(dir, path),
    ),
  );
  expect(credentialOf(join(dir, 'users/dodo.as/root.kubeconfig'))).toEqual(
    credentialOf(join(dir, 'users/dodo.conf')),
  );
}

describe('with every section', () => {
  test('secrets are private, workers get nothing more, and a second apply changes no byte', async () => {
    const [dir, plain] = [
      await clusterWith(EVERYTHING),
      await clusterWith({ nodes: EVERYTHING.nodes }),
    ];
    const before = snapshot(dir);
    const secrets = Object.keys(before).filter((path) =>
      /\.(key|secret\.yaml|kubeconfig)$|encryption/.test(path),
    );
    expect(secrets).toEqual(
      expect.arrayContaining(['ca/encryption.yaml', 'resources/server-policy.tools.secret.yaml']),
    );
    expect(secrets.filter((path) => !before[path].startsWith('600'))).toEqual([]);
    const onWorker = (folder) => Object.keys(snapshot(join(folder, 'nodes/worker-1')));
    expect(onWorker(dir)).toEqual(onWorker(plain));
    expectCopiesToAgree(dir);
    await apply({ dir });
    expect(snapshot(dir)).toEqual(before);
  });

  test.each([
    [['renew --all --expiry 2y']],
    [['renew --all --rekey --include-ca --ca-expiry 20y']],
    [['rotate ca start', 'rotate ca switch', 'rotate ca finish']],
  ])('after %j the copies agree, and apply changes nothing', async (commands) => {
    const dir = await clusterWith(EVERYTHING);
    const before = snapshot(dir);
    for (const command of commands) {
      await pkiOk([...command.split(' '), '--dir', dir]);
      expectCopiesToAgree(dir);
      expect((await apply({ dir })).files).toEqual([]);
    }
    expect(changedFiles(before, snapshot(dir))).toEqual(
      expect.arrayContaining([
        'servers/policy.tools.crt',
        'proxies/gateway.crt',
        'nodes/cp-1/pki/apiserver-webhook-client.crt',
      ]),
    );
  });

  test("a change to any webhook's address asks for a restart", async () => {
    const dir = await clusterWith(EVERYTHING);
    const moved = { ...EVERYTHING };
    for (const [section, key] of [
      ['authentication', 'webhook'],
      ['authorization', 'webhook'],
      ['admission', 'imagePolicyWebhook'],
    ]) {
      moved[section] = { ...moved[section], [key]: { url: `${url}/2` } };
      expect(stepsIn(await reconfigure(dir, moved), 'restart', 'reload')).toMatchObject([
        { component: 'kube-apiserver', action: 'restart' },
      ]);
    }
  });

  test('dropping the sections removes their files', async () => {
    const dir = await clusterWith(EVERYTHING);
    const { nodes, encryption } = EVERYTHING;
    await reconfigure(dir, { nodes, encryption });
    const paths = (folder) => Object.keys(snapshot(folder, { state: false }));
    expect(paths(dir)).toEqual(paths(await clusterWith({ nodes, encryption })));
  });
});

test('flags refuse an --install-dir in which ImagePolicyWebhook would not find its file', async () => {
  const dir = await clusterWith({
    admission: { imagePolicyWebhook: { url, installDir: '/opt/k8s' } },
  });
  expect(apiFlags(dir, '/opt/k8s/')).toContain(
    '--admission-control-config-file=/opt/k8s/admission.yaml',
  );
  expect(() => apiFlags(dir, '/etc/kubernetes')).toThrow('the bundle works only in /opt/k8s');
});

test('a missing CA file of a webhook stops apply, with nothing written', async () => {
  const dir = await clusterWith();
  configure(dir, { authentication: { webhook: { url, certificateAuthority: 'hook.pem' } } });
  const before = snapshot(dir);
  await expect(apply({ dir })).rejects.toThrow(/certificateAuthority: .*hook\.pem: no such file/);
  expect(snapshot(dir)).toEqual(before);
});

describe('the encryption key', () => {
  const [KEY, COPY] = ['ca/encryption.yaml', 'nodes/cp-1/encryption.yaml'];
  const FLAG = '--encryption-provider-config=/etc/kubernetes/encryption.yaml';

  test('is random, and reaches a new control plane', async () => {
    const dir = await clusterWith({
      encryption: { provider: 'aescbc', resources: ['secrets', 'configmaps'] },
    });
    const [{ resources }] = objectsIn(dir, KEY);
    const { secret } = resources[0].providers[0].aescbc.keys[0];
    expect([resources[0].resources, atob(secret).length]).toEqual([['secrets', 'configmaps'], 32]);
    expect(read(await clusterWith({ encryption: true }), KEY)).not.toContain(secret);
    await reconfigure(dir, { nodes: [{ ...BASE.nodes[0], name: 'cp-2' }] });
    expect(read(dir, 'nodes/cp-2/encryption.yaml')).toContain(secret);
  });

  test.each([
    [{ encryption: { provider: 'aesgcm' } }, 'apply never rewrites it'],
    [{ encryption: { resources: 'configmaps' } }, 'apply never rewrites it'],
    [{ encryption: false }, 'encryption stays on'],
    [{}, 'encryption stays on'],
  ])('stays as it is under %j, and apply says so', async (settings, note) => {
    const dir = await clusterWith({ encryption: true });
    expect((await apply({ dir })).notes).toEqual([]);
    expect(await reconfigure(dir, settings)).toMatchObject({
      files: [],
      notes: [expect.stringContaining(note)],
    });
    expect(apiFlags(dir)).toContain(FLAG);
  });

  test.each([
    [{ encryption: true }, [KEY]],
    [{ encryption: true }, [KEY, COPY]],
    [{ encryption: true }, [KEY, '.pki/applied.json']],
    [{}, [KEY]],
  ])('is not made anew under %j once %j are gone', async (settings, lost) => {
    const dir = await clusterWith({ encryption: true });
    for (const path of lost) rmSync(join(dir, path));
    configure(dir, settings);
    const before = snapshot(dir);
    await expect(apply({ dir })).rejects.toMatchObject({
      code: 'KEY_MISSING',
      message: expect.stringContaining(KEY),
    });
    expect(snapshot(dir)).toEqual(before);
    expect(apiFlags(dir)).toContain(FLAG);
  });

  test('if damaged, does not replace the copies', async () => {
    const dir = await clusterWith({ encryption: true });
    const good = read(dir, COPY);
    for (const damaged of ['', good.slice(0, good.indexOf('secret: ') + 20)]) {
      writeFileSync(join(dir, KEY), damaged);
      await expect(apply({ dir })).rejects.toMatchObject({
        code: 'INVALID_CONFIG',
        message: expect.stringContaining(KEY),
      });
    }
    expect(read(dir, COPY)).toBe(good);
  });

  test('goes only when it is deleted and encryption is false', async () => {
    const dir = await clusterWith({ encryption: true });
    rmSync(join(dir, KEY));
    expect((await reconfigure(dir, { encryption: false })).files).toMatchObject([
      { path: COPY, action: 'deleted' },
    ]);
    expect(apiFlags(dir)).not.toContain(FLAG);
  });
});

test('an encryption file of the old kind is taken as it is', async () => {
  const old = `kind: EncryptionConfig
apiVersion: v1
resources: [{ resources: [secrets], providers: [{ identity: {} }] }]
`;
  const dir = await clusterWith({ encryption: true });
  writeFileSync(join(dir, 'ca/encryption.yaml'), old);
  rmSync(join(dir, 'nodes/cp-1/encryption.yaml'));
  await reconfigure(dir, { encryption: true });
  expect(read(dir, 'nodes/cp-1/encryption.yaml')).toBe(old);
});
