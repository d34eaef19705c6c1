import { unique } from '../../support/collections.ts';
import { fillTemplate } from '../../yaml/template.ts';
import type { ClusterConfig } from '../config/config.ts';
import { wantedBindings } from './grants.ts';
import type { NamespaceConfig } from '../config/schema/namespaces.ts';
import type { ResourceFile } from '../wanted/wanted-file.ts';

const BUILT_IN_NAMESPACES = ['default', 'kube-node-lease', 'kube-public', 'kube-system'];

/** kubectl applies files in the order of their names, so the namespaces come before all else. */
export function namespaceResources({ namespaces }: ClusterConfig): ResourceFile[] {
  const objects = namespaces.flatMap((namespace) =>
    fillTemplate('resources/namespace.yaml', {
      name: namespace.name,
      labels: namespaceLabels(namespace),
    }),
  );
  return [
    ['00-namespaces.yaml', objects],
    ...namespaces.map((one): ResourceFile => [`namespace-${one.name}.yaml`, namespaceObjects(one)]),
  ];
}

/**
 * The namespaces that `resources/` uses, but that cluster.yaml does not list. They get no
 * manifest: applying one would strip the labels that another `kubectl apply` gave the namespace.
 */
export function unlistedNamespaces(config: ClusterConfig): string[] {
  const known = new Set([...BUILT_IN_NAMESPACES, ...config.namespaces.map(({ name }) => name)]);
  const used = [...wantedBindings(config), ...config.roles, ...config.servers];
  return unique(used.flatMap(({ namespace }) => namespace ?? [])).filter(
    (name) => !known.has(name),
  );
}

function namespaceLabels({ labels, podSecurity }: NamespaceConfig): object | undefined {
  const all: Record<string, string> = { ...labels };
  for (const mode of ['enforce', 'warn', 'audit'] as const) {
    if (!podSecurity?.[mode]) continue;
    all[`pod-security.kubernetes.io/${mode}`] = podSecurity[mode];
    if (podSecurity.version)
      all[`pod-security.kubernetes.io/${mode}-version`] = podSecurity.version;
  }
  return Object.keys(all).length > 0 ? all : undefined;
}

function namespaceObjects(config: NamespaceConfig): unknown[] {
  const { name: namespace, limitRange, resourceQuota, serviceAccounts } = config;
  const limit = (kind: string, spec: object | undefined): unknown[] =>
    spec ? fillTemplate('resources/limit.yaml', { kind, namespace, spec }) : [];
  const accounts = serviceAccounts.flatMap((account) =>
    fillTemplate('resources/service-account.yaml', {
      name: account.name,
      namespace,
      imagePullSecrets: account.imagePullSecrets?.map((name) => ({ name })),
      automount: account.automountServiceAccountToken,
    }),
  );
  return [
    ...limit('LimitRange', limitRange),
    ...limit('ResourceQuota', resourceQuota),
    ...accounts,
  ];
}
