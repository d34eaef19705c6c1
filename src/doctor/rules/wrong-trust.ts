import { findIssuer } from '../../inventory/chains.ts';
import { type PemContainer, type InventoryFile, mainCopy } from '../../inventory/model.ts';
import { hasMatchingKeyBeside } from '../../inventory/pairing.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { shellLine } from '../../support/command-line.ts';
import { abridge } from '../../support/text.ts';
import { type TlsPeer, firstCertificate } from '../clusters.ts';
import {
  applyFixForFile,
  commandWithRestart,
  findCertificateFile,
  operand,
  changeFlagPathFix,
  trustInKubeconfig,
} from '../fixes.ts';
import type { Fix, Rule } from '../rule.ts';
import type { DoctorContext } from '../context.ts';
import { trustFaults } from '../trust.ts';
import { quotedName, settingLabel, prefixWithEntry } from '../labels.ts';
import { usualAuthorityNamedBy } from '../../inventory/trust-domains.ts';

export const wrongTrust: Rule = {
  id: 'wrong-trust',
  reason: 'A CA file or a kubeconfig that lacks the signing CA refuses the other side.',
  skipsFilesWithErrors: true,
  *check(context) {
    const { bundles } = trustFaults(context);
    for (const [container, peers] of groupBy(bundles.keys(), (peer) => peer.container)) {
      const refused = unique(peers.map((peer) => bundles.get(peer)!.refused));
      const { certificate, file } = firstCertificate(refused[0]![0]!);
      const hasSameName = container.certificates.some((copy) =>
        copy.certificate.subject.der.equals(certificate.issuer.der),
      );
      const instead = hasSameName
        ? 'another CA of that name'
        : abridge(container.certificates.map((copy) => quotedName(copy.certificate.subject)));
      const settings = unique(peers.flatMap(({ use }) => (use ? settingLabel(use) : [])));
      const readers = container.embedded || !settings[0] ? '' : ` (${abridge(settings, 2)})`;
      const signed = `${file.path} is signed by ${quotedName(certificate.issuer)}`;
      const source = findIntendedCAFile(context, peers, refused[0]![0]!);
      const { use } = peers[0]!;
      if (source) {
        yield {
          severity: 'error',
          at: use!.entry?.file ?? use!.component!.source!,
          kind: use!.flag,
          message: `${settingLabel(use!)} names ${use!.written}, which holds ${instead}, but ${signed}`,
          fix: use!.entry
            ? trustInKubeconfig(use!.entry.file, use!.entry.name, source)
            : changeFlagPathFix(use!, source),
        };
        continue;
      }
      yield {
        severity: 'error',
        at: container.file,
        affects: container.embedded ? [] : affectedFiles(refused),
        message: prefixWithEntry(container, `${signed}, but this trusts ${instead}${readers}`),
        fix:
          applyFixForFile(context, container.file) ??
          restoreCAFix(context, container, refused[0]![0]!),
      };
    }
  },
};

/** Enough of the refused files for the finding to show when one of them is the only PATH. */
const affectedFiles = (refused: TlsPeer[][]): InventoryFile[] =>
  refused.flatMap((peers) => peers.slice(0, 20)).map(({ container }) => container.file);

/** The file that a setting should name instead, if the one that it names is not itself wrong. */
function findIntendedCAFile(
  context: DoctorContext,
  peers: TlsPeer[],
  refused: TlsPeer,
): InventoryFile | undefined {
  const { container, use } = peers[0]!;
  const issuer = findIssuer(context.inventory, firstCertificate(refused).certificate);
  const source = issuer && findCertificateFile(issuer);
  if (!source || container.embedded || !(use?.entry ?? use?.component?.source)) return undefined;
  const wrong = new Set(peers.map((peer) => peer.use && usualAuthorityNamedBy(peer.use)));
  const servesOthers = container.uses
    .map(usualAuthorityNamedBy)
    .some((name) => name && !wrong.has(name));
  const hasItsKey = hasMatchingKeyBeside(context.inventory, container.certificates[0]!);
  const isLocal = !source.node || source.node === container.file.node;
  // A file that only some settings fail with, or a CA with its key, must not be written over.
  const isSole = container.uses.filter(({ purpose }) => purpose === 'trust').length === 1;
  return (servesOthers && (peers.length === 1 || hasItsKey)) || (isLocal && (isSole || hasItsKey))
    ? source
    : undefined;
}

function restoreCAFix(context: DoctorContext, container: PemContainer, refused: TlsPeer): Fix {
  const issuer = findIssuer(context.inventory, firstCertificate(refused).certificate);
  if (!issuer) return 'restore the CA that signed it from a backup, or from another node';
  const source = findCertificateFile(issuer);
  if (container.embedded)
    return source
      ? trustInKubeconfig(container.file, container.embedded.name, source)
      : `copy certificate-authority-data from ${mainCopy(issuer).file.path}`;

  const target = operand(container.file);
  if (source)
    return commandWithRestart(container.file, shellLine(['cp', '-b', operand(source), target]));
  const { file, container: copy } = mainCopy(issuer);
  if (copy.embedded?.field !== 'certificate-authority-data')
    return `take the CA from ${file.path}, and put it here`;
  const query = `jsonpath={.clusters[${copy.embedded.keyPath[1]}].cluster.certificate-authority-data}`;
  const view = ['kubectl', 'config', 'view', '--raw', `--kubeconfig=${file.path}`, '-o', query];
  const extract = `ca=$(${shellLine(view)}) && echo "$ca" | base64 -d > ${shellLine([target])}`;
  return commandWithRestart(container.file, extract);
}
