import type { Rule } from '../rule.ts';
import { setFlags, settingFile } from '../setting-fixes.ts';
import { isFlagKnown } from '../../inventory/components/settings.ts';
import { flagValue } from '../../kubernetes/flags.ts';
import { isBefore } from '../../kubernetes/versions.ts';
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
      const isUnset = (flag: string): boolean =>
        isFlagKnown(component, flag) && !flagValue(component.flags, flag);
      if (isBefore(component.version, '1.20')) continue;
      // An external signer holds the keys.
      const needsKeys = isUnset('service-account-signing-endpoint');
      const missing = Object.entries(REQUIRED).filter(
        ([flag]) => isUnset(flag) && (needsKeys || flag === 'service-account-issuer'),
      );
      if (missing.length === 0) continue;
      yield {
        severity: 'error',
        at: settingFile(component),
        message: `kube-apiserver lacks ${missing.map(([flag]) => `--${flag}`).join(' and ')}`,
        fix: setFlags(component, Object.fromEntries(missing)),
      };
    }
  },
};
