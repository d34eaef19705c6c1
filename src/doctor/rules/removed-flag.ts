import type { ComponentName } from '../../kubernetes/components.ts';
import { editFlags } from '../fixes.ts';
import type { Rule } from '../rule.ts';

/** Each flag, with its successor if it has one. */
type Removed = Record<string, string | null>;

const KLOG = 'logtostderr alsologtostderr log-dir log-file log-file-max-size stderrthreshold';
const LOGGING: Removed = Object.fromEntries(KLOG.split(' ').map((flag) => [flag, null]));
const PLAIN_HTTP: Removed = { port: null, address: 'bind-address' };

export const REMOVED_FLAGS: Partial<Record<ComponentName, Removed>> = {
  'kube-apiserver': {
    ...LOGGING,
    ...PLAIN_HTTP,
    'insecure-port': null,
    'insecure-bind-address': null,
    'basic-auth-file': 'token-auth-file',
    'kubelet-https': null,
    'enable-swagger-ui': null,
    'service-account-api-audiences': 'api-audiences',
    'experimental-encryption-provider-config': 'encryption-provider-config',
    'experimental-bootstrap-token-auth': 'enable-bootstrap-token-auth',
    'authorization-rbac-super-user': null,
    'tls-ca-file': null,
    'cloud-provider': null,
    'cloud-config': null,
  },
  'kube-controller-manager': {
    ...LOGGING,
    ...PLAIN_HTTP,
    'experimental-cluster-signing-duration': 'cluster-signing-duration',
    'pod-eviction-timeout': null,
  },
  'kube-scheduler': { ...LOGGING, ...PLAIN_HTTP },
  kubelet: {
    ...LOGGING,
    'experimental-bootstrap-kubeconfig': 'bootstrap-kubeconfig',
    'require-kubeconfig': null,
    'api-servers': 'kubeconfig',
    'allow-privileged': null,
    'network-plugin': null,
    'cni-conf-dir': null,
    'cni-bin-dir': null,
    'container-runtime': null,
  },
  'kube-proxy': LOGGING,
};

export const removedFlag: Rule = {
  id: 'removed-flag',
  reason: 'A component does not start with a flag that it no longer knows.',
  *check({ components, filesWithErrors }) {
    for (const component of components) {
      const { name, flags, source, uses } = component;
      for (const [flag, successor] of Object.entries(REMOVED_FLAGS[name] ?? {})) {
        const file = uses.find((use) => use.flag === flag)?.file;
        if (!flags.has(flag) || (file && filesWithErrors.has(file))) continue;
        yield {
          severity: 'error',
          at: source!,
          kind: flag,
          message: `${name} no longer has the flag --${flag}`,
          fix: editFlags(
            component,
            successor ? `replace --${flag} with --${successor}` : `remove --${flag}`,
          ),
        };
      }
    }
  },
};
