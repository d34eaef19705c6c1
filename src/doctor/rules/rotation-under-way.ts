import { dirname } from 'node:path';
import { unlessDamaged } from '../../lifecycle/apply-places.ts';
import { nextCommand, readRotations } from '../../lifecycle/rotate-state.ts';
import { formatDate } from '../../support/duration.ts';
import { onPaths } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const rotationUnderWay: Rule = {
  id: 'rotation-under-way',
  reason: 'Both the old and the new key are trusted until a rotation is finished.',
  *check(scene) {
    for (const stateDir of scene.inventory.stateDirs) {
      for (const rotation of unlessDamaged(() => readRotations(stateDir)) ?? []) {
        const { kind, stage, since } = rotation;
        const what = kind === 'ca' ? 'CAs' : 'service-account key';
        const next = onPaths(scene, nextCommand(rotation).replace('pki ', ''));
        yield {
          severity: 'note',
          at: dirname(stateDir),
          kind,
          message: `the rotation of the ${what} was ${stage} on ${formatDate(since)}`,
          fix: `once that stage is rolled out, run: ${next.run}`,
        };
      }
    }
  },
};
