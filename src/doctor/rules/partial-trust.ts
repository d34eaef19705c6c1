import { chainOf } from '../../inventory/chains.ts';
import { memoized } from '../../support/memoized.ts';
import { type Certificate, isSelfSigned } from '../../x509/certificate.ts';
import { leafOf, sitesOf } from '../clusters.ts';
import { applyFor, trustInKubeconfig } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { describe, within } from '../words.ts';

export const partialTrust: Rule = {
  id: 'partial-trust',
  reason:
    'kubectl accepts an intermediate CA as its anchor. Python and Node clients need the root.',
  defers: true,
  *check(context) {
    const { inventory } = context;
    const chainFile = memoized((ca: Certificate) => {
      const chain = chainOf(inventory, ca);
      const found = inventory.certificates.find(({ certificate }) => certificate === chain.at(-1));
      if (!found || !isSelfSigned(found.certificate)) return undefined;
      return found.copies.find(
        ({ holder }) => !holder.embedded && holder.certificates.length === chain.length,
      )?.file;
    });
    for (const peer of sitesOf(context).flatMap(({ channels }) => channels[0]!.verifiers)) {
      const { holder, use } = peer;
      if (!use || holder.certificates.some(({ certificate }) => isSelfSigned(certificate)))
        continue;
      const { certificate } = leafOf(peer);
      if (!certificate.isCA) continue;
      const chain = use.entry && chainFile(certificate);
      yield {
        severity: 'warning',
        at: holder.file,
        message: within(holder, `trusts ${describe(certificate)}, but not the root above it`),
        fix:
          applyFor(context, holder.file) ??
          (chain
            ? trustInKubeconfig(use.entry!.file, use.entry!.name, chain)
            : 'trust the CAs up to the root here, but never in --client-ca-file'),
      };
    }
  },
};
