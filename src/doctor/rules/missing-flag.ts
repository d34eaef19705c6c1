import { editFlags } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { usualPath } from '../../kubernetes/file-flags.ts';

const REQUIRED = {
  'service-account-issuer': 'https://kubernetes.default.svc.cluster.local',
  'service-account-signing-key-file': usualPath(
    'kube-apiserver',
    'service-account-signing-key-file',
  ),
  'service-account-key-file': usualPath('kube-apiserver', 'service-account-key-file'),
};

export const missingFlag: Rule = {
  id: 'missing-flag',
  reason: 'Since 1.20 the API server does not start without an issuer and keys for tokens.',
  *check({ components }) {
    for (const component of components.filter(({ name }) => name === 'kube-apiserver')) {
      const missing = Object.entries(REQUIRED).filter(([flag]) => !component.flags.has(flag));
      if (missing.length === 0) continue;
      const settings = missing.map(([flag, value]) => `--${flag}=${value}`);
      yield {
        severity: 'error',
        at: component.source!,
        message: `kube-apiserver lacks ${missing.map(([flag]) => `--${flag}`).join(' and ')}`,
        fix: editFlags(component, `set ${settings.join(' ')}`),
      };
    }
  },
};
