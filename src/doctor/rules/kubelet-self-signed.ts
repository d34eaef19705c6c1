import { isKubeletSelfSigned } from '../../inventory/roles.ts';
import type { Rule } from '../rule.ts';
import { requestServingCertificate } from '../setting-fixes.ts';
import { firstCopies } from '../context.ts';

export const kubeletSelfSigned: Rule = {
  id: 'kubelet-self-signed',
  reason: 'Neither metrics-server nor the API server can verify a kubelet that signs for itself.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const { file, container } of firstCopies(context).filter(isKubeletSelfSigned)) {
      yield {
        severity: 'note',
        at: file,
        message: 'the kubelet serves a certificate of its own making',
        fix: requestServingCertificate(container.uses[0]?.component),
      };
    }
  },
};
