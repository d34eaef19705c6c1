import { mainCopy } from '../../inventory/model.ts';
import { chainOf, issuersOf } from '../../inventory/chains.ts';
import { authoritiesOf } from '../../inventory/roles.ts';
import { allowsUsage, type Certificate, isIssuedBy } from '../../x509/certificate.ts';
import { rotate, type TlsUsage } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { describe, quoted, within } from '../words.ts';

const USAGES: TlsUsage[] = ['server auth', 'client auth'];

export const invalidCA: Rule = {
  id: 'invalid-ca',
  reason: "Go holds each CA in a chain to its constraints and usages, the root's included.",
  *check(scene) {
    const { inventory } = scene;
    const found = new Map(inventory.certificates.map((each) => [each.certificate, each]));
    const named = new Map(
      inventory.certificates.map(({ certificate }) => [
        certificate.subject.der.toString('latin1'),
        certificate,
      ]),
    );
    const reported = new Set<Certificate>();
    for (const { certificate: leaf, file } of scene.certificates) {
      if (leaf.isCA) continue;
      const above = chainOf(inventory, leaf).slice(1);
      const namesake = named.get(leaf.issuer.der.toString('latin1'));
      const isOrphan = namesake && namesake !== leaf && issuersOf(inventory, leaf).length === 0;
      if (isOrphan && isIssuedBy(leaf, namesake)) above.push(namesake);
      for (const [depth, ca] of above.entries()) {
        const flaw = flawOf(ca, depth, leaf);
        if (!flaw) continue;
        const copy = mainCopy(found.get(ca)!);
        scene.blamed.add(file);
        if (reported.has(ca)) continue;
        reported.add(ca);
        const message = `${describe(ca)} ${flaw}, so Go refuses ${quoted(leaf.subject)} below it`;
        yield {
          severity: 'error',
          at: copy.file,
          affects: [file],
          message: within(copy.holder, message),
          fix:
            authoritiesOf(copy.found).length > 0
              ? rotate(scene, 'ca')
              : 'issue what it signed anew, from a CA that may sign it',
        };
      }
    }
  },
};

/** `depth` is the number of CAs between this one and the leaf. */
function flawOf(ca: Certificate, depth: number, leaf: Certificate): string | undefined {
  if (!ca.isCA && ca.version === 3) return 'is not marked as a CA';
  if (ca.keyUsages && !ca.keyUsages.includes('cert sign')) return 'lacks the usage "cert sign"';
  if (depth > (ca.pathLength ?? Infinity)) return `allows only ${ca.pathLength} CAs under it`;
  const barred = USAGES.find(
    (usage) => leaf.extendedUsages?.includes(usage) && !allowsUsage(ca, usage),
  );
  return barred && `has extended key usages without "${barred}"`;
}
