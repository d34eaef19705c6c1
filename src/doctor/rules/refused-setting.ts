import type { Rule } from '../rule.ts';
import { editFiles } from '../setting-fixes.ts';

export const refusedSetting: Rule = {
  id: 'refused-setting',
  reason: 'A component does not start with a setting that it cannot parse.',
  *check({ components }) {
    for (const component of components) {
      for (const { file, cause, remedy } of component.refused) {
        yield {
          severity: 'error',
          at: file,
          kind: cause,
          message: `${component.name} does not start: ${cause}`,
          fix: editFiles(component, [[file, remedy]]),
        };
      }
    }
  },
};
