import { basename, dirname, join } from 'node:path';
import type { OpenKey } from '../../signers/keyring.ts';
import { unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { suggest } from '../../support/wording.ts';
import type { Reissue } from '../reissue/reissue.ts';
import { fileAt, type Tree } from '../reissue/tree.ts';
import { findKeylessSites, type KeylessSite } from './detect/keyless.ts';
import { findRotations } from './detect/rotations.ts';
import { protectLikeCopies } from './files.ts';
import type { RotationKind, RotationStep } from './state.ts';

/** The step that has the standby key sign. Any other would drop the only key that is left. */
const stepToStandbyKey = ({ stage }: KeylessSite): RotationStep =>
  stage === 'switched' ? 'abort' : 'switch';

/** Adds the rotations whose signing key is lost. Only the user can tell that, with `force`. */
export function includeLostKeys(
  tree: Tree,
  kind: RotationKind,
  step: RotationStep,
  force: boolean,
): Tree {
  const known = tree.rotations.flatMap(({ keys }) => keys);
  const sites = findKeylessSites(tree.inventory, known, tree.stateDir).filter(
    (site) => site.kind === kind && tree.isSelected(site.standby!),
  );
  const refused = sites.find((site) => !force || site.goodCopy || step !== stepToStandbyKey(site));
  if (refused) throw unusableKeyError(tree, refused);
  const rotations = [...tree.rotations];
  for (const found of findRotations(tree.inventory, sites)) {
    const index = rotations.findIndex((each) => each.kind === kind && each.stage === found.stage);
    const same = rotations[index];
    if (same) rotations[index] = { ...same, keys: [...same.keys, ...found.keys] };
    else if (found.stage === 'switched') rotations.push(found);
    else rotations.unshift(found);
  }
  return { ...tree, rotations };
}

function unusableKeyError(tree: Tree, site: KeylessSite): PkiError {
  const { kind, lostKeyFile, goodCopy } = site;
  const file = fileAt(tree, lostKeyFile);
  const cause = file
    ? (file.containers[0]?.keys[0]?.key.damage() ?? 'cannot be read')
    : 'is not there';
  const wayOn = suggest(`rotate ${kind} ${stepToStandbyKey(site)}`, '--force');
  return new PkiError(
    file ? 'INVALID_KEY' : 'KEY_MISSING',
    `${tree.displayPath(lostKeyFile)}: ${cause}; it is the key that signs in this rotation`,
    {
      hint: goodCopy
        ? `restore it from ${goodCopy.file.path}, which is a good copy`
        : `restore it from a backup or a control plane; if every copy is lost, have the other key sign: ${wayOn}`,
    },
  );
}

/** Puts the standby key where the lost one was, and where other nodes' flags look for that one. */
export async function replaceLostKey(
  { tree, notes }: Reissue,
  lostKeyFile: string,
  standby: { path: string; key: OpenKey; publicFiles: string[] },
  reason: string,
): Promise<void> {
  const isUnusable = (path: string): boolean => {
    const key = fileAt(tree, path)?.containers[0]?.keys[0]?.key;
    return !key || (!key.encrypted && !key.load());
  };
  const { containers, mode, uid, gid } = fileAt(tree, standby.path)!;
  const stored = await protectLikeCopies(tree, standby.key, containers[0]!.keys);
  const options = { precious: true, attributes: { mode, uid, gid } };
  tree.draft.write(lostKeyFile, stored, reason, options);
  // In a cluster folder, the nodes' copies follow from `ca/`.
  const others = (tree.clusterDir ? [] : unique(standby.publicFiles))
    .map((publicFile) => join(dirname(publicFile), basename(lostKeyFile)))
    .filter((path) => path !== lostKeyFile && isUnusable(path))
    .filter((path) => tree.inventory.uses.some((use) => use.path === path));
  for (const path of others)
    tree.draft.write(path, standby.key.plainPem(), reason, { precious: true });
  notes.push(`${tree.displayPath(lostKeyFile)}: was lost, so this step cannot be taken back`);
}
