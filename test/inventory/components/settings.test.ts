import { describe, expect, it } from 'vitest';
import { embeddedKubeconfig, issue } from '../fixtures.ts';
import { KUBELET, pod, readNode, unit } from './nodes.ts';

const OPEN = 'authentication: {anonymous: {enabled: true}}\nauthorization: {mode: AlwaysAllow}\n';
const JUDGES = ['open-access', 'refused-setting', 'unknown-settings'];
const PLAIN = 'http://0.0.0.0:2379';

describe('a kubelet', () => {
  const withFiles = (flags) =>
    unit('kubelet', `ExecStart=/bin/kubelet --config=/etc/k.yaml --config-dir /etc/k.d ${flags}`);
  const files = { 'etc/k.yaml': KUBELET, 'etc/k.d/50.conf': KUBELET + OPEN };

  it('is mended in the drop-in that opens it', async () => {
    const { found } = await readNode({ ...withFiles(''), ...files });
    expect(found(...JUDGES)).toMatchObject([
      {
        severity: 'error',
        path: '/etc/k.d/50.conf',
        fix: expect.stringContaining(
          'in /etc/k.d/50.conf, set authentication.anonymous.enabled to false and authorization.mode to Webhook, then restart kubelet',
        ),
      },
    ]);
  });

  it('is mended in the environment file whose flag overrides its files', async () => {
    const { found } = await readNode({
      ...withFiles('$EXTRA\nEnvironmentFile=-/etc/default/%p'),
      ...files,
      'etc/default/kubelet': 'EXTRA="--authorization_mode=Webhook \\\n --read-only-port=10255"\n',
    });
    expect(found(...JUDGES)).toMatchObject([
      {
        fix: expect.stringContaining(
          'in /etc/default/kubelet, set --read-only-port=0, then restart kubelet',
        ),
      },
    ]);
  });

  it.each([
    ['a drop-in folder', { ...withFiles(''), 'etc/k.d': '' }, /\/etc\/k\.d/],
    ['a command', unit('kubelet', 'ExecStart=/bin/sh -c "kubelet $(cat /etc/args)"'), /command/],
    ['variables', unit('kubelet', 'EnvironmentFile=/etc/e*', 'ExecStart=kubelet $A'), /\/etc\/e/],
    ['a script', unit('kubelet', 'ExecStart=/opt/start'), /how this unit starts it/],
  ])('is neither open nor closed with %s that cannot be read', async (_, service, message) => {
    const { found } = await readNode({ ...service, 'etc/k.yaml': KUBELET + OPEN });
    expect(found(...JUDGES)).toMatchObject([
      { rule: 'unknown-settings', message: expect.stringMatching(message) },
    ]);
  });
});

it.each([
  ['kubelet', 'ExecStart=kubelet --config=/etc/gone'],
  ['kubelet', 'ExecStart=kubelet --config-dir=/etc/gone'],
  ['kubelet', 'EnvironmentFile=/etc/gone\nExecStart=kubelet $A'],
  ['kube-scheduler', 'ExecStart=kube-scheduler --config=/etc/gone'],
  ['etcd', 'Environment=ETCD_CONFIG_FILE=/etc/gone\nExecStart=etcd'],
])('%s does not start without what it names: %s', async (name, lines) => {
  expect((await readNode(unit(name, lines))).found(...JUDGES)).toMatchObject([
    { rule: 'refused-setting', message: expect.stringMatching(/\/etc\/gone,? does not exist/) },
  ]);
});

describe('etcd', () => {
  it('is mended in its configuration file, beside which flags and variables are ignored', async () => {
    const { found, flags } = await readNode({
      ...unit(
        'etcd',
        'Environment=ETCD_CONFIG_FILE=/etc/e.yml ETCD_NAME=a',
        'ExecStart=etcd --name=b --trusted-ca-file=/ca',
      ),
      'etc/e.yml': 'listen-client-urls: https://0.0.0.0:2379\n',
    });
    expect(Object.keys(flags)).toEqual(['config-file', 'listen-client-urls']);
    expect(found(...JUDGES)).toMatchObject([
      {
        path: '/etc/e.yml',
        fix: expect.stringContaining('client-transport-security.client-cert-auth to true'),
      },
    ]);
  });

  it.each([
    ['ETCD_LISTEN_CLIENT_URLS', 'etcd'],
    [
      'URLS',
      String.raw`/bin/bash -c "GOMAXPROCS=$(nproc) /bin/etcd --listen-client-urls=\"$\{URLS}\""`.replace(
        '\\{',
        '{',
      ),
    ],
  ])('is mended in the variable %s', async (variable, command) => {
    const { found } = await readNode({
      ...unit('etcd', 'EnvironmentFile=/etc/e', `ExecStart=${command}`),
      'etc/e': `# ${variable}=other\n${variable}="${PLAIN}"\n`,
    });
    expect(found(...JUDGES)).toMatchObject([
      {
        fix: expect.stringContaining(
          `in /etc/e, set ${variable}=https://0.0.0.0:2379, then restart etcd`,
        ),
      },
    ]);
  });

  it.each([
    [{ command: ['etcd'], env: [{ name: 'ETCD_LISTEN_CLIENT_URLS', value: PLAIN }] }],
    [{ args: ['--listen-client-urls', '$(U)'], env: [{ name: 'U', value: PLAIN }] }],
    [{ command: ['sh', '-ec', `export ETCD_LISTEN_CLIENT_URLS=${PLAIN}; exec etcd >>/log 2>&1`] }],
    [{ command: ['sh', '-c', 'exec etcd "$@"', '--'], args: [`-listen-client-urls=${PLAIN}`] }],
    [{ command: ['env', `ETCD_LISTEN_CLIENT_URLS=${PLAIN}`, 'nice', '-n', '5', '/bin/etcd'] }],
    [
      {
        command: [
          'bash',
          '-c',
          `mkdir /var/lib/etcd -p && etcd --listen-client-urls \${U:-${PLAIN}} | tee x`,
        ],
      },
    ],
    [{ command: ['etcd', '--listen-client-urls=https://a', `--listen-client-urls=${PLAIN}`] }],
  ])('gets its address from the container %j', async (container) => {
    const { flags, found } = await readNode(pod('etcd', container));
    expect(flags).toEqual({ 'listen-client-urls': [PLAIN] });
    expect(found(...JUDGES)).toMatchObject([{ rule: 'open-access', severity: 'error' }]);
  });

  it('is followed through a script and the file that it reads', async () => {
    const { found } = await readNode({
      ...unit('etcd', 'ExecStart=/opt/start'),
      'opt/start':
        '#!/bin/sh\n. /etc/e # flags\nETCD_NAME=a\nexec /bin/etcd \\\n  --name=b $ARGS\n',
      'etc/e': `ARGS='--listen-client-urls=${PLAIN}'\n`,
    });
    expect(found(...JUDGES)).toMatchObject([{ rule: 'open-access', path: '/etc/e' }]);
  });

  it.each([
    [{ command: ['sh', '-c', `[ -f /x ] && U=${PLAIN}; etcd --listen-client-urls=$U`] }],
    [{ args: ['--listen-client-urls=http://$(IP):2379'], env: [{ name: 'IP', valueFrom: {} }] }],
    [{ args: ['--listen-client-urls=https://0.0.0.0:2379'], envFrom: [{}] }],
  ])('is not judged where the node decides: %j', async (container) => {
    const { found } = await readNode(pod('etcd', container));
    expect(found(...JUDGES)).toMatchObject([{ rule: 'unknown-settings' }]);
  });

  it('is not found in a script that starts itself', async () => {
    const files = { ...unit('etcd', 'ExecStart=/opt/a'), 'opt/a': '#!/bin/sh\n/opt/a\n/opt/a\n' };
    expect((await readNode(files)).component).toBeUndefined();
  });
});

