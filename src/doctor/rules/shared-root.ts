import { findChain, findIssuer } from '../../inventory/chains.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { firstCertificate, findClusters } from '../clusters.ts';
import { applyFixForFile } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, quotedName } from '../labels.ts';

export const sharedRoot: Rule = {
  id: 'shared-root',
  reason: 'Whoever has a certificate from any CA under a trusted root is a user of this cluster.',
  skipsFilesWithErrors: true,
  *check(context) {
    const { inventory } = context;
    const channels = findClusters(context).flatMap((cluster) => cluster.channels);
    for (const { usage, verifiers, presenters } of channels) {
      if (usage !== 'client auth') continue;
      const issuers = unique(
        presenters.flatMap(
          (peer) => findIssuer(inventory, firstCertificate(peer).certificate) ?? [],
        ),
      );
      const above = new Map(
        issuers.flatMap(({ certificate }) =>
          findChain(inventory, certificate)
            .slice(1)
            .map((root) => [root.sha256, certificate] as const),
        ),
      );
      if (above.size === 0) continue;
      for (const container of groupBy(verifiers, (peer) => peer.container).keys()) {
        const root = container.certificates.find(({ certificate }) =>
          above.has(certificate.sha256),
        );
        if (!root) continue;
        const own = quotedName(above.get(root.certificate.sha256)!.subject);
        yield {
          severity: 'warning',
          at: container.file,
          message: `admits the clients of ${certificateLabel(root.certificate)}, which is above the cluster's own`,
          fix:
            applyFixForFile(context, container.file) ??
            `keep only ${own} in the file that verifies clients`,
        };
      }
    }
  },
};
