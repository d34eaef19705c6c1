import { describeDefect } from '../../x509/chain-refusal.ts';
import { chainFaults } from '../chain-faults.ts';
import type { Rule } from '../rule.ts';
import { prefixWithEntry } from '../labels.ts';

export const nameConstraints: Rule = {
  id: 'name-constraints',
  reason: 'One name that a CA above it may not certify makes a whole certificate invalid.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const fault of chainFaults(context, 'name-constraints')) {
      const { container, file } = fault.leaf;
      yield {
        severity: 'error',
        at: file,
        message: prefixWithEntry(container, `the CA ${describeDefect(fault)}`),
        fix: 'issue it without that name, or have the CA reissued to permit it',
      };
    }
  },
};
