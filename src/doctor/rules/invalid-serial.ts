import { parsingDefects } from '../../x509/chain-defects.ts';
import { rotateFix } from '../fixes.ts';
import { renewalFix } from '../renewal.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const invalidSerial: Rule = {
  id: 'invalid-serial',
  reason: 'Go does not parse a certificate whose serial number is negative or padded with zeros.',
  *check(context) {
    for (const copy of context.certificates) {
      const { certificate, container, file } = copy;
      const defect = parsingDefects(certificate).find(({ code }) => code === 'serial');
      if (!defect) continue;
      yield {
        severity: 'error',
        at: file,
        message: prefixWithEntry(container, `${certificateLabel(certificate)} ${defect.problem}`),
        fix: certificate.isCA ? rotateFix(context, 'ca') : renewalFix(context, copy, '--all'),
      };
    }
  },
};
