import type { ComponentName } from '../../kubernetes/components.ts';
import { isBefore, type Version } from '../../kubernetes/versions.ts';
import type { Rule } from '../rule.ts';
import { editFlags, settingFile } from '../setting-fixes.ts';

/** Each flag, with the first release that lacks it, and its successor if it has one. */
type Removed = Record<string, [since: Version, successor?: string]>;

const KLOG = 'logtostderr alsologtostderr log-dir log-file log-file-max-size stderrthreshold';
const LOGGING: Removed = Object.fromEntries(KLOG.split(' ').map((flag) => [flag, ['1.26']]));
const PLAIN_HTTP: Removed = { port: ['1.24'], address: ['1.24', 'bind-address'] };
/** A unit names no version, and may well run a release as old as this one. */
const OLDEST_LIKELY: Version = '1.31';

export const REMOVED_FLAGS: Partial<Record<ComponentName, Removed>> = {
  'kube-apiserver': {
    ...LOGGING,
    ...PLAIN_HTTP,
    'insecure-port': ['1.24'],
    'insecure-bind-address': ['1.24'],
    'basic-auth-file': ['1.19', 'token-auth-file'],
    'kubelet-https': ['1.22'],
    'enable-swagger-ui': ['1.24'],
    'service-account-api-audiences': ['1.25', 'api-audiences'],
    'experimental-encryption-provider-config': ['1.24', 'encryption-provider-config'],
    'experimental-bootstrap-token-auth': ['1.9', 'enable-bootstrap-token-auth'],
    'authorization-rbac-super-user': ['1.11'],
    'tls-ca-file': ['1.11'],
    'cloud-provider': ['1.33'],
    'cloud-config': ['1.33'],
  },
  'kube-controller-manager': {
    ...LOGGING,
    ...PLAIN_HTTP,
    'experimental-cluster-signing-duration': ['1.25', 'cluster-signing-duration'],
    'pod-eviction-timeout': ['1.27'],
  },
  'kube-scheduler': { ...LOGGING, ...PLAIN_HTTP },
  kubelet: {
    ...LOGGING,
    'experimental-bootstrap-kubeconfig': ['1.26', 'bootstrap-kubeconfig'],
    'require-kubeconfig': ['1.10'],
    'api-servers': ['1.8', 'kubeconfig'],
    'allow-privileged': ['1.15'],
    'network-plugin': ['1.24'],
    'cni-conf-dir': ['1.24'],
    'cni-bin-dir': ['1.24'],
    'container-runtime': ['1.27'],
  },
  'kube-proxy': LOGGING,
};

export const removedFlag: Rule = {
  id: 'removed-flag',
  reason: 'A component does not start with a flag that it no longer knows.',
  *check({ components, filesWithErrors }) {
    for (const component of components) {
      const { name, places, version, uses } = component;
      for (const [flag, [since, successor]] of Object.entries(REMOVED_FLAGS[name] ?? {})) {
        const file = uses.find((use) => use.flag === flag)?.file;
        if (!places.has(flag) || isBefore(version, since)) continue;
        if (file && filesWithErrors.has(file)) continue;
        const isSure = version !== undefined || !isBefore(OLDEST_LIKELY, since);
        yield {
          severity: isSure ? 'error' : 'warning',
          at: settingFile(component, flag),
          kind: flag,
          message: isSure
            ? `${name} no longer has the flag --${flag}`
            : `${name} has no flag --${flag} since ${since}, and its version is unknown`,
          fix: editFlags(
            component,
            successor ? `replace --${flag} with --${successor}` : `remove --${flag}`,
            flag,
          ),
        };
      }
    }
  },
};
