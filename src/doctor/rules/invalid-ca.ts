import { mainCopy } from '../../inventory/model.ts';
import { findAuthorityNames } from '../../inventory/roles.ts';
import { groupBy } from '../../support/collections.ts';
import { chainFaults } from '../chain-faults.ts';
import { rotateFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, quotedName, prefixWithEntry } from '../labels.ts';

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
    ).filter(({ leaf, faultyCertificate }) => faultyCertificate !== leaf.found);
    for (const [ca, below] of groupBy(faults, ({ faultyCertificate }) => faultyCertificate)) {
      const { problem, leaf } = below[0]!;
      const { file, container } = mainCopy(ca);
      const message = `${certificateLabel(ca.certificate)} ${problem}, so Go refuses ${quotedName(leaf.certificate.subject)} below it`;
      yield {
        severity: 'error',
        at: file,
        affects: below.map((fault) => fault.leaf.file),
        message: prefixWithEntry(container, message),
        fix:
          findAuthorityNames(ca).length > 0
            ? rotateFix(context, 'ca')
            : 'issue what it signed anew, from a CA that may sign it',
      };
    }
  },
};
