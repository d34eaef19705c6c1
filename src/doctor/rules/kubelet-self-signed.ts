import { isKubeletSelfSigned } from '../../inventory/roles.ts';
import { editFlags } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { firstCopies } from '../context.ts';

export const kubeletSelfSigned: Rule = {
  id: 'kubelet-self-signed',
  reason: 'Neither metrics-server nor the API server can verify a kubelet that signs for itself.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const { file, container } of firstCopies(context).filter(isKubeletSelfSigned)) {
      const kubelet = container.uses[0]?.component;
      const edit = 'set serverTLSBootstrap: true';
      const source = kubelet?.config?.file ?? kubelet?.source;
      yield {
        severity: 'note',
        at: file,
        message: 'the kubelet serves a certificate of its own making',
        fix: `${source ? editFlags({ ...kubelet!, source }, edit) : edit}, and approve its request (kubectl get csr)`,
      };
    }
  },
};
