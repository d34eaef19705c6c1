import { parsingDefects } from '../../x509/chain-defects.ts';
import { chainFaults } from '../chain-faults.ts';
import { reissueFix, rotateFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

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
      .filter(({ leaf, faultyCertificate }) => faultyCertificate === leaf.found)
      .map(({ leaf, problem }) => ({ copy: leaf, problem }));
    for (const { copy, problem } of [...unreadable, ...refused]) {
      const { certificate, container, file } = copy;
      yield {
        severity: 'error',
        at: file,
        message: prefixWithEntry(container, `${certificateLabel(certificate)} ${problem}`),
        fix: certificate.isCA ? rotateFix(context, 'ca') : reissueFix(context, copy),
      };
    }
  },
};
