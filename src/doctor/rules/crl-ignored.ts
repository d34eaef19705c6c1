import { rotateFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const crlIgnored: Rule = {
  id: 'crl-ignored',
  reason: 'The API server and the kubelet read no revocation list. Only etcd can.',
  *check(context) {
    for (const file of context.files) {
      const isCrl = file.containers[0]?.blocks.some(({ kind }) => kind === 'crl');
      if (!isCrl || file.uses.length > 0 || /etcd[^/]*(\/[^/]*)?$/.test(file.path)) continue;
      yield {
        severity: 'note',
        at: file,
        message: 'this revocation list locks no one out of the API server',
        fix: `delete the holders' RBAC bindings, or replace the CA: ${rotateFix(context, 'ca').run}`,
      };
    }
  },
};
