import { parsingDefects } from '../../x509/chain-defects.ts';
import { rotate } from '../fixes.ts';
import { renewal } from '../renewal.ts';
import type { Rule } from '../rule.ts';
import { describe, within } from '../words.ts';

export const invalidSerial: Rule = {
  id: 'invalid-serial',
  reason: 'Go does not parse a certificate whose serial number is negative or padded with zeros.',
  *check(context) {
    for (const copy of context.certificates) {
      const { certificate, holder, file } = copy;
      const defect = parsingDefects(certificate).find(({ code }) => code === 'serial');
      if (!defect) continue;
      yield {
        severity: 'error',
        at: file,
        message: within(holder, `${describe(certificate)} ${defect.problem}`),
        fix: certificate.isCA ? rotate(context, 'ca') : renewal(context, copy, '--all'),
      };
    }
  },
};
