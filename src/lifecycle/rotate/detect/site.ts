import { dirname } from 'node:path';
import type { Inventory, InventoryFile, KeyCopy, PemContainer } from '../../../inventory/model.ts';
import { filesByName, keyBeside, keysFor, tokenKeys } from '../../../inventory/pairing.ts';
import { isWithin } from '../../../inventory/scan/path-resolver.ts';
import { realPath } from '../../../store/targets.ts';
import { groupBy } from '../../../support/collections.ts';
import { memoized } from '../../../support/memoized.ts';
import { keyFingerprint } from '../../../x509/keys.ts';
import { listCAs } from '../../reissue/tree.ts';
import type { SavedKey } from '../note.ts';
import {
  isStandbyFile,
  keyFileStem,
  REVERTED_MARK,
  type RotatedKey,
  type RotationKind,
  type RotationStage,
} from '../state.ts';

/** A place where a signing key and the files beside it show a rotation. */
export interface Site extends Omit<RotatedKey, 'otherStems'> {
  kind: RotationKind;
  stage: RotationStage;
  /** The key that signs, or its public half if the key is lost. */
  signer: Pick<KeyCopy, 'file'>;
  /** The file that holds the other key or its certificate, if it is still there. */
  standby: InventoryFile | undefined;
  /** What a saved note says of the same two keys. */
  saved: SavedKey | undefined;
  /** Encrypted keys that must be opened before a change may rely on this site. */
  unproven: { copy: KeyCopy; presumed: Buffer }[];
}

/** What a search for sites may use. */
export interface Evidence {
  inventory: Inventory;
  savedKeys: SavedKey[];
  /** The public halves of the encrypted keys that have been opened. */
  opened: Map<KeyCopy, Buffer>;
}

const filesByFolder = memoized((inventory: Inventory) =>
  groupBy([...filesByName(inventory)], ([name]) => dirname(name)),
);

/** Each file of a folder, with its name there. */
export const filesInFolder = (inventory: Inventory, folder: string): [string, InventoryFile][] =>
  filesByFolder(inventory).get(folder) ?? [];

export const isInClusterFolder = ({ clusterDirs }: Inventory, path: string): boolean =>
  clusterDirs.some((dir) => isWithin(path, dir));

/**
 * The private keys that are kept in a folder, each with its stem, apart from those on standby. A
 * mere link to another folder's key does not count, since anyone can make one.
 */
export function keysInFolder(inventory: Inventory, folder: string): [string, KeyCopy][] {
  return filesInFolder(inventory, folder)
    .filter(([name, file]) => !isStandbyFile(name) && isKeptIn(file, folder))
    .flatMap(([name, { containers }]) =>
      containers.flatMap(({ keys }) =>
        keys.map((copy): [string, KeyCopy] => [keyFileStem(name), copy]),
      ),
    );
}

/** A key that may be the one that signs, and the folder whose trust files speak for it. */
export interface SigningKey {
  signer: KeyCopy;
  folder: string;
}

/**
 * The keys at `stem`. If only this node was restored from a backup after a switch, the new key still
 * signs on the others; the note that lies here says which key that is.
 */
export function signingKeysFor({ inventory, savedKeys }: Evidence, stem: string): SigningKey[] {
  const folder = dirname(stem);
  const own = keysInFolder(inventory, folder).flatMap(([keyStem, signer]) =>
    keyStem === stem ? { signer, folder } : [],
  );
  const saved = savedKeys.find((each) => each.stem === stem && each.liesWithKey);
  if (saved?.note.stage !== 'switched' || isInClusterFolder(inventory, stem)) return own;
  const publicKey = findPublicKey(inventory, saved.to);
  const signer = (publicKey ? keysFor(inventory, publicKey) : []).find(
    ({ file }) => !isStandbyFile(file.names[0]!),
  );
  return signer ? [...own, { signer, folder: dirname(signer.file.names[0]!) }] : own;
}

/** The public half of a key that a rotation names, if a CA or a list of token keys has it. */
export function findPublicKey(inventory: Inventory, keyId: string): Buffer | undefined {
  return [
    ...listCAs(inventory).map(({ certificate }) => certificate),
    ...tokenKeys(inventory),
  ].find(({ publicKey }) => keyFingerprint(publicKey) === keyId)?.publicKey;
}

export const isKeptIn = (file: InventoryFile, folder: string): boolean =>
  file.names.every((name) => isWithin(name, folder)) || isWithin(file.realPath, realPath(folder));

/** A damaged key counts as a lost one, so the rotation can still end without it. */
export function standbyKeyAt(inventory: Inventory, path: string): KeyCopy | undefined {
  const file = filesByName(inventory).get(path);
  const copy = file && isKeptIn(file, dirname(path)) ? file.containers[0]?.keys[0] : undefined;
  return copy?.key.damage() ? undefined : copy;
}

/** Each encrypted CA key, with the public key of the certificate that it lies beside. */
export const encryptedCAKeys = memoized((inventory: Inventory): Map<KeyCopy, Buffer> => {
  if (!inventory.keys.some(({ key }) => key.encrypted)) return new Map();
  return new Map(
    listCAs(inventory)
      .flatMap(({ copies }) => copies.filter(({ container }) => !container.embedded))
      .flatMap((copy) => {
        const beside = keyBeside(inventory, copy);
        return beside.state === 'encrypted' ? [[beside.copy, copy.certificate.publicKey]] : [];
      }),
  );
});

/** A key's public half, as far as it is known without a passphrase. */
export function knownPublicKey({ inventory, opened }: Evidence, copy: KeyCopy): Buffer | undefined {
  if (!copy.key.encrypted) return copy.key.load()?.publicKey;
  return opened.get(copy) ?? encryptedCAKeys(inventory).get(copy);
}

/**
 * Of the files that say what is trusted, those nearest to a key: in its folder, or else on its
 * node. Only these show the stage, as another node's may be outdated or forged.
 */
export function nearestToKey(
  trust: PemContainer[],
  { signer, folder }: SigningKey,
): PemContainer[] {
  const inFolder = trust.filter(({ file }) => file.names.some((name) => dirname(name) === folder));
  if (inFolder.length > 0) return inFolder;
  const onNode = trust.filter(({ file }) => file.node === signer.file.node);
  return onNode.length > 0 ? onNode : trust;
}

/** The stage in which the old key signs. An earlier release marked a reversal in the note alone. */
export function stageWhileOldSigns(
  standby: InventoryFile | undefined,
  saved: SavedKey | undefined,
): RotationStage {
  const isReverted = standby?.bytes.includes(REVERTED_MARK) || saved?.note.stage === 'reverted';
  return isReverted ? 'reverted' : 'started';
}
