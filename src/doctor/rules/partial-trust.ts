import { findChain } from '../../inventory/chains.ts';
import { memoized } from '../../support/memoized.ts';
import { type Certificate, isSelfSigned } from '../../x509/certificate.ts';
import { firstCertificate, findClusters } from '../clusters.ts';
import { applyFixForFile, trustInKubeconfig } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const partialTrust: Rule = {
  id: 'partial-trust',
  reason:
    'kubectl accepts an intermediate CA as its anchor. Python and Node clients need the root.',
  skipsFilesWithErrors: true,
  *check(context) {
    const { inventory } = context;
    const chainFile = memoized((ca: Certificate) => {
      const chain = findChain(inventory, ca);
      const found = inventory.certificates.find(({ certificate }) => certificate === chain.at(-1));
      if (!found || !isSelfSigned(found.certificate)) return undefined;
      return found.copies.find(
        ({ container }) => !container.embedded && container.certificates.length === chain.length,
      )?.file;
    });
    for (const peer of findClusters(context).flatMap(({ channels }) => channels[0]!.verifiers)) {
      const { container, use } = peer;
      if (!use || container.certificates.some(({ certificate }) => isSelfSigned(certificate)))
        continue;
      const { certificate } = firstCertificate(peer);
      if (!certificate.isCA) continue;
      const chain = use.entry && chainFile(certificate);
      yield {
        severity: 'warning',
        at: container.file,
        message: prefixWithEntry(
          container,
          `trusts ${certificateLabel(certificate)}, but not the root above it`,
        ),
        fix:
          applyFixForFile(context, container.file) ??
          (chain
            ? trustInKubeconfig(use.entry!.file, use.entry!.name, chain)
            : 'trust the CAs up to the root here, but never in --client-ca-file'),
      };
    }
  },
};
