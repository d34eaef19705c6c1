import { mainCopy } from '../../inventory/model.ts';
import { authoritiesOf } from '../../inventory/roles.ts';
import { groupBy } from '../../support/collections.ts';
import { chainFaults } from '../chain-faults.ts';
import { rotate } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { describe, quoted, within } from '../words.ts';

export const invalidCA: Rule = {
  id: 'invalid-ca',
  reason: "Go holds each CA in a chain to its constraints and usages, the root's included.",
  *check(context) {
    const faults = chainFaults(
      context,
      'not-a-ca',
      'key-usage',
      'path-length',
      'extended-usage',
      'critical-extension',
    ).filter(({ leaf, culprit }) => culprit !== leaf.found);
    for (const [ca, below] of groupBy(faults, ({ culprit }) => culprit)) {
      const { problem, leaf } = below[0]!;
      const { file, holder } = mainCopy(ca);
      const message = `${describe(ca.certificate)} ${problem}, so Go refuses ${quoted(leaf.certificate.subject)} below it`;
      yield {
        severity: 'error',
        at: file,
        affects: below.map((fault) => fault.leaf.file),
        message: within(holder, message),
        fix:
          authoritiesOf(ca).length > 0
            ? rotate(context, 'ca')
            : 'issue what it signed anew, from a CA that may sign it',
      };
    }
  },
};
