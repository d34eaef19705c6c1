import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { FoundCertificate, InventoryFile } from '../../inventory/model.ts';
import { isWithin } from '../../inventory/scan/path-resolver.ts';
import { formatDate } from '../../support/duration.ts';
import { PkiError } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { option, suggest } from '../../support/wording.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { Reissue } from '../reissue/reissue.ts';
import { fileAt, type Tree } from '../reissue/tree.ts';
import { dropAuthorities, swapAuthorities, writeChain } from './ca/stages.ts';
import { refuseIfSignsTokens, confirmTokenKeyIsSeparate } from './ca/choice.ts';
import { dropLeftOverAuthorities } from './ca/earlier.ts';
import { startCARotation, type StartOptions } from './ca/start.ts';
import { refuseHiddenRotations } from './detect/hidden.ts';
import { type FlagChange, standbyStem } from './files.ts';
import { refuseHalfWrittenSwitch } from './half-written.ts';
import { includeLostKeys } from './lost-key.ts';
import { readNotes } from './note.ts';
import type { StageMove } from './rollout.ts';
import { readSavedRollout } from './saved-rollout.ts';
import { dropTokenKey, refuseOutdatedSigner } from './service-account/drop.ts';
import { publishTokenKey } from './service-account/start.ts';
import { swapTokenKeys } from './service-account/switch.ts';
import {
  nextStageCommand,
  type RotatedKey,
  type Rotation,
  type RotationKind,
  type RotationStep,
} from './state.ts';
import { requireAuthority } from './ca/trust.ts';

export interface StageOptions extends StartOptions {
  /** The file of the key that signs service-account tokens now. */
  key?: string;
}

export interface StagePlan {
  move: StageMove;
  reissue: Reissue;
  /** The state after the stage. For `drop`, which ends the rotation, the state before it. */
  rotation: Rotation;
  /** The state before the stage. There is none before `start`. */
  before: Rotation | undefined;
  flags: FlagChange[];
  /** The certificates that are left to their kubelets. */
  rotating: FoundCertificate[];
  /** The CAs that `start` brings in. */
  incoming: Certificate[];
}

const KIND_NAMES = { ca: 'the CAs', sa: 'the service-account key' };

/** Works out one step of a rotation. Writes nothing. */
export async function planStage(
  given: Tree,
  kind: RotationKind,
  step: RotationStep,
  options: StageOptions,
): Promise<StagePlan> {
  const { force = false } = options;
  const tree = includeLostKeys(includeWholeNodes(given), kind, step, force);
  const leftOut = refuseHiddenRotations(tree, kind, force);
  const before = checkStepAllowed(tree, kind, step);
  if (!force) refusePartialView(tree, before);
  const reissue = new Reissue(
    tree,
    (file) => tree.isSelected(file) || tree.refreshOnlyFiles.has(file),
  );
  reissue.notes.push(...leftOut);
  const defaults = { reissue, before, flags: [], rotating: [], incoming: [] };
  const since = tree.now.toISOString();

  if (!before) {
    const { keys, ...started } =
      kind === 'ca'
        ? await startCARotation(reissue, options)
        : await publishTokenKey(reissue, options.key);
    const nodes = tree.inventory.nodes.filter(
      ({ clusterDir, components, files }) =>
        !clusterDir && components.length > 0 && files.some(tree.isSelected),
    );
    const paths = nodes.map(({ dir }) => dir);
    const stage: StagePlan = {
      ...defaults,
      ...started,
      move: 'trust',
      rotation: confirmTokenKeyIsSeparate(
        tree,
        { kind, stage: 'started', since, keys, paths },
        force,
      ),
    };
    stage.incoming.forEach((next, i) =>
      writeChain(reissue, keys[i]!, [requireAuthority(tree, keys[i]!.from).certificate, next]),
    );
    noteLostSwitch(reissue, stage.rotation);
    return stage;
  }
  if (step === 'finish' || (step === 'abort' && before.stage !== 'switched')) {
    if (kind === 'sa' && !force) refuseOutdatedSigner(tree, before);
    if (kind === 'ca' && step === 'finish' && !force) refuseHalfWrittenSwitch(tree, before);
    if (kind === 'ca' && step === 'finish') dropLeftOverAuthorities(reissue, before, force);
    (kind === 'ca' ? dropAuthorities : dropTokenKey)(reissue, before);
    return { ...defaults, move: 'drop', rotation: before };
  }
  const stage = step === 'switch' ? 'switched' : 'reverted';
  // Check again: the files may show which key signs tokens, although they did not at `start`.
  const replacesKeys = kind === 'ca' && step === 'switch';
  if (replacesKeys)
    for (const { from } of before.keys) refuseIfSignsTokens(tree, requireAuthority(tree, from));
  const confirmed = replacesKeys ? confirmTokenKeyIsSeparate(tree, before, force) : before;
  const swapped =
    kind === 'ca'
      ? await swapAuthorities(reissue, before, stage)
      : { flags: await swapTokenKeys(reissue, before, stage) };
  return { ...defaults, ...swapped, move: 'sign', rotation: { ...confirmed, stage, since } };
}

