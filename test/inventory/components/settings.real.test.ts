import { join } from 'node:path';
import { expect, it } from 'vitest';
import { kubeletSetting } from '../../../src/inventory/components/settings.ts';
import { SWITCHES } from '../../../src/kubernetes/parse-flags.ts';
import { exec } from '../../harness/pki.ts';
import { describeWith, program } from '../../harness/programs.ts';
import { KUBELET, readNode, unit } from './nodes.ts';

const utf16 = (text) => Buffer.from(`\uFEFF${text}`, 'utf16le');
const port = (number) => `${KUBELET}readOnlyPort: ${number}\n`;
const anonymous = (value) => `${KUBELET}authentication: {anonymous: {enabled: ${value}}}\n`;
const isRefused = ({ found }) => found('refused-setting', 'damaged-file').length > 0;

describeWith(
  ['kubelet', 'etcd', 'kube-apiserver'],
  'settings, as the real programs read them',
  () => {
    it.each([
      ['--anonymous_auth=F --rotate-certificates --read-only-port 1 --read-only-port=2', {}],
      ['--anonymous-auth=0 --anonymous-auth=True', {}],
      ['--anonymous-auth false', {}],
      ['--anonymous-auth=no', {}],
      ['-anonymous-auth=false', {}],
      ['--config=k', { k: `${anonymous('yes')}readOnlyPort: 1\nreadOnlyPort: 2\n` }],
      ['--config=k', {}],
      ['--config=k', { k: '' }],
      ['--config=k', { k: 'kind: KubeletConfiguration\n' }],
      ['--config-dir=d', {}],
      ['--config=k', { k: utf16(port(7)) }],
      ['--config=k', { k: anonymous('"true"') }],
      ['--config-dir=d', { 'd/a.conf': utf16(port(7)), 'd/b.yaml': port(8) }],
      ['--config-dir=d', { 'd/a/z.conf': port(1), 'd/a.conf': `${port(2)}authorization: null\n` }],
      ['--config-dir=d', { 'd/a.conf': `${port(1)}readOnlyPort: 2\n` }],
      ['--config-dir=d', { 'd/a.conf': 'readOnlyPort: 2\n' }],
      ['--config=k --config-dir=d --read-only-port=3', { k: port(1), 'd/a.conf': anonymous('on') }],
    ])('kubelet %s (%#)', async (flags, files) => {
      const service = unit('kubelet', 'WorkingDirectory=/', `ExecStart=kubelet ${flags}`);
      const node = await readNode({ ...service, ...files });
      // It prints its configuration, and stops at the absent kubeconfig before it touches the machine.
      const own = ['--v=5', '--kubeconfig=absent', '--cert-dir=certs', '--root-dir=root'];
      const { stderr } = await exec(program('kubelet'), [...own, ...flags.split(' ')], {
        cwd: node.root,
      });
      const printed = /"KubeletConfiguration" configuration=<\n(.*?)\n >/s.exec(stderr)?.[1];
      expect(isRefused(node), stderr.slice(-400)).toBe(printed === undefined);
      if (printed === undefined) return;
      const real = JSON.parse(printed);
      const expected = {
        'anonymous-auth': real.Authentication.Anonymous.Enabled,
        'authentication-token-webhook': real.Authentication.Webhook.Enabled,
        'authorization-mode': real.Authorization.Mode,
        'read-only-port': real.ReadOnlyPort,
        'rotate-certificates': real.RotateCertificates,
      };
      for (const [flag, value] of Object.entries(expected))
        expect(kubeletSetting(node.component, flag), flag).toBe(String(value));
    });

    it.each([
      ['', '-client-cert-auth=T --name a'],
      ['', '--client-cert-auth false'],
      ['', '--client_cert_auth'],
      ['ETCD_CLIENT_CERT_AUTH=1', '--name=a'],
      ['ETCD_CLIENT_CERT_AUTH=yes', '--name=a'],
      ['ETCD_NAME=a', '--name=a'],
    ])('%s etcd %s', async (variable, flags) => {
      const node = await readNode(
        unit('etcd', `Environment=${variable}`, `ExecStart=etcd ${flags}`),
      );
      // Once it has read its settings, it stops at this one, before it listens.
      const stop = ['--heartbeat-interval=0', `--data-dir=${join(node.root, 'data')}`];
      const env = Object.fromEntries(variable ? [variable.split('=')] : []);
      const { stderr } = await exec(program('etcd'), [...stop, ...flags.split(' ')], { env });
      expect(isRefused(node), stderr.slice(0, 400)).toBe(
        !/heartbeat-interval must be/.test(stderr),
      );
    });

    it("etcd takes its file's fields in any case", async () => {
      const { root, flags } = await readNode({
        ...unit('etcd', 'ExecStart=etcd --config-file=/e.yml'),
        // Either field stops it before it listens.
        'e.yml': 'Listen-Client-URLs: http://no-address:1\nheartbeat-interval: 0\n',
      });
      const { stderr } = await exec(program('etcd'), ['--config-file=e.yml'], { cwd: root });
      expect(stderr).toContain('expected IP in URL for binding (http://no-address:1)');
      expect(flags['listen-client-urls']).toEqual(['http://no-address:1']);
    });

    it.each(['kubelet', 'kube-apiserver'])(
      'the switches of %s are those of its help',
      async (name) => {
        const { stdout } = await exec(program(name), ['--help']);
        const flags = [...stdout.matchAll(/^ +(?:-\w, )?--([\w-]+)( {2})?/gm)];
        expect(flags.length).toBeGreaterThan(100);
        expect(flags.filter(([, flag, hasNoType]) => SWITCHES.has(flag) !== !!hasNoType)).toEqual(
          [],
        );
      },
    );
  },
);
