import { dirname } from 'node:path';
import type { FoundCertificate, Inventory, InventoryFile } from '../inventory/model.ts';
import { tokenKeys } from '../inventory/pairing.ts';
import { isWithin } from '../inventory/scan/path-resolver.ts';
import { certificateKeyId } from '../lifecycle/reissue/record-events.ts';
import { findCAKeyCopies } from '../lifecycle/reissue/keys.ts';
import { listCAs } from '../lifecycle/reissue/tree.ts';
import { readRotations } from '../lifecycle/rotate/state.ts';
import { chooseStateFolder } from '../store/find.ts';
import { PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';
import { nearestFolder } from './paths.ts';

/**
 * Chooses the state folder for files outside a cluster folder: an existing one among the paths, or
 * else a new one in the path that holds the CA key. The order of the paths does not matter. With
 * `movesKeys`, the history will hold keys, so it must stay with them.
 */
export function chooseStateDir(inventory: Inventory, paths: string[], movesKeys: boolean): string {
  const findKeyFiles = (cas: FoundCertificate[]): InventoryFile[] =>
    cas.flatMap((ca) => findCAKeyCopies(inventory, ca).map(({ file }) => file));
  const caKeys = findKeyFiles(listCAs(inventory));
  const keys =
    caKeys.length > 0
      ? caKeys
      : tokenKeys(inventory).flatMap(({ signs }) => signs.map(({ file }) => file));
  const containsAny = (folder: string, files: InventoryFile[]): boolean =>
    files.some(
      ({ names, realPath }) =>
        isWithin(realPath, folder) || names.every((name) => isWithin(name, folder)),
    );
  // Sort by folder, so that the state in `pki` comes before its copy in `pki.bak`.
  const existing = inventory.stateDirs.toSorted((a, b) => (dirname(a) < dirname(b) ? -1 : 1));

  const rotationStateDir = existing.find((state) => readRotations(state).length > 0);
  if (rotationStateDir) {
    // Trust rotation state only if it is stored with the CA key. Otherwise a worker's files could
    // fake a rotation, and make the real CA reissue certificates that another CA signed.
    const isElsewhere = (keyId: string): boolean => {
      const files = findKeyFiles(
        listCAs(inventory).filter((ca) => certificateKeyId(ca.certificate) === keyId),
      );
      return files.length > 0 && !containsAny(dirname(rotationStateDir), files);
    };
    const rotated = readRotations(rotationStateDir).flatMap((rotation) =>
      rotation.kind === 'ca' ? rotation.keys : [],
    );
    if (!rotated.some(({ from, to }) => isElsewhere(from) || isElsewhere(to)))
      return rotationStateDir;
    throw new PkiError(
      'STATE_DAMAGED',
      `${rotationStateDir}: has a rotation of a CA whose key is kept elsewhere`,
      {
        hint: `if that is a copy, delete it; if you started the rotation there, name it with ${option('stateDir')}`,
      },
    );
  }

  const folders = paths.map(nearestFolder).sort();
  const [nearestKey] = keys.map(({ names }) => names[0]!).sort(byDepth);
  const given = inventory.files.find(({ foundBy }) => foundBy === 'given')?.names[0];
  const mayBeApartFromKeys = !movesKeys || keys.length === 0;
  return (
    existing.find((state) => containsAny(dirname(state), keys)) ??
    existing.find((state) => mayBeApartFromKeys && paths.some((path) => isWithin(state, path))) ??
    chooseStateFolder(
      folders.find((folder) => folder !== '/' && containsAny(folder, keys)) ??
        dirname(nearestKey ?? given ?? `${folders[0]}/.`),
    )
  );
}

const byDepth = (a: string, b: string): number =>
  a.split('/').length - b.split('/').length || a.localeCompare(b);
