import type { FoundCertificate } from '../../../inventory/model.ts';
import { PkiError } from '../../../support/errors.ts';
import { formatDate } from '../../../support/duration.ts';
import { unique } from '../../../support/collections.ts';
import { option, suggest } from '../../../support/wording.ts';
import { isSelfSigned } from '../../../x509/certificate.ts';
import { findCAKeyCopies, primaryPath } from '../../reissue/keys.ts';
import { certificateKeyId } from '../../reissue/record-events.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import { isSignedByAny } from '../../reissue/select.ts';
import { authoritiesWithKey, isActiveCopy, isCA, type Tree } from '../../reissue/tree.ts';
import { trustBundlesHolding } from '../detect/ca-site.ts';
import { isStandbyFile, type Rotation } from '../state.ts';

// A rotation whose standby files were lost leaves its other CA in the bundles. Only the name ties
// that CA to the cluster's own, so the user must confirm what becomes of it.

/** The CAs that are trusted beside `own` under the same name, and have no key in use here. */
function findNamesakes(tree: Tree, own: FoundCertificate[]): FoundCertificate[] {
  const beside = trustBundlesHolding(own)
    .filter(({ file }) => tree.isSelected(file))
    .flatMap(({ certificates }) => certificates.map(({ found }) => found));
  return unique(beside).filter(
    (found) =>
      own.some(({ certificate }) =>
        certificate.subject.der.equals(found.certificate.subject.der),
      ) &&
      !own.some(({ certificate }) => certificate.publicKey.equals(found.certificate.publicKey)) &&
      isSelfSigned(found.certificate) &&
      findCAKeyCopies(tree.inventory, found).every(({ file }) => isStandbyFile(file.names[0]!)),
  );
}

const describe = (found: FoundCertificate): string =>
  `${primaryPath(found)}: also trusts another CA of the same name, made on ${formatDate(found.certificate.notBefore)}`;

/** A node that has only a copy of a rotation's bundles must not start a second one. */
export function refuseIfStartedElsewhere(tree: Tree, ca: FoundCertificate): void {
  const newer = findNamesakes(tree, [ca]).find(
    (other) =>
      other.certificate.notBefore >= ca.certificate.notBefore &&
      findCAKeyCopies(tree.inventory, other).length === 0 &&
      other.copies.some(({ container }) => container.certificates[0]!.found === ca),
  );
  if (!newer) return;
  throw new PkiError('ROTATION_REFUSED', `${describe(newer)}, as if a rotation had started`, {
    hint: `add the folder that holds its key as a PATH; if that key is lost: ${suggest('rotate ca start', '--force')}`,
  });
}

/** At `finish`, drops the CAs that earlier rotations left behind, unless a certificate needs one. */
export function dropLeftOverAuthorities(
  reissue: Reissue,
  { keys }: Rotation,
  force: boolean,
): void {
  const { tree, editor, notes } = reissue;
  const isNeeded = ({ certificate: ca }: FoundCertificate): boolean => {
    const keyIds = new Set([certificateKeyId(ca)]);
    return tree.inventory.certificates.some(
      (found) =>
        !isCA(found) &&
        found.certificate.notAfter > tree.now &&
        found.copies.some((copy) => isActiveCopy(copy) && tree.isSelected(copy.file)) &&
        isSignedByAny(tree, found, keyIds),
    );
  };
  const leftOvers = keys.flatMap(({ from, to }) => {
    const own = [from, to].flatMap((keyId) => authoritiesWithKey(tree, keyId));
    const bundles = new Set(trustBundlesHolding(own));
    return findNamesakes(tree, own).flatMap((leftOver) =>
      isNeeded(leftOver) ? [] : { leftOver, bundles },
    );
  });
  for (const { leftOver, bundles } of leftOvers) {
    if (!force) {
      throw new PkiError('ROTATION_REFUSED', `${describe(leftOver)}, and all that it signed`, {
        hint: `if an earlier rotation left it there, drop it too: ${suggest('rotate ca finish', '--force')}; if you need it, add it to the bundles again before the roll-out`,
      });
    }
    for (const copy of leftOver.copies)
      if (bundles.has(copy.container) && reissue.mayWrite(copy.file))
        editor.replace(copy, '', 'drops a CA that was left over');
    notes.push(`${describe(leftOver)}; ${option('force')} drops it`);
  }
}
