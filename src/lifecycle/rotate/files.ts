import { dirname } from 'node:path';
import { PUBLIC_MODE } from '../../cluster/layout.ts';
import { asKeyFile } from '../../inventory/key-location.ts';
import {
  type Inventory,
  type InventoryFile,
  type KeyCopy,
  type Use,
} from '../../inventory/model.ts';
import { publicKeysIn } from '../../inventory/pairing.ts';
import type { ComponentName } from '../../kubernetes/components.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { missingKeyError, mismatchedKeyError } from '../../signers/load.ts';
import { pemProtectedLike } from '../../signers/protect.ts';
import { PkiError } from '../../support/errors.ts';
import { memoized } from '../../support/memoized.ts';
import { suggest } from '../../support/wording.ts';
import { keyFingerprint } from '../../x509/keys.ts';
import type { Reissue } from '../reissue/reissue.ts';
import { fileAt, type Tree } from '../reissue/tree.ts';
import { findPublicKey } from './detect/site.ts';
import { editPodFlag, editUnitFlag } from './flag-edits.ts';
import {
  isSignerFile,
  isStandbyFile,
  type RotatedKey,
  type Rotation,
  type RotationStage,
} from './state.ts';

// CA and service-account rotations share this code for standby keys and for flags that must change.

/** The path, without extension, of the key that is on standby in `stage`. */
export function standbyStem({ stem }: Pick<RotatedKey, 'stem'>, stage: RotationStage): string {
  return `${stem}-${stage === 'switched' ? 'previous' : 'next'}`;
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

/**
 * Creates a file. It may replace only what an earlier rotation left over, as after a backup was
 * restored. A `.key` is a secret that pruning the history never deletes. If a component will read
 * the file instead of `like`, it gets that file's mode and owner.
 */
export function draftNewFile(
  { tree, notes }: Reissue,
  path: string,
  content: string,
  reason: string,
  like?: InventoryFile,
): void {
  const existing = fileAt(tree, path);
  const isLeftOver =
    existing?.uses.every(({ purpose }) => purpose === 'signer') &&
    (isStandbyFile(path) || isSignerFile(path));
  if (existing && isLeftOver)
    notes.push(`${existing.path}: was left over, and is replaced; the history keeps it`);
  else if (existing || tree.draft.original(path)) {
    throw new PkiError('FILE_EXISTS', `${tree.displayPath(path)}: is in the way of the rotation`, {
      hint: 'move it elsewhere',
    });
  }
  const kind = path.endsWith('.key') ? { precious: true } : { mode: PUBLIC_MODE };
  const attributes = like && { mode: like.mode, uid: like.uid, gid: like.gid };
  tree.draft.write(path, content, reason, { attributes, ...kind });
}

export function draftDeletion({ tree }: Reissue, path: string, reason: string): void {
  const file = fileAt(tree, path);
  if (!file) return;
  const precious = file.containers.some(({ keys }) => keys.length > 0);
  tree.draft.write(path, null, reason, { precious });
}

/** Deletes each standby file, at any of the key's stems, that holds its old or new key. */
export function deleteStandbyFiles(reissue: Reissue, key: RotatedKey, reason: string): void {
  const { tree } = reissue;
  for (const stem of [key.stem, ...key.otherStems])
    for (const name of [`${stem}-next`, `${stem}-previous`]) {
      const [certificate, keyFile] = [fileAt(tree, `${name}.crt`), fileAt(tree, `${name}.key`)];
      const ids = [certificate, keyFile]
        .flatMap((file) => file?.containers.flatMap(publicKeysIn) ?? [])
        .map((publicKey) => keyFingerprint(publicKey));
      // An encrypted token key cannot be compared; any in this place is one of the rotation's.
      if (ids.some((id) => id !== key.from && id !== key.to)) continue;
      for (const file of [`${name}.crt`, `${name}.key`])
        if (!tree.draft.wasWritten(file)) draftDeletion(reissue, file, reason);
    }
}

/** A stage cannot swap keys if the standby key is gone or damaged, but the rotation can still end. */
export function requireStandbyKey(
  tree: Tree,
  path: string,
  { kind, stage }: Pick<Rotation, 'kind' | 'stage'>,
): void {
  const file = fileAt(tree, path);
  const damage = file?.containers[0]?.keys[0]?.key.damage();
  if (file && !damage) return;
  const step = stage === 'switched' ? 'finish' : 'abort';
  throw new PkiError(
    damage ? 'INVALID_KEY' : 'KEY_MISSING',
    `${tree.displayPath(path)}: ${damage ?? 'no such file'}`,
    {
      hint: `restore it, or end the rotation without it: ${suggest(`rotate ${kind} ${step}`)}`,
    },
  );
}

/** A key as it is to be stored beside `peers`. */
export function protectLikeCopies(tree: Tree, key: OpenKey, peers: KeyCopy[]): Promise<string> {
  return pemProtectedLike(tree.keyring, key, peers.map(asKeyFile));
}

/** The key in a file that an earlier stage wrote. */
export async function readKeyAt(tree: Tree, path: string, keyId: string): Promise<OpenKey> {
  const owner = 'this rotation';
  const file = fileAt(tree, path);
  const copy = file?.containers[0]?.keys[0];
  if (!copy) throw file?.errors[0] ?? missingKeyError(owner, { place: tree.displayPath(path) });
  const key = await tree.keyring.open(asKeyFile(copy), findPublicKey(tree.inventory, keyId));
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
  const place = component.places.get(flag);
  // Other settings may share a variable, so one is not ours to change.
  const file = isVisible && !place?.variable ? place?.file : undefined;
  const editFlag = file?.kind === 'manifest' ? editPodFlag : editUnitFlag;
  return file && editFlag(editor, file, edit)
    ? []
    : [{ component: component.name, flag, file: name }];
}
