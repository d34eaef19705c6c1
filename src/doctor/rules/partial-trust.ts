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
  *check(scene) {
    const { inventory } = scene;
    const chainFile = memoized((ca: Certificate) => {
      const chain = chainOf(inventory, ca);
      const found = inventory.certificates.find(({ certificate }) => certificate === chain.at(-1));
      if (!found || !isSelfSigned(found.certificate)) return undefined;
      return found.copies.find(
        ({ holder }) => !holder.embedded && holder.certificates.length === chain.length,
      )?.file;
    });
    for (const end of sitesOf(scene).flatMap(({ channels }) => channels[0]!.verifiers)) {
      const { holder, use } = end;
      if (!use || holder.certificates.some(({ certificate }) => isSelfSigned(certificate)))
        continue;
      const { certificate } = leafOf(end);
      if (!certificate.isCA) continue;
      const chain = use.entry && chainFile(certificate);
      yield {
        severity: 'warning',
        at: holder.file,
        message: within(holder, `trusts ${describe(certificate)}, but not the root above it`),
        fix:
          applyFor(scene, holder.file) ??
          (chain
            ? trustInKubeconfig(use.entry!.file, use.entry!.name, chain)
            : 'trust the CAs up to the root here, but never in --client-ca-file'),
      };
    }
  },
};
