import { shellLine } from '../../support/command-line.ts';
import { firstCertificate } from '../clusters.ts';
import { applyFixForFile, commandWithRestart, findCertificateFile, operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { trustFaults } from '../trust.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const incompleteChain: Rule = {
  id: 'incomplete-chain',
  reason: 'A certificate must bring the intermediate CAs that the other side does not hold.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const [peer, { channel, missing }] of trustFaults(context).incompleteChains) {
      const { container, file } = firstCertificate(peer);
      const source = container.embedded ? undefined : findCertificateFile(missing);
      const message = `${channel.verifier} cannot verify it without ${certificateLabel(missing.certificate)}, which it does not carry`;
      const append =
        source && `${shellLine(['cat', operand(source)])} >> ${shellLine([operand(file)])}`;
      yield {
        severity: 'error',
        at: file,
        message: prefixWithEntry(container, message),
        fix:
          applyFixForFile(context, file) ??
          (append ? commandWithRestart(file, append) : 'put that CA after the certificate'),
      };
    }
  },
};
