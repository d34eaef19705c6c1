import { basename } from 'node:path';
import { asKeyFile } from '../../../inventory/key-location.ts';
import type { PemContainer, KeyCopy } from '../../../inventory/model.ts';
import {
  certificatesFor,
  publicKeysIn,
  tokenKeys,
  tokenSigningCopies,
} from '../../../inventory/pairing.ts';
import type { OpenKey } from '../../../signers/keyring.ts';
import { groupBy, unique } from '../../../support/collections.ts';
import { keyFingerprint } from '../../../x509/keys.ts';
import { fileAt, type Tree } from '../../reissue/tree.ts';
import { findPublicKey } from '../detect/site.ts';
import { sortPrimaryFirst } from '../files.ts';
import { keyFileStem, signingAndStandbyKeys } from '../state.ts';
import { refuseDamagedKeys } from '../../../inventory/damaged-keys.ts';

export const SA_KEY_FILE = 'sa.key';

export const containingFilePath = ({ file }: { file: PemContainer['file'] }): string =>
  file.names[0]!;

export function openTokenKey(tree: Tree, copy: KeyCopy): Promise<OpenKey> {
  return tree.keyring.open(asKeyFile(copy), presumedSigningKey(tree, copy));
}

/**
 * The public key that probably belongs to `copy`. In a rotation it is the signing key. Otherwise it
 * is the first verifying key beside `copy`, or failing that, anywhere.
 */
function presumedSigningKey(tree: Tree, copy: KeyCopy): Buffer | undefined {
  const rotation = tree.rotations.find(({ kind }) => kind === 'sa');
  if (rotation)
    return findPublicKey(
      tree.inventory,
      signingAndStandbyKeys(rotation.keys[0]!, rotation.stage).signing,
    );
  const list = fileAt(tree, `${keyFileStem(containingFilePath(copy))}.pub`)?.containers[0];
  return (list && publicKeysIn(list)[0]) ?? tokenKeys(tree.inventory)[0]?.publicKey;
}

/** The copies of the keys that sign tokens, by each key's fingerprint; that of `ca/` first. */
export async function findTokenSigners(tree: Tree): Promise<Map<string, KeyCopy[]>> {
  const { inventory } = tree;
  refuseDamagedKeys(
    inventory,
    tokenSigningCopies(inventory).filter(({ file }) => tree.isSelected(file)),
  );
  const encryptedKeys = inventory.keys.filter(
    ({ key, file }) =>
      key.encrypted &&
      (basename(file.path) === SA_KEY_FILE ||
        file.uses.some(({ purpose }) => purpose === 'token-signing')),
  );
  const plain = tokenKeys(inventory).flatMap(({ signs }) => signs.map(({ keys }) => keys[0]!));
  const copies = sortPrimaryFirst(tree, [...plain, ...encryptedKeys]).filter(({ file }) =>
    tree.isSelected(file),
  );
  const ids = new Map<KeyCopy['key'], string>();
  for (const copy of copies)
    if (!ids.has(copy.key))
      ids.set(copy.key, keyFingerprint((await openTokenKey(tree, copy)).publicKey));
  return groupBy(copies, ({ key }) => ids.get(key)!);
}

export const findVerifiers = (tree: Tree, keyId: string): PemContainer[] =>
  unique(
    tokenKeys(tree.inventory)
      .filter(({ publicKey }) => keyFingerprint(publicKey) === keyId)
      .flatMap(({ verifies }) => verifies.filter(({ file }) => tree.isSelected(file))),
  );

/** Whether a file is there for the tokens alone, and not for a CA or for TLS. */
export function isOnlyForTokens({ inventory }: Tree, container: PemContainer): boolean {
  if (container.uses.some(({ purpose }) => !purpose.startsWith('token-'))) return false;
  return (
    /^(sa|service-?accounts?)\b/.test(basename(containingFilePath(container))) ||
    publicKeysIn(container).every((publicKey) => certificatesFor(inventory, publicKey).length === 0)
  );
}

export const isKeyList = (tree: Tree, container: PemContainer): boolean =>
  container.keys.length === 0 && container.encoding === 'pem' && isOnlyForTokens(tree, container);
