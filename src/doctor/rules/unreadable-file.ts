import { pkiCommand } from '../../support/command-line.ts';
import type { Rule } from '../rule.ts';

export const unreadableFile: Rule = {
  id: 'unreadable-file',
  reason: 'What cannot be opened was not examined. A key that cannot be read is not an absent key.',
  *check(context) {
    const files = new Map(context.files.map((file) => [file.path, file]));
    for (const { kind, path, message } of context.inventory.problems) {
      if (kind !== 'unreadable') continue;
      const isForbidden = message.includes('permission denied');
      yield {
        severity: 'error',
        at: files.get(path) ?? path,
        message: message.replace(`cannot read ${path}`, 'cannot be read').replace(`${path}: `, ''),
        fix: isForbidden
          ? { run: `sudo ${pkiCommand(context, 'doctor')}` }
          : 'restore it from a backup, or move it away if it is no credential',
      };
    }
  },
};
