import { formatDate } from '../../support/duration.ts';
import { rotateFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const rotationUnderWay: Rule = {
  id: 'rotation-under-way',
  reason: 'Both the old and the new key are trusted until a rotation is finished.',
  *check(context) {
    for (const { kind, stage, since, folder } of context.rotations) {
      if (context.rotationConflicts.some(({ kept }) => kept.kind === kind)) continue;
      const what = kind === 'ca' ? 'CAs' : 'service-account key';
      yield {
        severity: 'note',
        at: folder,
        kind,
        message: `the rotation of the ${what} was ${stage} on ${formatDate(since)}`,
        fix: `once that stage is rolled out, run: ${rotateFix(context, kind).run}`,
      };
    }
  },
};