/** After a backup was unpacked over a rotation, the nodes may be further than the files. */
function noteLostSwitch({ tree, notes }: Reissue, { kind, keys }: Rotation): void {
  const earlier = readNotes(tree.stateDir).find((note) => note.kind === kind);
  const isLost = ({ from, to }: RotatedKey): boolean =>
    keys.some((key) => key.from === from && key.to !== to);
  if (earlier?.stage === 'switched' && earlier.keys.some(isLost))
    notes.push(
      `these files are older than the switch of ${formatDate(earlier.since)}. A node that took that switch and one that takes this stage refuse each other, so install all of each node's files, on all nodes at once`,
    );
}

/** A stage covers all of a cluster folder, and all of a node whose CA or key was named. */
function includeWholeNodes(tree: Tree): Tree {
  const { inventory, clusterDir } = tree;
  const isNamedSigningFile = ({ foundBy, kind, containers, uses }: InventoryFile): boolean =>
    foundBy === 'given' &&
    kind === 'credentials' &&
    (containers[0]!.certificates[0]?.certificate.isCA ||
      uses.some(({ purpose }) => purpose === 'token-signing'));
  const nodes = new Set(
    inventory.files.filter(isNamedSigningFile).flatMap(({ node }) => node ?? []),
  );
  const isSelected = (file: InventoryFile): boolean =>
    tree.isSelected(file) ||
    (file.node !== undefined && nodes.has(file.node) && !tree.refreshOnlyFiles.has(file)) ||
    (clusterDir !== undefined && isWithin(file.names[0]!, clusterDir));
  return { ...tree, isSelected };
}

/** The rotation under way, if `step` is one that its stage allows. */
function checkStepAllowed(
  tree: Tree,
  kind: RotationKind,
  step: RotationStep,
): Rotation | undefined {
  const rotations = tree.rotations.filter((each) => each.kind === kind);
  // Where the CAs are at different stages, an abort first takes back those that have switched.
  const rotation = step === 'abort' ? rotations.at(-1) : rotations[0];
  const root = tree.displayPath(dirname(tree.stateDir));
  if (!rotation) {
    if (step === 'start') return undefined;
    throw new PkiError(
      'ROTATION_STAGE',
      `${root}: no rotation of ${KIND_NAMES[kind]} is under way`,
      {
        hint: `give the PATHs that it was started with, or begin one: ${suggest(`rotate ${kind} start`)}`,
      },
    );
  }
  const forward = rotation.stage === 'switched' ? 'finish' : 'switch';
  if (step === forward || step === 'abort') return rotation;
  // A step that was killed and then completed has never printed its roll-out.
  const isSaved = readSavedRollout(tree.stateDir, kind)?.stage === rotation.stage;
  const show = isSaved ? `to see its roll-out: ${suggest(`rotate ${kind} show`)}; ` : '';
  throw new PkiError(
    'ROTATION_STAGE',
    `${root}: cannot ${step}: the rotation of ${KIND_NAMES[kind]} is at the stage "${rotation.stage}"`,
    {
      hint: `${show}once that stage is rolled out: ${suggest(nextStageCommand(rotation))}`,
    },
  );
}

/** A stage that missed a file or a node would leave it out of step with the rest. */
function refusePartialView(tree: Tree, rotation: Rotation | undefined): void {
  const problem = tree.inventory.problems.find(({ kind }) => kind !== 'dangling');
  if (problem) {
    throw new PkiError(
      'ROTATION_REFUSED',
      `${problem.message}; the stage would miss what it holds`,
      {
        hint: `${problem.hint ?? 'repair it or move it away'}; ${option('force')} goes on without it`,
      },
    );
  }
  const seen = new Set(tree.inventory.nodes.map(({ dir }) => dir));
  const unseenKeys = readNotes(tree.stateDir)
    .filter(({ kind }) => kind === rotation?.kind)
    .flatMap(({ keys, stage }) => keys.map((key) => `${standbyStem(key, stage)}.key`))
    .filter((path) => !fileAt(tree, path) && existsSync(path));
  const missing = [
    ...(rotation?.paths ?? []).filter((dir) => !seen.has(dir) && existsSync(dir)),
    ...unseenKeys.map(dirname),
  ];
  if (missing.length === 0) return;
  throw new PkiError(
    'ROTATION_REFUSED',
    `the rotation was started on ${abridge(missing.map(tree.displayPath))} too`,
    {
      hint: `give each stage the same PATHs; ${option('force')} goes on without them`,
    },
  );
}
