import { dirname, resolve } from 'node:path';
import { PUBLIC_MODE } from '../../cluster/layout.ts';
import { asKeyFile } from '../../inventory/key-location.ts';
import {
  type Inventory,
  type InventoryFile,
  type KeyCopy,
  type Use,
} from '../../inventory/model.ts';
import { tokenKeys } from '../../inventory/pairing.ts';
import type { ComponentName } from '../../kubernetes/components.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { missingKeyError, mismatchedKeyError } from '../../signers/load.ts';
import { pemProtectedLike } from '../../signers/protect.ts';
import { PkiError } from '../../support/errors.ts';
import { memoized } from '../../support/memoized.ts';
import { keyFingerprint } from '../../x509/keys.ts';
import type { Reissue } from '../reissue/reissue.ts';
import { fileAt, type Tree, listCAs } from '../reissue/tree.ts';
import { editPodFlag, editUnitFlag } from './flag-edits.ts';
import type { RotatedKey, RotationStage } from './state.ts';

// CA and service-account rotations share this code for standby keys and for flags that must change.

/** The path, without extension, of the key that is on standby in `stage`. */
export function standbyStem(
  { stateDir }: Tree,
  { stem }: Pick<RotatedKey, 'stem'>,
  stage: RotationStage,
): string {
  return `${resolve(dirname(stateDir), stem)}-${stage === 'switched' ? 'previous' : 'next'}`;
}

const foldersInUse = memoized(
  ({ uses }: Inventory) =>
    new Set(
      uses.flatMap(({ file, component }) =>
        file && component && component.runBy !== 'assumed' ? file.names.map(dirname) : [],
      ),
    ),
);

/**
 * Sorts the copies of a key, the primary first. The standby key is stored beside that one, so it
 * must not be a backup.
 */
export function sortPrimaryFirst(
  { inventory, stateDir, clusterDir }: Tree,
  copies: KeyCopy[],
): KeyCopy[] {
  const rank = ({ file, container }: KeyCopy): string => {
    const name = file.names[0]!;
    const drawbacks = [
      container.embedded,
      !name.startsWith(clusterDir ? `${clusterDir}/ca/` : `${dirname(stateDir)}/`),
      !foldersInUse(inventory).has(dirname(name)),
      file.node,
    ];
    // Compare folder by folder, so that `pki` comes before `pki.bak`.
    return drawbacks.map((applies) => (applies ? 1 : 0)).join('') + name.replaceAll('/', '\0');
  };
  return copies.toSorted((a, b) => (rank(a) < rank(b) ? -1 : 1));
}

export const keyFileStem = (keyFile: string): string =>
  keyFile.replace(/([-_.]key)?\.(key|pem|der)$/, '');

/**
 * Creates a file, which must not exist. A `.key` is a secret that pruning the history never
 * deletes. If a component will read the file instead of `like`, it gets that file's mode and owner.
 */
export function createFile(
  { tree }: Reissue,
  path: string,
  content: string,
  reason: string,
  like?: InventoryFile,
): void {
  if (fileAt(tree, path) || tree.draft.original(path)) {
    throw new PkiError('FILE_EXISTS', `${tree.displayPath(path)}: is in the way of the rotation`, {
      hint: 'move it elsewhere',
    });
  }
  const kind = path.endsWith('.key') ? { precious: true } : { mode: PUBLIC_MODE };
  const attributes = like && { mode: like.mode, uid: like.uid, gid: like.gid };
  tree.draft.write(path, content, reason, { attributes, ...kind });
}

export function deleteFile({ tree }: Reissue, path: string, reason: string): void {
  const file = fileAt(tree, path);
  if (!file) return;
  const precious = file.containers.some(({ keys }) => keys.length > 0);
  tree.draft.write(path, null, reason, { precious });
}

/** A key as it is to be stored beside `peers`. */
export function protectLikeCopies(tree: Tree, key: OpenKey, peers: KeyCopy[]): Promise<string> {
  return pemProtectedLike(tree.keyring, key, peers.map(asKeyFile));
}

/** The public half of a key that a rotation names, if a CA or a list of token keys has it. */
export function findPublicKey({ inventory }: Tree, keyId: string): Buffer | undefined {
  return [
    ...listCAs(inventory).map(({ certificate }) => certificate),
    ...tokenKeys(inventory),
  ].find(({ publicKey }) => keyFingerprint(publicKey) === keyId)?.publicKey;
}

/** The key in a file that an earlier stage wrote. */
export async function readKeyAt(tree: Tree, path: string, keyId: string): Promise<OpenKey> {
  const owner = 'this rotation';
  const file = fileAt(tree, path);
  const copy = file?.containers[0]?.keys[0];
  if (!copy) throw file?.errors[0] ?? missingKeyError(owner, { place: tree.displayPath(path) });
  const key = await tree.keyring.open(asKeyFile(copy), findPublicKey(tree, keyId));
  const found = keyFingerprint(key.publicKey);
  if (found === keyId || tree.keyring.isPreviewKey(found)) return key;
  throw mismatchedKeyError(file!.path, owner);
}

/** Puts `key` in the place of each of `copies`, encrypted where that one is. */
export async function replaceKeys(
  reissue: Reissue,
  copies: KeyCopy[],
  key: OpenKey,
  reason: string,
): Promise<void> {
  const stored = await protectLikeCopies(reissue.tree, key, copies);
  for (const copy of copies)
    reissue.editor.replaceKey(copy, copy.key.encrypted ? stored : key.plainPem(), reason, true);
}

/** A flag that must name another file in the same folder, and that no manifest or unit here sets. */
export interface FlagChange {
  component: ComponentName;
  flag: string;
  /** The file's name. */
  file: string;
}

/** Points a component's flag at another file in the same folder. Returns what is left to do by hand. */
export function repointFlag({ editor }: Reissue, use: Use, name: string): FlagChange[] {
  const { component, flag, written } = use;
  if (!component || !written) return [];
  const edit = { flag, currentPath: written, newFileName: name };
  // A pod that mounts the one file would not see another.
  const isVisible = !component.mounts?.some(({ mountPath }) => mountPath === written);
  const edited =
    component.runBy === 'systemd'
      ? component.node.files.filter(
          (file) => ['unit', 'other'].includes(file.kind) && editUnitFlag(editor, file, edit),
        )
      : [component.source ?? []]
          .flat()
          .filter((pod) => isVisible && editPodFlag(editor, pod, edit));
  return edited.length > 0 ? [] : [{ component: component.name, flag, file: name }];
}
