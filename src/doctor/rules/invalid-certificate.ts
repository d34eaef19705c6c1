import { parsingDefects } from '../../x509/chain-defects.ts';
import { chainFaults } from '../chain-faults.ts';
import { reissue, rotate } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { describe, within } from '../words.ts';

export const invalidCertificate: Rule = {
  id: 'invalid-certificate',
  reason: 'Go refuses a certificate that it cannot parse, or whose demands it cannot meet.',
  *check(context) {
    const unreadable = context.certificates.flatMap((copy) =>
      parsingDefects(copy.certificate)
        .filter(({ code }) => code === 'encoding')
        .map(({ problem }) => ({ copy, problem })),
    );
    const refused = chainFaults(context, 'critical-extension', 'policy')
      .filter(({ leaf, culprit }) => culprit === leaf.found)
      .map(({ leaf, problem }) => ({ copy: leaf, problem }));
    for (const { copy, problem } of [...unreadable, ...refused]) {
      const { certificate, holder, file } = copy;
      yield {
        severity: 'error',
        at: file,
        message: within(holder, `${describe(certificate)} ${problem}`),
        fix: certificate.isCA ? rotate(context, 'ca') : reissue(context, copy),
      };
    }
  },
};
