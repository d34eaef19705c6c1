import { damagedKeyError, findDamagedCAKeys } from '../../inventory/damaged-keys.ts';
import { expiryState } from '../../inventory/expiry.ts';
import { type FoundCertificate, inScope, containerLabel } from '../../inventory/model.ts';
import { isKubeletSelfSigned, certificateRoles } from '../../inventory/roles.ts';
import { unique } from '../../support/collections.ts';
import { formatDate } from '../../support/duration.ts';
import { abridge } from '../../support/text.ts';
import { option, suggest } from '../../support/wording.ts';
import { reissueAuthorities } from './authorities.ts';
import { reissueLeaves } from '../reissue/leaves.ts';
import { Reissue } from '../reissue/reissue.ts';
import {
  isSignedByAny,
  replacementAuthorities,
  rotatesItself,
  selectLeaves,
} from '../reissue/select.ts';
import { findSigningCAs, isCA, isActiveCopy, type Tree } from '../reissue/tree.ts';
import { isTokenKeyUnknown } from '../rotate/ca/choice.ts';
import { effectiveDates, isBackdated } from '../../inventory/backdated.ts';
import { certificatesFor } from '../../inventory/pairing.ts';

/** Durations are in milliseconds. */
export interface RenewalSettings {
  all: boolean;
  rekey: boolean;
  includeCA: boolean;
  within?: number;
  lifetime?: number;
  caLifetime?: number;
}

/** Works out a renewal. Writes nothing. */
export async function planRenewal(tree: Tree, settings: RenewalSettings): Promise<Reissue> {
  const { inventory, now } = tree;
  const { all, rekey, within, lifetime } = settings;
  const reissue = new Reissue(tree, inScope);
  const movedTo = replacementAuthorities(tree);
  await reissueAuthorities(reissue, {
    now,
    within,
    extend: settings.includeCA,
    lifetime: settings.caLifetime,
    retiringKeyIds: movedTo,
  });

  const rotation = tree.rotations.find(({ kind }) => kind === 'ca');
  if (rotation)
    await (await import('../rotate/ca/stages.ts')).catchUpWithRotation(reissue, rotation);

  const expiryStatus = ({ certificate }: FoundCertificate): string =>
    expiryState(effectiveDates(inventory, certificate, now), { now, within });
  const isDue = (found: FoundCertificate): boolean =>
    ['due', 'expired'].includes(expiryStatus(found));
  const left = { early: [] as string[], rotating: [] as string[], capped: [] as string[] };
  const { leaves, stale } = selectLeaves(tree, (found) => {
    if (isSignedByAny(tree, found, movedTo)) return true;
    if (!all && !isDue(found) && !wouldFallDueEarly(reissue, found)) {
      if (expiryStatus(found) === 'not-yet-valid') left.early.push(reissue.displayLocation(found));
      return false;
    }
    if (found.copies.some(isKubeletSelfSigned)) {
      if (isDue(found)) reissue.skip(found, ...KUBELET_SELF_SIGNED_SKIP);
      return false;
    }
    const isNamed = all && found.copies.some(({ file }) => tree.paths.includes(file.path));
    if (isNamed || !rotatesItself(tree, found)) return true;
    left.rotating.push(reissue.displayLocation(found));
    return false;
  });

  await reissueLeaves(reissue, leaves, {
    lifetime,
    rekey,
    reasonToKeepKey: (found) => reasonToKeepServerKey(tree, found),
    movedTo,
    stale,
    renewIfNotExtended(found, end, isCapped) {
      if (all && rekey) return true;
      if (!isCapped && (all || lifetime === undefined)) return true;
      if (!isCapped)
        reissue.skip(
          found,
          `${option('expiry')} would not extend it`,
          `give a longer ${option('expiry')}`,
        );
      else if (!isDue(found)) left.capped.push(reissue.displayLocation(found));
      else reissue.skip(found, `its CA ends on ${formatDate(end)}`, extendCaHint());
      return false;
    },
  });

  const note = (locations: string[], text: string): void => {
    if (locations.length > 0) reissue.notes.push(`${abridge(locations)}: ${text}`);
  };
  note(left.early, `not yet valid; check this machine's clock, then use ${option('all')}`);
  note(left.rotating, 'left to the kubelet, which renews it by itself');
  note(left.capped, `already valid for as long as the CA is; ${extendCaHint()}`);
  note(staleCopiesOutsidePaths(reissue), 'outside the PATHs, and still on the old certificate');
  note(dueOutsidePaths(reissue, isDue), 'due too, but outside the PATHs');
  for (const { kind, path, message, hint } of tree.inventory.problems) {
    if (kind === 'dangling') reissue.notes.push(message);
    else reissue.skipped.push({ path, reason: message, fix: hint });
  }
  reportDamagedCAKeys(reissue);
  return reissue;
}

/** A good copy lets the renewal go on, but whatever reads a damaged one fails at its next start. */
function reportDamagedCAKeys({ tree: { inventory }, signers, skipped }: Reissue): void {
  for (const copy of signers.flatMap((ca) => findDamagedCAKeys(inventory, ca))) {
    const { message, hint } = damagedKeyError(inventory, copy);
    if (inScope(copy.file)) skipped.push({ path: copy.file.path, reason: message, fix: hint });
  }
}

const extendCaHint = (): string =>
  `extend the CA on its own key: ${suggest('renew', '--include-ca')}`;
const KUBELET_SELF_SIGNED_SKIP = [
  'the kubelet signed it itself',
  'delete it and kubelet.key, then restart the kubelet',
] as const;

function staleCopiesOutsidePaths({ successors, editor }: Reissue): string[] {
  const rewritten = new Set(editor.editedContainers());
  const copies = [...successors.keys()].flatMap(({ copies }) => copies);
  const left = copies.filter((copy) => !inScope(copy.file) && !rewritten.has(copy.container));
  return unique(left.filter(isActiveCopy).map(({ container }) => containerLabel(container)));
}

/** In clusters built by hand, the API server's key often signs tokens too. */
function reasonToKeepServerKey(tree: Tree, { certificate }: FoundCertificate): string | undefined {
  const isServerKey = certificatesFor(tree.inventory, certificate.publicKey).some((found) =>
    certificateRoles(found).includes('apiserver'),
  );
  if (!isServerKey || !isTokenKeyUnknown(tree)) return undefined;
  return `it may sign service-account tokens (see the API server's --service-account-signing-key-file: if that is this key, run ${suggest('rotate sa start', '--key', 'FILE')}; if not, add the API server's manifest or unit as a PATH)`;
}

/** Only the start date of its CA shows that a leaf is backdated, and an extended CA has a new one. */
function wouldFallDueEarly(
  { tree, successors }: Reissue,
  { certificate }: FoundCertificate,
): boolean {
  return (
    isBackdated(tree.inventory, certificate, tree.now) &&
    findSigningCAs(tree, certificate).some((ca) => successors.has(ca))
  );
}

/**
 * Due certificates outside the PATHs, which would expire unnoticed. An example is a node's
 * kubeconfigs when only its pki/ is named.
 */
function dueOutsidePaths(reissue: Reissue, isDue: (found: FoundCertificate) => boolean): string[] {
  const { tree } = reissue;
  const isOutsidePaths = ({ copies }: FoundCertificate): boolean =>
    copies.some(isActiveCopy) && !copies.some(({ file }) => inScope(file));
  return tree.inventory.certificates
    .filter((found) => isOutsidePaths(found) && !isCA(found) && isDue(found))
    .filter((found) => !reissue.successors.has(found) && !rotatesItself(tree, found))
    .map((found) => reissue.displayLocation(found));
}
