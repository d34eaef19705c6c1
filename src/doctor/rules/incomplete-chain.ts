import { shellLine } from '../../support/command-line.ts';
import { leafOf } from '../clusters.ts';
import { applyFor, changing, fileOf, operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { trustFaults } from '../trust.ts';
import { describe, within } from '../words.ts';

export const incompleteChain: Rule = {
  id: 'incomplete-chain',
  reason: 'A certificate must bring the intermediate CAs that the other side does not hold.',
  defers: true,
  *check(context) {
    for (const [peer, { channel, missing }] of trustFaults(context).gaps) {
      const { holder, file } = leafOf(peer);
      const source = holder.embedded ? undefined : fileOf(missing);
      const message = `${channel.verifier} cannot verify it without ${describe(missing.certificate)}, which it does not carry`;
      const append =
        source && `${shellLine(['cat', operand(source)])} >> ${shellLine([operand(file)])}`;
      yield {
        severity: 'error',
        at: file,
        message: within(holder, message),
        fix:
          applyFor(context, file) ??
          (append ? changing(file, append) : 'put that CA after the certificate'),
      };
    }
  },
};
