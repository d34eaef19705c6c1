import { mainCopy } from '../../inventory/model.ts';
import { findIssuer } from '../../inventory/chains.ts';
import { groupBy } from '../../support/collections.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { DAY, formatDate } from '../../support/duration.ts';
import { count } from '../../support/text.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel } from '../labels.ts';

export const outlivesIssuer: Rule = {
  id: 'outlives-issuer',
  reason: "A certificate stops working on its CA's last day, whatever its own date says.",
  skipsFilesWithErrors: true,
  *check(context) {
    const byIssuer = groupBy(context.certificates, ({ certificate }) =>
      findIssuer(context.inventory, certificate),
    );
    for (const [issuer, issued] of byIssuer) {
      if (!issuer) continue;
      const issuerExpiry = issuer.certificate.notAfter;
      const longer = issued.filter(
        ({ certificate }) => +certificate.notAfter > +issuerExpiry + DAY,
      );
      if (longer.length === 0) continue;
      yield {
        severity: 'note',
        at: mainCopy(issuer).file,
        affects: longer.map(({ file }) => file),
        message: `${certificateLabel(issuer.certificate)} ends on ${formatDate(issuerExpiry)}, before ${count(longer.length, 'certificate')} that it signed`,
        fix: `once it is due, run: ${pkiCommand(context, 'renew', '--include-ca')}`,
      };
    }
  },
};
