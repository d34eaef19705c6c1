import { dirname, join } from 'node:path';
import type { KeyCopy } from '../../../inventory/model.ts';
import { unique } from '../../../support/collections.ts';
import { PkiError } from '../../../support/errors.ts';
import { keyFingerprint } from '../../../x509/keys.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import { fileAt } from '../../reissue/tree.ts';
import {
  draftNewFile,
  draftDeletion,
  type FlagChange,
  readKeyAt,
  replaceKeys,
  deleteStandbyFiles,
  requireStandbyKey,
  standbyStem,
  protectLikeCopies,
} from '../files.ts';
import { replaceLostKey } from '../lost-key.ts';
import {
  signingAndStandbyKeys,
  standbyHeading,
  type Rotation,
  type RotationStage,
} from '../state.ts';
import { appendKey, repointAll } from './edits.ts';
import {
  SA_KEY_FILE,
  containingFilePath,
  openTokenKey,
  findTokenSigners,
  findVerifiers,
  isOnlyForTokens,
  isKeyList,
} from './find.ts';

const SIGNING_FLAGS = [
  { component: 'kube-apiserver', flag: 'service-account-signing-key-file' },
  { component: 'kube-controller-manager', flag: 'service-account-private-key-file' },
] as const;

/** A node that missed a stage would refuse every token, its own among them. */
function addKeyToOutdatedLists(reissue: Reissue, idle: string, incoming: Buffer): void {
  const { tree, notes } = reissue;
  const ready = findVerifiers(tree, keyFingerprint(incoming));
  for (const list of findVerifiers(tree, idle)) {
    if (ready.includes(list) || !isKeyList(tree, list)) continue;
    appendKey(reissue, list, incoming, 'verifies with the key that signs');
    notes.push(`${list.file.path}: lacked the key that signs now; roll its node out first`);
  }
}

/**
 * Swaps the signing key and the standby key. A key that has another use stays in its file, and the
 * flags are pointed at a different file.
 */
export async function swapTokenKeys(
  reissue: Reissue,
  rotation: Rotation,
  stage: RotationStage,
): Promise<FlagChange[]> {
  const { tree } = reissue;
  const key = rotation.keys[0]!;
  const { signing, standby } = signingAndStandbyKeys(key, stage);
  const [from, to] = [rotation.stage, stage].map((each) => `${standbyStem(key, each)}.key`) as [
    string,
    string,
  ];
  const isForward = stage === 'switched';
  const reason = isForward ? 'the new key signs' : 'the old key signs again';
  if (key.lostKeyFile) {
    const incoming = await readKeyAt(tree, from, signing);
    const publicFiles = findVerifiers(tree, standby).map(containingFilePath);
    addKeyToOutdatedLists(reissue, standby, incoming.publicKey);
    await replaceLostKey(
      reissue,
      key.lostKeyFile,
      { path: from, key: incoming, publicFiles },
      reason,
    );
    deleteStandbyFiles(reissue, key, 'now in use');
    return [];
  }
  const copies = (await findTokenSigners(tree)).get(standby) ?? [];
  const keyFolder = dirname(from);
  const outgoing = copies[0] && (await openTokenKey(tree, copies[0]));
  if (!outgoing && !(key.shared && isForward))
    throw new PkiError(
      'KEY_MISSING',
      `${tree.displayPath(keyFolder)}: the service-account key that signs is gone`,
      { hint: 'restore it from a backup or a control plane' },
    );
  const source = key.shared && !isForward ? join(keyFolder, key.shared) : from;
  requireStandbyKey(tree, source, rotation);
  const incoming = await readKeyAt(tree, source, signing);
  addKeyToOutdatedLists(reissue, standby, incoming.publicKey);

  const sharedBeside = (copy: KeyCopy): boolean =>
    isForward
      ? !isOnlyForTokens(tree, copy.container)
      : !!key.shared && !!fileAt(tree, join(dirname(containingFilePath(copy)), key.shared));
  const moving = copies.filter(sharedBeside);
  await replaceKeys(
    reissue,
    copies.filter((copy) => !moving.includes(copy)),
    incoming,
    reason,
  );
  if (!(key.shared && isForward))
    draftNewFile(
      reissue,
      to,
      standbyHeading(stage) + (await protectLikeCopies(tree, outgoing!, copies)),
      'kept for the next stage',
    );
  deleteStandbyFiles(reissue, key, 'now in use');
  if (!key.shared && moving.length === 0) return [];

  const name = isForward ? SA_KEY_FILE : key.shared!;
  for (const folder of unique([
    keyFolder,
    ...moving.map((copy) => dirname(containingFilePath(copy))),
  ])) {
    const like = fileAt(tree, join(folder, key.shared ?? ''));
    if (isForward)
      draftNewFile(reissue, join(folder, SA_KEY_FILE), incoming.plainPem(), reason, like);
    else draftDeletion(reissue, join(folder, SA_KEY_FILE), reason);
  }
  const isNamed = moving.some(({ container }) =>
    container.uses.some(({ purpose }) => purpose === 'token-signing'),
  );
  return isNamed
    ? moving.flatMap(({ container }) => repointAll(reissue, container, 'token-signing', name))
    : SIGNING_FLAGS.map((flag) => ({ ...flag, file: name }));
}
