import { dirname, join } from 'node:path';
import { shellLine } from '../../support/command-line.ts';
import { operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const kubeletLink: Rule = {
  id: 'kubelet-link',
  reason: 'The kubelet cannot rotate its certificate unless the current one is a symbolic link.',
  *check({ files, now }) {
    for (const file of files) {
      const stem = /\/(kubelet-(?:client|server))-current\.pem$/.exec(file.realPath)?.[1];
      if (!stem) continue;
      const dated = `${stem}-${now.toISOString().slice(0, 19).replace(/[T:]/g, '-')}.pem`;
      const path = operand(file);
      yield {
        severity: 'warning',
        at: file,
        message: 'is a regular file, where the kubelet expects a link',
        fix: {
          run: shellLine(['mv', path, join(dirname(path), dated)], ['ln', '-s', dated, path]),
        },
      };
    }
  },
};
