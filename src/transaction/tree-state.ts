import { dirname } from 'node:path';
import type { FoundCertificate, Inventory, InventoryFile } from '../inventory/model.ts';
import { tokenKeys } from '../inventory/pairing.ts';
import { isWithin } from '../inventory/scan/places.ts';
import { keyIdOf } from '../lifecycle/reissue/issuance.ts';
import { everyKeyOf } from '../lifecycle/reissue/keys.ts';
import { casOf } from '../lifecycle/reissue/tree.ts';
import { readRotations } from '../lifecycle/rotate/state.ts';
import { stateFolderIn } from '../store/find.ts';
import { PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';
import { folderOf } from './paths.ts';

/**
 * The state folder of a tree that is no cluster folder: the one among the paths, else a new one in
 * the path that holds the CA key, in any order. History that `movesKeys` stays with those keys.
 */
export function stateDirOf(inventory: Inventory, paths: string[], movesKeys: boolean): string {
  const keyFilesOf = (cas: FoundCertificate[]): InventoryFile[] =>
    cas.flatMap((ca) => everyKeyOf(inventory, ca).map(({ file }) => file));
  const caKeys = keyFilesOf(casOf(inventory));
  const keys =
    caKeys.length > 0
      ? caKeys
      : tokenKeys(inventory).flatMap(({ signs }) => signs.map(({ file }) => file));
  const holds = (folder: string, files: InventoryFile[]): boolean =>
    files.some(
      ({ names, realPath }) =>
        isWithin(realPath, folder) || names.every((name) => isWithin(name, folder)),
    );
  // By folder, so that the state in `pki` comes before its copy in `pki.bak`.
  const existing = inventory.stateDirs.toSorted((a, b) => (dirname(a) < dirname(b) ? -1 : 1));

  const rotating = existing.find((state) => readRotations(state).length > 0);
  if (rotating) {
    // Else a worker's copy could bring a "rotation" that has the real CA sign what another did.
    const isElsewhere = (keyId: string): boolean => {
      const files = keyFilesOf(casOf(inventory).filter((ca) => keyIdOf(ca.certificate) === keyId));
      return files.length > 0 && !holds(dirname(rotating), files);
    };
    const rotated = readRotations(rotating).flatMap((rotation) =>
      rotation.kind === 'ca' ? rotation.keys : [],
    );
    if (!rotated.some(({ from, to }) => isElsewhere(from) || isElsewhere(to))) return rotating;
    throw new PkiError(
      'STATE_DAMAGED',
      `${rotating}: has a rotation of a CA whose key is kept elsewhere`,
      {
        hint: `if that is a copy, delete it; if you started the rotation there, name it with ${option('stateDir')}`,
      },
    );
  }

  const folders = paths.map(folderOf).sort();
  const [nearestKey] = keys.map(({ names }) => names[0]!).sort(byDepth);
  const given = inventory.files.find(({ reach }) => reach === 'given')?.names[0];
  const mayBeApart = !movesKeys || keys.length === 0;
  return (
    existing.find((state) => holds(dirname(state), keys)) ??
    existing.find((state) => mayBeApart && paths.some((path) => isWithin(state, path))) ??
    stateFolderIn(
      folders.find((folder) => folder !== '/' && holds(folder, keys)) ??
        dirname(nearestKey ?? given ?? `${folders[0]}/.`),
    )
  );
}

const byDepth = (a: string, b: string): number =>
  a.split('/').length - b.split('/').length || a.localeCompare(b);
