import { dirname } from 'node:path';
import { refuseDamagedKeys } from '../../../inventory/damaged-keys.ts';
import type { KeyCopy } from '../../../inventory/model.ts';
import { certificatesFor, filesByName } from '../../../inventory/pairing.ts';
import { PkiError } from '../../../support/errors.ts';
import { option } from '../../../support/wording.ts';
import { certificateKeyId } from '../../reissue/record-events.ts';
import { fileAt, isCA, type Tree } from '../../reissue/tree.ts';
import type { RotationKind } from '../state.ts';
import { trustBundlesHolding } from './ca-site.ts';
import { keysInFolder } from './site.ts';

/**
 * A stage is read from the key that signs. If that key is damaged or away, its rotation cannot be
 * seen, and a step would go on with the other CAs alone. With `force`, returns a note for each that is away.
 */
export function refuseHiddenRotations(tree: Tree, kind: RotationKind, force: boolean): string[] {
  const { inventory, displayPath } = tree;
  const seen = new Set(
    tree.rotations.flatMap(({ keys }) => keys).flatMap(({ from, to }) => [from, to]),
  );
  const lostStems = new Set(
    tree.rotations
      .flatMap(({ keys }) => keys)
      .flatMap((key) => (key.lostKeyFile ? [key.stem, ...key.otherStems] : [])),
  );
  const mayBeCAKey = ({ key }: KeyCopy): boolean =>
    key.encrypted || certificatesFor(inventory, key.load()!.publicKey).some(isCA);
  return [...filesByName(inventory)].flatMap(([name, file]) => {
    const [, standby, stem] = /^((.*)-(?:next|previous))\.key$/.exec(name) ?? [];
    if (stem === undefined || !tree.isSelected(file)) return [];
    const ca = fileAt(tree, `${standby}.crt`)?.containers[0]?.certificates[0];
    if ((ca ? 'ca' : 'sa') !== kind) return [];
    if (lostStems.has(stem)) return [];
    const signers = keysInFolder(inventory, dirname(stem)).flatMap(([keyStem, copy]) =>
      keyStem === stem ? copy : [],
    );
    refuseDamagedKeys(inventory, signers);
    if (!ca || signers.some(mayBeCAKey) || seen.has(certificateKeyId(ca.certificate))) return [];
    if (trustBundlesHolding([ca.found]).length === 0) return [];
    const message = `${displayPath(name)}: shows a rotation, but the key of the CA that signs is not beside it`;
    if (force) return `${message}; that CA is left as it is`;
    throw new PkiError('KEY_MISSING', message, {
      hint: `put that key back; ${option('force')} goes on without that CA`,
    });
  });
}
