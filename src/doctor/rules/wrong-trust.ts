import { issuerOf } from '../../inventory/chains.ts';
import { type Holder, type InventoryFile, mainCopy } from '../../inventory/model.ts';
import { matchesBeside } from '../../inventory/pairing.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { shellLine } from '../../support/command-line.ts';
import { abridge } from '../../support/text.ts';
import { type End, leafOf } from '../clusters.ts';
import { applyFor, changing, fileOf, operand, repoint, trustInKubeconfig } from '../fixes.ts';
import type { Fix, Rule } from '../rule.ts';
import type { Scene } from '../scene.ts';
import { trustFaults } from '../trust.ts';
import { quoted, settingOf, within } from '../words.ts';
import { usualAuthorityNamedBy } from '../../inventory/trust-domains.ts';

export const wrongTrust: Rule = {
  id: 'wrong-trust',
  reason: 'A CA file or a kubeconfig that lacks the signing CA refuses the other side.',
  defers: true,
  *check(context) {
    const { bundles } = trustFaults(context);
    for (const [holder, peers] of groupBy(bundles.keys(), (peer) => peer.holder)) {
      const refused = unique(peers.map((peer) => bundles.get(peer)!.refused));
      const { certificate, file } = leafOf(refused[0]![0]!);
      const hasSameName = holder.certificates.some((copy) =>
        copy.certificate.subject.der.equals(certificate.issuer.der),
      );
      const instead = hasSameName
        ? 'another CA of that name'
        : abridge(holder.certificates.map((copy) => quoted(copy.certificate.subject)));
      const settings = unique(peers.flatMap(({ use }) => (use ? settingOf(use) : [])));
      const readers = holder.embedded || !settings[0] ? '' : ` (${abridge(settings, 2)})`;
      const signed = `${file.path} is signed by ${quoted(certificate.issuer)}`;
      const source = misnamed(context, peers, refused[0]![0]!);
      const { use } = peers[0]!;
      if (source) {
        yield {
          severity: 'error',
          at: use!.entry?.file ?? use!.component!.source!,
          kind: use!.flag,
          message: `${settingOf(use!)} names ${use!.written}, which holds ${instead}, but ${signed}`,
          fix: use!.entry
            ? trustInKubeconfig(use!.entry.file, use!.entry.name, source)
            : repoint(use!, source),
        };
        continue;
      }
      yield {
        severity: 'error',
        at: holder.file,
        affects: holder.embedded ? [] : affected(refused),
        message: within(holder, `${signed}, but this trusts ${instead}${readers}`),
        fix: applyFor(context, holder.file) ?? restore(context, holder, refused[0]![0]!),
      };
    }
  },
};

/** Enough of the refused files for the finding to show when one of them is the only PATH. */
const affected = (refused: End[][]): InventoryFile[] =>
  refused.flatMap((peers) => peers.slice(0, 20)).map(({ holder }) => holder.file);

/** The file that a setting should name instead, if the one that it names is not itself wrong. */
function misnamed(context: Scene, peers: End[], refused: End): InventoryFile | undefined {
  const { holder, use } = peers[0]!;
  const issuer = issuerOf(context.inventory, leafOf(refused).certificate);
  const source = issuer && fileOf(issuer);
  if (!source || holder.embedded || !(use?.entry ?? use?.component?.source)) return undefined;
  const wrong = new Set(peers.map((peer) => peer.use && usualAuthorityNamedBy(peer.use)));
  const servesOthers = holder.uses
    .map(usualAuthorityNamedBy)
    .some((name) => name && !wrong.has(name));
  const hasItsKey = matchesBeside(context.inventory, holder.certificates[0]!);
  const isLocal = !source.node || source.node === holder.file.node;
  // A file that only some settings fail with, or a CA with its key, must not be written over.
  const isSole = holder.uses.filter(({ purpose }) => purpose === 'trust').length === 1;
  return (servesOthers && (peers.length === 1 || hasItsKey)) || (isLocal && (isSole || hasItsKey))
    ? source
    : undefined;
}

function restore(context: Scene, holder: Holder, refused: End): Fix {
  const issuer = issuerOf(context.inventory, leafOf(refused).certificate);
  if (!issuer) return 'restore the CA that signed it from a backup, or from another node';
  const source = fileOf(issuer);
  if (holder.embedded)
    return source
      ? trustInKubeconfig(holder.file, holder.embedded.name, source)
      : `copy certificate-authority-data from ${mainCopy(issuer).file.path}`;

  const target = operand(holder.file);
  if (source) return changing(holder.file, shellLine(['cp', '-b', operand(source), target]));
  const { file, holder: copy } = mainCopy(issuer);
  if (copy.embedded?.field !== 'certificate-authority-data')
    return `take the CA from ${file.path}, and put it here`;
  const query = `jsonpath={.clusters[${copy.embedded.keyPath[1]}].cluster.certificate-authority-data}`;
  const view = ['kubectl', 'config', 'view', '--raw', `--kubeconfig=${file.path}`, '-o', query];
  const extract = `ca=$(${shellLine(view)}) && echo "$ca" | base64 -d > ${shellLine([target])}`;
  return changing(holder.file, extract);
}
