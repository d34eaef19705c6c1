import type { RunningComponent } from '../../inventory/model.ts';
import { flagList, flagValue } from '../../kubernetes/flags.ts';
import { isLoopback } from '../../x509/san.ts';
import { editFlags } from '../fixes.ts';
import type { Rule, Severity } from '../rule.ts';
import { usualPath } from '../../kubernetes/file-flags.ts';
import { KUBELET_READ_ONLY_PORT } from '../../kubernetes/ports.ts';

type AccessProblem = [severity: Severity, message: string, flags: string, inConfig?: string];

export const openAccess: Rule = {
  id: 'open-access',
  reason: 'Certificates protect nothing where a component lets in those who have none.',
  *check({ components }) {
    for (const component of components) {
      const find = {
        'kube-apiserver': apiServerProblems,
        kubelet: kubeletProblems,
        etcd: etcdProblems,
      }[component.name as string];
      for (const [severity, message, flags, inConfig] of find?.(component) ?? []) {
        const config = inConfig && component.config?.file;
        yield {
          severity,
          at: config || component.source!,
          kind: flags,
          message,
          fix: config
            ? `in ${config.path}, set ${inConfig}, then restart ${component.name}`
            : editFlags(component, `set ${flags}`),
        };
      }
    }
  },
};

function* apiServerProblems(server: RunningComponent): Iterable<AccessProblem> {
  if (server.flags.has('authorization-config')) return;
  const modes = flagList(server.flags, 'authorization-mode');
  const plugins = [
    ...flagList(server.flags, 'enable-admission-plugins'),
    ...flagList(server.flags, 'admission-control'),
  ];
  if (modes.length === 0 || modes.includes('AlwaysAllow')) {
    yield ['error', 'the API server lets every user do anything', '--authorization-mode=Node,RBAC'];
  } else if (modes.includes('Node') && !plugins.includes('NodeRestriction')) {
    const wanted = [...flagList(server.flags, 'enable-admission-plugins'), 'NodeRestriction'];
    yield [
      'warning',
      'each kubelet may change every node and pod',
      `--enable-admission-plugins=${wanted}`,
    ];
  }
}

function* kubeletProblems(kubelet: RunningComponent): Iterable<AccessProblem> {
  // The flags default to open access, and the configuration file to closed. If that file was not
  // read, the settings are unknown.
  if (!kubelet.config && kubelet.flags.has('config')) return;
  const setting = (flag: string, open: string, closed: string): string =>
    flagValue(kubelet.flags, flag) ?? (kubelet.config ? closed : open);
  const isAnonymous = setting('anonymous-auth', 'true', 'false') === 'true';
  if (setting('authorization-mode', 'AlwaysAllow', 'Webhook') === 'AlwaysAllow') {
    const who = isAnonymous
      ? 'anyone who reaches the kubelet'
      : "any holder of the cluster's certificates";
    yield [
      isAnonymous ? 'error' : 'warning',
      `${who} may run commands in its pods`,
      '--anonymous-auth=false --authorization-mode=Webhook',
      'authentication.anonymous.enabled to false and authorization.mode to Webhook',
    ];
  }
  if (setting('read-only-port', String(KUBELET_READ_ONLY_PORT), '0') !== '0') {
    const message = "anyone may read the kubelet's pods on its read-only port";
    yield ['warning', message, '--read-only-port=0', 'readOnlyPort to 0'];
  }
}

function* etcdProblems(etcd: RunningComponent): Iterable<AccessProblem> {
  if (!etcd.config && etcd.flags.has('config-file')) return;
  const urls = flagList(etcd.flags, 'listen-client-urls').flatMap((url) => URL.parse(url) ?? []);
  const isChecked =
    flagValue(etcd.flags, 'trusted-ca-file') ||
    flagValue(etcd.flags, 'client-cert-auth') === 'true';
  const open = urls.filter(
    ({ protocol }) => protocol === 'http:' || (protocol === 'https:' && !isChecked),
  );
  const exposed = open.find(({ hostname }) => !isLoopback(hostname.replace(/[[\]]/g, '')));
  const url = exposed ?? open[0];
  if (!url) return;
  yield [
    exposed ? 'error' : 'warning',
    `whoever reaches ${url.origin} may read and write etcd, every Secret included`,
    url.protocol === 'http:'
      ? `--listen-client-urls=${flagList(etcd.flags, 'listen-client-urls').join().replaceAll('http:', 'https:')}`
      : `--client-cert-auth=true --trusted-ca-file=${usualPath('etcd', 'trusted-ca-file')}`,
  ];
}
