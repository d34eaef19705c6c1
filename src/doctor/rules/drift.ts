import { join, relative, resolve } from 'node:path';
import { CLUSTER_FILE } from '../../cluster/directory.ts';
import { isWithin } from '../../inventory/scan/path-resolver.ts';
import { abridge, count } from '../../support/text.ts';
import { applyFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';

const withoutPairExtension = (path: string): string => path.replace(/\.(crt|key)$/, '');

export const drift: Rule = {
  id: 'drift',
  reason: 'The files are not what cluster.yaml describes, so the next pki apply will change them.',
  *check({ folders, paths, filesWithErrors }) {
    const given = paths.map((path) => resolve(path));
    const explained = new Set(
      Array.from(filesWithErrors, ({ names }) => withoutPairExtension(names[0]!)),
    );
    for (const folder of folders) {
      const description = join(folder.path, CLUSTER_FILE);
      const isWhole = given.some((path) => isWithin(join(folder.dir, CLUSTER_FILE), path));
      const fault = { severity: 'warning', fix: applyFix(folder) } as const;
      const changes = [...folder.changes].filter(
        ([path]) =>
          !explained.has(withoutPairExtension(path)) &&
          (isWhole || given.some((each) => isWithin(path, each))),
      );
      const listed = changes.map(([path, reason]) => `${relative(folder.dir, path)} (${reason})`);
      if (changes.length === 1) {
        const [path, reason] = changes[0]!;
        const at = join(folder.path, relative(folder.dir, path));
        yield { ...fault, at, message: `differs from cluster.yaml: ${reason}` };
      } else if (changes.length > 1) {
        const message = `${count(changes.length, 'file')} differ from it: ${abridge(listed, 3)}`;
        yield { ...fault, at: description, message };
      }
    }
  },
};
