import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ADMISSION_PLUGINS, REMOVED_PLUGINS } from '../../src/kubernetes/admission-plugins.ts';
import { credentialOf } from '../harness/client.ts';
import { startCluster } from '../harness/control-plane.ts';
import { execOk, read, tempDir } from '../harness/pki.ts';
import { freePort, waitFor } from '../harness/processes.ts';
import { describeWith, KUBERNETES, program } from '../harness/programs.ts';
import { clusterWith, reconfigure } from './folder.ts';
import { callerOf, pairAt, serveJson } from './json-server.ts';
import { commandsIn } from '../rollout/support.ts';

const SOON = { timeout: 30_000 };

describeWith(KUBERNETES, 'admission and storage in a real API server', () => {
  let dir, api, settings;
  const installDir = tempDir();
  const install = () => cpSync(join(dir, 'nodes/cp-1'), installDir, { recursive: true });
  const ports = {};
  const call = (path, body) =>
    api.request({
      ...credentialOf(api.admin),
      method: body && 'POST',
      path: `/api/v1/${path}`,
      body,
    });
  const createPod = (namespace, container = {}, spec = {}) =>
    call(`namespaces/${namespace}/pods`, {
      metadata: { generateName: 'pod-' },
      spec: { containers: [{ name: 'main', image: 'good', ...container }], ...spec },
    });
  const createConfigMap = (data) =>
    call('namespaces/tools/configmaps', {
      metadata: { generateName: 'map-', labels: { checked: 'yes' } },
      data,
    });
  const createSecret = (name) =>
    call('namespaces/default/secrets', { metadata: { name }, stringData: { word: 'swordfish' } });
  const readSecret = async (name) =>
    atob((await call(`namespaces/default/secrets/${name}`)).body.data.word);
  const applyResources = () => api.kubectlOk(api.admin, ['apply', '-f', join(dir, 'resources')]);

  async function stored(name) {
    const pki = join(installDir, 'pki/etcd');
    const tls = {
      ca: `${pki}/ca.crt`,
      cert: `${pki}/healthcheck-client.crt`,
      key: `${pki}/healthcheck-client.key`,
    };
    return (await api.servers.etcd.etcdctl(tls, ['get', `/registry/secrets/default/${name}`]))
      .stdout;
  }

  function answer(path, body, request) {
    if (path === '/images') {
      return {
        ...body,
        status: { allowed: body.spec.containers.every(({ image }) => image !== 'bad') },
      };
    }
    if (!body) return path.startsWith('/apis/birds.example.com/v1') && aggregated(request);
    const { uid, object } = body.request;
    const patch = btoa(JSON.stringify([{ op: 'add', path: '/data/seen', value: 'yes' }]));
    const response =
      path === '/mutate'
        ? { uid, allowed: true, patchType: 'JSONPatch', patch }
        : { uid, allowed: !object.data.forbidden, status: { message: 'the policy says no' } };
    return { ...body, response };
  }

  const aggregated = (request) => ({
    kind: 'APIResourceList',
    groupVersion: 'birds.example.com/v1',
    resources: [],
    asked: `${request.headers['x-remote-user']} through ${callerOf(request)}`,
  });

  /** Runs a server with the pair from its Secret, behind a Service that leads to loopback. */
  async function deploy(name, ca) {
    const { data } = (await call(`namespaces/tools/secrets/${name}-tls`)).body;
    await serveJson(
      ports[name],
      { cert: atob(data['tls.crt']), key: atob(data['tls.key']), ca },
      answer,
    );
    const spec = { type: 'ExternalName', externalName: 'localhost' };
    expect((await call('namespaces/tools/services', { metadata: { name }, spec })).status).toBe(
      201,
    );
  }

  beforeAll(async () => {
    for (const name of ['policy', 'birds', 'outside']) ports[name] = await freePort();
    const url = `https://127.0.0.1:${ports.outside}`;
    const hook = (name) => ({
      name: `${name}.policy.example.com`,
      path: `/${name}`,
      rules: {
        apiGroups: [''],
        apiVersions: ['v1'],
        operations: ['CREATE'],
        resources: ['configmaps'],
      },
      objectSelector: { matchLabels: { checked: 'yes' } },
    });
    const limits = { type: 'Container', default: { cpu: '200m' }, max: { cpu: 1 } };
    settings = {
      namespaces: [
        {
          name: 'apps',
          podSecurity: { enforce: 'baseline', warn: 'restricted', version: 'v1.34' },
          serviceAccounts: [
            { name: 'default', imagePullSecrets: 'registry' },
            { name: 'quiet', automountServiceAccountToken: false },
          ],
          limitRange: { limits: [limits] },
        },
        { name: 'small', serviceAccounts: 'default', resourceQuota: { hard: { pods: 1 } } },
        'tools',
      ],
      admission: {
        enable: ['AlwaysPullImages'],
        disable: ['DefaultTolerationSeconds'],
        eventRateLimit: { limits: [{ type: 'Namespace', qps: 1, burst: 2 }] },
        imagePolicyWebhook: { url: `${url}/images`, installDir },
        configuration: {
          PodNodeSelector: {
            podNodeSelectorPluginConfig: { clusterDefaultNodeSelector: 'tier=b' },
          },
        },
      },
      servers: [
        {
          name: 'policy',
          namespace: 'tools',
          port: ports.policy,
          validatingWebhooks: hook('validate'),
        },
        {
          name: 'birds',
          namespace: 'tools',
          port: ports.birds,
          apiServices: { group: 'birds.example.com', version: 'v1' },
        },
        { name: 'outside', url, mutatingWebhooks: hook('mutate') },
      ],
    };
    dir = await clusterWith(settings);
    install();
    await serveJson(ports.outside, pairAt(dir, 'servers/outside'), answer);
    api = await startCluster({
      clusterDir: dir,
      installDir,
      components: ['kube-controller-manager'],
    });
    await applyResources();
    await deploy('policy');
    await deploy('birds', read(dir, 'ca/front-proxy-ca.crt'));
  });

  test('the lists of plugins agree with the API server', async () => {
    const help = await execOk(program('kube-apiserver'), ['--help']);
    const known = /list of admission plugins: ([^.]+)\./.exec(help)[1].split(', ');
    expect(ADMISSION_PLUGINS.toSorted()).toEqual(known.toSorted());
    expect(known.filter((name) => name in REMOVED_PLUGINS)).toEqual([]);
  });

  test('a pod gets its service account, token mount, pull secret and default limits', async () => {
    const { spec } = (await createPod('apps')).body;
    expect(spec).toMatchObject({
      serviceAccountName: 'default',
      imagePullSecrets: [{ name: 'registry' }],
      containers: [
        {
          resources: { limits: { cpu: '200m' } },
          volumeMounts: [{ mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' }],
        },
      ],
    });
    const quiet = (await createPod('apps', {}, { serviceAccountName: 'quiet' })).body.spec;
    expect([quiet.serviceAccountName, quiet.volumes]).toEqual(['quiet', undefined]);
  });

  test('plugins are turned on and off by name, with their configuration', async () => {
    const { spec } = (await createPod('apps', { image: 'good:1' })).body;
    expect(spec.containers[0].imagePullPolicy).toBe('Always');
    expect(spec.nodeSelector).toEqual({ tier: 'b' });
    expect(spec.tolerations).toBeUndefined();
  });

  test.each([
    [
      'the LimitRange',
      { resources: { limits: { cpu: 2 } } },
      'maximum cpu usage per Container is 1',
    ],
    [
      'the Pod Security level',
      { securityContext: { capabilities: { add: ['SYS_ADMIN'] } } },
      'PodSecurity "baseline:v1.34"',
    ],
    ['the image policy', { image: 'bad' }, 'rejected by webhook backend'],
  ])('a pod against %s is refused', async (_, container, message) => {
    expect((await createPod('apps', container)).body).toMatchObject({
      code: 403,
      message: expect.stringContaining(message),
    });
  });

  test('a pod over the quota is refused', async () => {
    await waitFor(
      'the quota',
      async () => (await call('namespaces/small/resourcequotas/pki')).body.status.used,
    );
    expect((await createPod('small')).status).toBe(201);
    await expect
      .poll(async () => (await createPod('small')).body.message, SOON)
      .toContain('exceeded quota');
  });

  test('a flood of events is cut off', async () => {
    const event = { metadata: { generateName: 'event-' }, involvedObject: { namespace: 'tools' } };
    const flood = Array.from({ length: 12 }, () => call('namespaces/tools/events', event));
    expect(new Set((await Promise.all(flood)).map(({ status }) => status))).toEqual(
      new Set([201, 429]),
    );
  });

  test('the API server calls webhooks over our certificates, by Service and by URL', async () => {
    await expect
      .poll(async () => (await createConfigMap({ forbidden: 'yes' })).body.message, SOON)
      .toContain('the policy says no');
    expect((await createConfigMap({ a: 'b' })).body.data).toEqual({ a: 'b', seen: 'yes' });
  });

  test('an aggregated server is reached over our certificate, and knows its caller', async () => {
    const ask = async () =>
      (await api.request({ ...credentialOf(api.admin), path: '/apis/birds.example.com/v1' })).body
        .asked;
    await expect.poll(ask, SOON).toBe('kubernetes-super-admin through front-proxy-client');
  });

  test('what is dropped from cluster.yaml comes with the commands that delete it', async () => {
    settings = { ...settings, servers: [], namespaces: settings.namespaces.slice(0, 1) };
    const deletions = commandsIn(await reconfigure(dir, settings), 'delete-object');
    const deleted = [];
    for (const command of deletions) {
      deleted.push(
        (await api.kubectlOk(api.admin, [...command.split(' ').slice(1), '-o', 'name'])).trim(),
      );
    }
    expect(deleted.sort()).toEqual([
      'apiservice.apiregistration.k8s.io/v1.birds.example.com',
      'mutatingwebhookconfiguration.admissionregistration.k8s.io/outside',
      'resourcequota/pki',
      'secret/birds-tls',
      'secret/policy-tls',
      'serviceaccount/default',
      'validatingwebhookconfiguration.admissionregistration.k8s.io/policy.tools',
    ]);
  });

  async function restartWith(more) {
    await reconfigure(dir, { ...settings, ...more });
    install();
    await api.restart(['kube-apiserver']);
  }

  test('with encryption, a Secret is unreadable in etcd, and earlier ones still read', async () => {
    await createSecret('earlier');
    expect(await stored('earlier')).toContain('swordfish');
    await restartWith({ encryption: true });
    await createSecret('later');
    expect(await stored('later')).toContain('k8s:enc:secretbox:v1:key-1:');
    expect(await stored('later')).not.toContain('swordfish');
    expect([await readSecret('earlier'), await readSecret('later')]).toEqual([
      'swordfish',
      'swordfish',
    ]);
  });

  test('without the section, stored Secrets stay readable', async () => {
    await restartWith({});
    expect(await readSecret('later')).toBe('swordfish');
  });
});
