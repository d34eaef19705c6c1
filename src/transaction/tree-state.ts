import { dirname } from 'node:path';
import type { Inventory, InventoryFile } from '../inventory/model.ts';
import { tokenKeys } from '../inventory/pairing.ts';
import { isWithin } from '../inventory/scan/path-resolver.ts';
import { findCAKeyCopies } from '../lifecycle/reissue/keys.ts';
import { listCAs } from '../lifecycle/reissue/tree.ts';
import { readNotes } from '../lifecycle/rotate/note.ts';
import { chooseStateFolder } from '../store/find.ts';
import { nearestFolder } from './paths.ts';

/**
 * Chooses the state folder for files outside a cluster folder: an existing one among the paths, or
 * else a new one in the path that holds the CA key. The order of the paths does not matter. With
 * `movesKeys`, the history will hold keys, so it must stay with them.
 */
export function chooseStateDir(inventory: Inventory, paths: string[], movesKeys: boolean): string {
  const caKeys = listCAs(inventory).flatMap((ca) =>
    findCAKeyCopies(inventory, ca).map(({ file }) => file),
  );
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

  const folders = paths.map(nearestFolder).sort();
  const [nearestKey] = keys.map(({ names }) => names[0]!).sort(byDepth);
  const given = inventory.files.find(({ foundBy }) => foundBy === 'given')?.names[0];
  const mayBeApartFromKeys = !movesKeys || keys.length === 0;
  const withKeys = existing.filter((state) => containsAny(dirname(state), keys));
  return (
    withKeys.find((state) => readNotes(state).length > 0) ??
    withKeys[0] ??
    existing.find((state) => mayBeApartFromKeys && paths.some((path) => isWithin(state, path))) ??
    chooseStateFolder(
      folders.find((folder) => folder !== '/' && containsAny(folder, keys)) ??
        dirname(nearestKey ?? given ?? `${folders[0]}/.`),
    )
  );
}

const byDepth = (a: string, b: string): number =>
  a.split('/').length - b.split('/').length || a.localeCompare(b);
