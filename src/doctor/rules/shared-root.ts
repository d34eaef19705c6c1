import { chainOf, issuerOf } from '../../inventory/chains.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { leafOf, sitesOf } from '../clusters.ts';
import { applyFor } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { describe, quoted } from '../words.ts';

export const sharedRoot: Rule = {
  id: 'shared-root',
  reason: 'Whoever has a certificate from any CA under a trusted root is a user of this cluster.',
  defers: true,
  *check(context) {
    const { inventory } = context;
    const channels = sitesOf(context).flatMap((cluster) => cluster.channels);
    for (const { usage, verifiers, presenters } of channels) {
      if (usage !== 'client auth') continue;
      const issuers = unique(
        presenters.flatMap((peer) => issuerOf(inventory, leafOf(peer).certificate) ?? []),
      );
      const above = new Map(
        issuers.flatMap(({ certificate }) =>
          chainOf(inventory, certificate)
            .slice(1)
            .map((root) => [root.sha256, certificate] as const),
        ),
      );
      if (above.size === 0) continue;
      for (const holder of groupBy(verifiers, (peer) => peer.holder).keys()) {
        const root = holder.certificates.find(({ certificate }) => above.has(certificate.sha256));
        if (!root) continue;
        const own = quoted(above.get(root.certificate.sha256)!.subject);
        yield {
          severity: 'warning',
          at: holder.file,
          message: `admits the clients of ${describe(root.certificate)}, which is above the cluster's own`,
          fix:
            applyFor(context, holder.file) ?? `keep only ${own} in the file that verifies clients`,
        };
      }
    }
  },
};
