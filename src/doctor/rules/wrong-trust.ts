import { issuerOf } from '../../inventory/chains.ts';
import { type InventoryFile, mainCopy } from '../../inventory/model.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { abridge } from '../../support/text.ts';
import { type End, leafOf } from '../clusters.ts';
import {
  applyFor,
  changing,
  fileOf,
  operand,
  repoint,
  shell,
  trustInKubeconfig,
} from '../fixes.ts';
import type { Fix, Rule } from '../rule.ts';
import type { Scene } from '../scene.ts';
import { trustFaults } from '../trust.ts';
import { quoted, settingOf, within } from '../words.ts';

export const wrongTrust: Rule = {
  id: 'wrong-trust',
  reason: 'A CA file or a kubeconfig that lacks the signing CA refuses the other side.',
  defers: true,
  *check(scene) {
    const { bundles } = trustFaults(scene);
    for (const [holder, ends] of groupBy(bundles.keys(), (end) => end.holder)) {
      const refused = unique(ends.map((end) => bundles.get(end)!.refused));
      const { certificate, file } = leafOf(refused[0]![0]!);
      const isTwin = holder.certificates.some((copy) =>
        copy.certificate.subject.der.equals(certificate.issuer.der),
      );
      const instead = isTwin
        ? 'another CA of that name'
        : abridge(holder.certificates.map((copy) => quoted(copy.certificate.subject)));
      const settings = unique(ends.flatMap(({ use }) => (use ? settingOf(use) : [])));
      const readers = holder.embedded || !settings[0] ? '' : ` (${abridge(settings, 2)})`;
      const message = `${file.path} is signed by ${quoted(certificate.issuer)}, but this trusts ${instead}${readers}`;
      yield {
        severity: 'error',
        at: holder.file,
        affects: holder.embedded || ends.length > 100 ? [] : affected(refused),
        message: within(holder, message),
        fix: applyFor(scene, holder.file) ?? fixFor(scene, ends, refused[0]![0]!),
      };
    }
  },
};

/** Enough of the refused files for the finding to show when one of them is the only PATH. */
const affected = (refused: End[][]): InventoryFile[] =>
  refused.flatMap((ends) => ends.slice(0, 20)).map(({ holder }) => holder.file);

function fixFor(scene: Scene, ends: End[], refused: End): Fix {
  const { holder, use } = ends[0]!;
  const issuer = issuerOf(scene.inventory, leafOf(refused).certificate);
  if (!issuer) return 'restore the CA that signed it from a backup, or from another node';
  const source = fileOf(issuer);
  if (holder.embedded)
    return source
      ? trustInKubeconfig(holder.file, holder.embedded.name, source)
      : `copy certificate-authority-data from ${mainCopy(issuer).file.path}`;

  // A file that serves another setting well is the wrong one to name, but not itself wrong.
  const wrong = new Set(ends.map((end) => end.use?.authority ?? end.use?.flag));
  const isNeeded = holder.uses.some(({ authority }) => authority && !wrong.has(authority));
  const isLocal = source && (!source.node || source.node === holder.file.node);
  if (source && use && (isNeeded || isLocal)) {
    if (use.entry) return trustInKubeconfig(use.entry.file, use.entry.name, source);
    if (use.component!.source) return repoint(use, source);
  }
  const target = operand(holder.file);
  if (source) return changing(holder.file, shell(['cp', '-b', operand(source), target]));
  const { file, holder: copy } = mainCopy(issuer);
  if (copy.embedded?.field !== 'certificate-authority-data')
    return `take the CA from ${file.path}, and put it here`;
  const query = `jsonpath={.clusters[${copy.embedded.keyPath[1]}].cluster.certificate-authority-data}`;
  const view = ['kubectl', 'config', 'view', '--raw', `--kubeconfig=${file.path}`, '-o', query];
  const restore = `ca=$(${shell(view)}) && echo "$ca" | base64 -d > ${shell([target])}`;
  return changing(holder.file, restore);
}
