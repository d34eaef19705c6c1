import { dirname } from 'node:path';
import { hasMatchingKeyBeside, keyBeside } from '../../inventory/pairing.ts';
import { listStaged } from '../../store/staged-paths.ts';
import { unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { option, suggest } from '../../support/wording.ts';
import { certificateKeyId } from '../reissue/record-events.ts';
import { isSignedByAny } from '../reissue/select.ts';
import { isActiveCopy, type Tree } from '../reissue/tree.ts';
import { isStandbyFile, type Rotation } from './state.ts';

/**
 * A killed switch is completed from its journal. If that was lost, some files are half switched,
 * and their servers still run on what the old CA signed.
 */
export function refuseHalfWrittenSwitch(tree: Tree, { keys }: Rotation): void {
  const { inventory } = tree;
  const keyIds = new Set(keys.flatMap(({ from, to }) => [from, to]));
  const mismatched = inventory.certificates.flatMap((found) =>
    found.copies.filter(
      (copy) =>
        tree.isSelected(copy.file) &&
        isActiveCopy(copy) &&
        !isStandbyFile(copy.file.names[0]!) &&
        !hasMatchingKeyBeside(inventory, copy) &&
        keyBeside(inventory, copy).state === 'mismatched' &&
        (keyIds.has(certificateKeyId(found.certificate)) || isSignedByAny(tree, found, keyIds)),
    ),
  );
  const anyway = `${option('force')} goes on regardless`;
  if (mismatched.length > 0) {
    throw new PkiError(
      'ROTATION_REFUSED',
      `${abridge(unique(mismatched.map(({ file }) => file.path)))}: does not match its key, so its server cannot have taken the switch`,
      { hint: `see the repair, and roll it out: ${suggest('doctor')}; ${anyway}` },
    );
  }
  const folders = inventory.files.filter(tree.isSelected).map(({ realPath }) => dirname(realPath));
  const staged = unique(folders).flatMap(listStaged);
  if (staged.length === 0) return;
  throw new PkiError(
    'ROTATION_REFUSED',
    `${abridge(staged.map(tree.displayPath))}: was left by an interrupted change, and may hold keys that were never installed`,
    { hint: `repair what this finds: ${suggest('doctor')}; then delete what was left; ${anyway}` },
  );
}
