import type { Use } from '../../inventory/model.ts';
import { allowsUsage } from '../../x509/certificate.ts';
import type { TlsUsage } from '../../x509/chain-defects.ts';
import { reissueFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { firstCopies } from '../context.ts';
import { settingLabel, prefixWithEntry } from '../labels.ts';

function usagesFor({ purpose, role }: Use): TlsUsage[] {
  // etcd's HTTP gateway calls etcd with the server's own certificate.
  if (purpose === 'peer' || role === 'etcd-server') return ['server auth', 'client auth'];
  return purpose === 'serving' ? ['server auth'] : purpose === 'client' ? ['client auth'] : [];
}

export const missingUsage: Rule = {
  id: 'missing-usage',
  reason: 'A certificate with extended key usages is good for those alone. etcd needs both.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const copy of firstCopies(context)) {
      const { certificate, container, file } = copy;
      const lacking = container.uses.flatMap((use) =>
        usagesFor(use)
          .filter((usage) => !allowsUsage(certificate, usage))
          .map((usage) => ({
            use,
            usage,
            isMild: use.role === 'etcd-server' && usage === 'client auth',
          })),
      );
      const worst = lacking.find(({ isMild }) => !isMild) ?? lacking[0];
      if (!worst) continue;
      yield {
        severity: worst.isMild ? 'warning' : 'error',
        at: file,
        message: prefixWithEntry(
          container,
          `lacks the usage "${worst.usage}", which ${settingLabel(worst.use)} needs`,
        ),
        fix: reissueFix(context, copy, { addUsages: lacking.map(({ usage }) => usage) }),
      };
    }
  },
};
