import { basename } from 'node:path';
import { COMPONENTS } from '../../kubernetes/components.ts';
import { abridge } from '../../support/text.ts';
import type { Rule } from '../rule.ts';

const FIX = 'run this on the node itself, or check those settings in the running process';

export const unknownSettings: Rule = {
  id: 'unknown-settings',
  reason: 'Settings that could not be read were not examined, so they may be open or broken.',
  *check({ components, files }) {
    for (const { name, source, unread, unknownFlags, refused } of components) {
      // It does not start, which another rule reports.
      if (refused.length > 0) continue;
      const flags = Array.from(unknownFlags, (flag) => `--${flag}`);
      const unknown = abridge([...unread, ...flags]);
      if (!unknown) continue;
      const message = `some settings of ${name} are unknown: cannot read ${unknown}`;
      yield { severity: 'note', at: source!, kind: name, message, fix: FIX };
    }
    for (const unit of files.filter(({ kind }) => kind === 'unit')) {
      const name = COMPONENTS.find((each) => basename(unit.path) === `${each}.service`);
      if (!name || unit.node?.components.some((each) => each.name === name && each.unit)) continue;
      const message = `the flags of ${name} are unknown: cannot tell how this unit starts it`;
      yield { severity: 'note', at: unit, kind: name, message, fix: FIX };
    }
  },
};
