import { publicKeysIn, tokenKeys } from '../../../inventory/pairing.ts';
import { PkiError } from '../../../support/errors.ts';
import { abridge } from '../../../support/text.ts';
import { option } from '../../../support/wording.ts';
import { keyFingerprint } from '../../../x509/keys.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import type { Tree } from '../../reissue/tree.ts';
import { deleteStandbyFiles } from '../files.ts';
import { signingAndStandbyKeys, type Rotation } from '../state.ts';
import { findVerifiers } from './find.ts';

/** A node that still signs with the key that is to go would refuse its own tokens. */
export function refuseOutdatedSigner(tree: Tree, { keys, stage }: Rotation): void {
  const { standby } = signingAndStandbyKeys(keys[0]!, stage);
  const outdatedSigners = tokenKeys(tree.inventory)
    .filter(({ publicKey }) => keyFingerprint(publicKey) === standby)
    .flatMap(({ signs }) => signs.filter(({ file }) => tree.isSelected(file)));
  if (outdatedSigners.length === 0) return;
  throw new PkiError(
    'ROTATION_REFUSED',
    `${abridge(outdatedSigners.map(({ file }) => file.path))}: still signs tokens with the key that this stage drops`,
    {
      hint: `give its node the key that signs now, and roll that out; ${option('force')} goes on regardless`,
    },
  );
}

/** Takes the key that does not sign out of every list. */
export function dropTokenKey(reissue: Reissue, { keys, stage }: Rotation): void {
  const { tree } = reissue;
  const { signing, standby } = signingAndStandbyKeys(keys[0]!, stage);
  const reason = `drops the ${stage === 'switched' ? 'old' : 'new'} key`;
  const kept = findVerifiers(tree, signing);
  for (const container of findVerifiers(tree, standby).filter((each) => kept.includes(each))) {
    for (const block of container.blocks) {
      const [publicKey] = publicKeysIn({ ...container, blocks: [block] });
      if (publicKey && keyFingerprint(publicKey) === standby)
        reissue.editor.replace({ ...block, container, file: container.file }, '', reason);
    }
  }
  deleteStandbyFiles(reissue, keys[0]!, reason);
}
