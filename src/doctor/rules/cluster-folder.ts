import { join } from 'node:path';
import { CLUSTER_FILE } from '../../cluster/directory.ts';
import type { Rule } from '../rule.ts';

export const clusterFolder: Rule = {
  id: 'cluster-folder',
  reason: 'No command can change a cluster folder whose description or CAs it cannot use.',
  *check({ folders, filesWithErrors }) {
    for (const { path, refusal } of folders) {
      // An expired CA and a locked key have findings of their own.
      if (!refusal || refusal.code === 'CA_EXPIRED') continue;
      if ([...filesWithErrors].some((file) => refusal.message.includes(file.path))) continue;
      const [, file, line, cause] = /^([^\n]+?)(?::(\d+))?: (.*)$/s.exec(refusal.message) ?? [];
      const isNamed = file && (path === '.' || file.startsWith(path));
      yield {
        severity: 'error',
        at: isNamed ? file : join(path, CLUSTER_FILE),
        message: isNamed ? `${line ? `line ${line}: ` : ''}${cause}` : refusal.message,
        fix: refusal.hint ?? 'correct the file, or restore it from a backup',
      };
    }
  },
};
