import { isFlagKnown, kubeletSetting } from '../../inventory/components/settings.ts';
import type { RunningComponent } from '../../inventory/model.ts';
import { flagList, flagValue } from '../../kubernetes/flags.ts';
import { isLoopback } from '../../x509/san.ts';
import type { Rule, Severity } from '../rule.ts';
import { setFlags, settingFile } from '../setting-fixes.ts';
import { usualPath } from '../../kubernetes/file-flags.ts';

/** The last of the `wanted` flags is the one at fault. */
type AccessProblem = [severity: Severity, message: string, wanted: Record<string, string>];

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
      for (const [severity, message, wanted] of find?.(component) ?? []) {
        const flags = Object.keys(wanted);
        yield {
          severity,
          at: settingFile(component, flags.at(-1)),
          kind: flags.join(' '),
          message,
          fix: setFlags(component, wanted),
        };
      }
    }
  },
};

function* apiServerProblems(server: RunningComponent): Iterable<AccessProblem> {
  if (server.flags.has('authorization-config') || server.unknownFlags.has('authorization-config'))
    return;
  if (!isFlagKnown(server, 'authorization-mode')) return;
  const modes = flagList(server.flags, 'authorization-mode');
  const plugins = [
    ...flagList(server.flags, 'enable-admission-plugins'),
    ...flagList(server.flags, 'admission-control'),
  ];
  if (modes.length === 0 || modes.includes('AlwaysAllow')) {
    yield [
      'error',
      'the API server lets every user do anything',
      { 'authorization-mode': 'Node,RBAC' },
    ];
  } else if (modes.includes('Node') && !plugins.includes('NodeRestriction')) {
    if (!isFlagKnown(server, 'enable-admission-plugins')) return;
    const wanted = [...flagList(server.flags, 'enable-admission-plugins'), 'NodeRestriction'];
    yield [
      'warning',
      'each kubelet may change every node and pod',
      { 'enable-admission-plugins': wanted.join() },
    ];
  }
}

function* kubeletProblems(kubelet: RunningComponent): Iterable<AccessProblem> {
  const isAnonymous = kubeletSetting(kubelet, 'anonymous-auth') === 'true';
  if (kubeletSetting(kubelet, 'authorization-mode') === 'AlwaysAllow') {
    const who = isAnonymous
      ? 'anyone who reaches the kubelet'
      : "any holder of the cluster's certificates";
    yield [
      isAnonymous ? 'error' : 'warning',
      `${who} may run commands in its pods`,
      { 'anonymous-auth': 'false', 'authorization-mode': 'Webhook' },
    ];
  }
  if (Number(kubeletSetting(kubelet, 'read-only-port')) > 0) {
    const message = "anyone may read the kubelet's pods on its read-only port";
    yield ['warning', message, { 'read-only-port': '0' }];
  }
}

function* etcdProblems(etcd: RunningComponent): Iterable<AccessProblem> {
  const urls = flagList(etcd.flags, 'listen-client-urls').flatMap((url) => URL.parse(url) ?? []);
  const mayBeChecked = ['trusted-ca-file', 'client-cert-auth'].some(
    (flag) => !isFlagKnown(etcd, flag) || (flagValue(etcd.flags, flag) ?? 'false') !== 'false',
  );
  const open = urls.filter(
    ({ protocol }) => protocol === 'http:' || (protocol === 'https:' && !mayBeChecked),
  );
  const exposed = open.find(({ hostname }) => !isLoopback(hostname.replace(/[[\]]/g, '')));
  const url = exposed ?? open[0];
  if (!url) return;
  yield [
    exposed ? 'error' : 'warning',
    `whoever reaches ${url.origin} may read and write etcd, every Secret included`,
    url.protocol === 'http:'
      ? {
          'listen-client-urls': flagList(etcd.flags, 'listen-client-urls')
            .join()
            .replaceAll('http:', 'https:'),
        }
      : { 'client-cert-auth': 'true', 'trusted-ca-file': usualPath('etcd', 'trusted-ca-file') },
  ];
}
