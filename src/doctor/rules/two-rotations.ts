import {
  abortCommand,
  describeConflict,
  stepsAfterAbort,
} from '../../lifecycle/rotate/detect/conflicts.ts';
import { withLocation } from '../../support/wording.ts';
import type { Rule } from '../rule.ts';

export const twoRotations: Rule = {
  id: 'two-rotations',
  reason: 'Nodes that each made a new CA or key of their own refuse each other once they switch.',
  *check(context) {
    for (const conflict of context.rotationConflicts) {
      yield {
        severity: 'error',
        at: conflict.dropped.signer.file,
        kind: conflict.dropped.kind,
        message: describeConflict(conflict),
        fix: withLocation(context, () => ({
          run: abortCommand(conflict),
          next: stepsAfterAbort(conflict),
        })),
      };
    }
  },
};