describe('an API server', () => {
  const server = (flags, version = 'v1.34.3') =>
    pod('kube-apiserver', {
      image: `registry.example:5000/kube-apiserver:${version}`,
      command: ['kube-apiserver', ...flags],
    });

  it.each([
    ['v1.19.16', []],
    ['v1.24.0-eks.1@sha256:00', ['missing-flag']],
    ['v1.32.2', ['removed-plugin', 'missing-flag']],
    ['v1.33.0', ['removed-flag', 'removed-plugin', 'missing-flag']],
  ])('is judged as %s', async (version, rules) => {
    const flags = ['--cloud-provider=external', '--enable-admission-plugins=PodSecurityPolicy'];
    const { found } = await readNode(server(flags, version));
    const findings = found('removed-flag', 'removed-plugin', 'missing-flag');
    expect(findings.map(({ rule }) => rule)).toEqual(rules);
  });

  it('of unknown version is not called broken for a flag that went lately', async () => {
    const service = unit('kube-apiserver', 'ExecStart=kube-apiserver --cloud-provider=external');
    expect((await readNode(service)).found('removed-flag')).toMatchObject([
      { severity: 'warning' },
    ]);
  });

  it('needs no keys with an external signer, and may have none', async () => {
    const flags = ['--service-account-issuer=a', '--service-account-signing-endpoint=/s'];
    const rules = ['missing-flag', 'refused-setting'];
    expect((await readNode(server(flags))).found(...rules)).toEqual([]);
    const both = await readNode(server([...flags, '--service-account-key-file=/k']));
    expect(both.found(...rules)).toMatchObject([{ rule: 'refused-setting' }]);
  });

  it.each([
    ['', 'api.example.com', 'outside', []],
    [':*.example.com', 'api.example.com', 'outside', []],
    [':other.example.com', 'api.example.com', 'cluster', ['/etc/kubernetes/api.crt']],
    [':*.example.com', 'b.example.com', 'outside', ['/etc/kubernetes/sni.crt']],
    ['', 'api.example.com', 'cluster', [expect.any(String)]],
  ])(
    'with the SNI names "%s" serves %s to one who trusts the %s CA',
    async (names, host, trusted, faulty) => {
      const cas = { cluster: await issue('kubernetes'), outside: await issue('outside') };
      const main = await issue('api', { issuer: cas.cluster, sans: ['kubernetes.default.svc'] });
      const sni = await issue('sni', { issuer: cas.outside, sans: ['api.example.com'] });
      const admin = await issue('admin', { issuer: cas.cluster });
      const at = (name) => `/etc/kubernetes/${name}`;
      const { found } = await readNode({
        ...server([
          `--client-ca-file=${at('ca.crt')}`,
          `--tls-cert-file=${at('api.crt')}`,
          `--tls-private-key-file=${at('api.key')}`,
          `--tls-sni-cert-key=${at('sni.crt')},${at('other-name.key')}${names}`,
        ]),
        [at('ca.crt')]: cas.cluster.pem,
        [at('api.crt')]: main.pem,
        [at('api.key')]: main.keyPem,
        [at('sni.crt')]: sni.pem,
        [at('other-name.key')]: sni.keyPem,
        [at('admin.conf')]: embeddedKubeconfig(cas[trusted], admin).replace('127.0.0.1', host),
      });
      const findings = found(
        'missing-san',
        'wrong-trust',
        'wrong-issuer',
        'missing-key',
        'missing-file',
      );
      expect(findings.map(({ path }) => path)).toEqual(faulty);
    },
  );
});
