import { basename, dirname, join, resolve } from 'node:path';
import { asKeyFile } from '../../inventory/key-location.ts';
import type { Holder, KeyCopy } from '../../inventory/model.ts';
import { certificatesFor, publicKeysIn, tokenKeys } from '../../inventory/pairing.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { newKey } from '../../signers/protect.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { option } from '../../support/wording.ts';
import { keyFingerprint, publicKeyPem, algorithmOf } from '../../x509/keys.ts';
import { algorithmLike } from '../reissue/keys.ts';
import type { Reissue } from '../reissue/reissue.ts';
import { clusterOf } from '../reissue/standing.ts';
import { fileAt, recordedPath, type Tree } from '../reissue/tree.ts';
import {
  createFile,
  deleteFile,
  type FlagChange,
  homeFirst,
  readKeyAt,
  replaceKeys,
  repoint,
  stemOf,
  waitingStem,
  protectedLikeCopies,
  findPublicKey,
} from './files.ts';
import { partsOf, type RotatedKey, type Rotation, type RotationStage } from './state.ts';

const SA_KEY_FILE = 'sa.key';
const SA_PUBLIC_KEYS_FILE = 'sa.pub';
const SIGNING_FLAGS = [
  { component: 'kube-apiserver', flag: 'service-account-signing-key-file' },
  { component: 'kube-controller-manager', flag: 'service-account-private-key-file' },
] as const;

const nameOf = ({ file }: { file: Holder['file'] }): string => file.names[0]!;

function openTokenKey(tree: Tree, copy: KeyCopy): Promise<OpenKey> {
  return tree.keyring.open(asKeyFile(copy), presumedSigningKey(tree, copy));
}

/**
 * The public key that probably belongs to `copy`. In a rotation it is the signing key. Otherwise it
 * is the first verifying key beside `copy`, or failing that, anywhere.
 */
function presumedSigningKey(tree: Tree, copy: KeyCopy): Buffer | undefined {
  const rotation = tree.rotations.find(({ kind }) => kind === 'sa');
  if (rotation) return findPublicKey(tree, partsOf(rotation.keys[0]!, rotation.stage).signing);
  const list = fileAt(tree, `${stemOf(nameOf(copy))}.pub`)?.holders[0];
  return (list && publicKeysIn(list)[0]) ?? tokenKeys(tree.inventory)[0]?.publicKey;
}

/** The copies of the keys that sign tokens, by each key's fingerprint; that of `ca/` first. */
async function findSigners(tree: Tree): Promise<Map<string, KeyCopy[]>> {
  const { inventory } = tree;
  const encryptedKeys = inventory.keys.filter(
    ({ key, file }) =>
      key.encrypted &&
      (basename(file.path) === SA_KEY_FILE ||
        file.uses.some(({ purpose }) => purpose === 'token-signing')),
  );
  const plain = tokenKeys(inventory).flatMap(({ signs }) => signs.map(({ keys }) => keys[0]!));
  const copies = homeFirst(tree, [...plain, ...encryptedKeys]).filter(({ file }) =>
    tree.isAsked(file),
  );
  const ids = new Map<KeyCopy['key'], string>();
  for (const copy of copies)
    if (!ids.has(copy.key))
      ids.set(copy.key, keyFingerprint((await openTokenKey(tree, copy)).publicKey));
  return groupBy(copies, ({ key }) => ids.get(key)!);
}

const verifiersOf = (tree: Tree, keyId: string): Holder[] =>
  unique(
    tokenKeys(tree.inventory)
      .filter(({ publicKey }) => keyFingerprint(publicKey) === keyId)
      .flatMap(({ verifies }) => verifies.filter(({ file }) => tree.isAsked(file))),
  );

/** Whether a file is there for the tokens alone, and not for a CA or for TLS. */
function isDedicated({ inventory }: Tree, holder: Holder): boolean {
  if (holder.uses.some(({ purpose }) => !purpose.startsWith('token-'))) return false;
  return (
    /^(sa|service-?accounts?)\b/.test(basename(nameOf(holder))) ||
    publicKeysIn(holder).every((publicKey) => certificatesFor(inventory, publicKey).length === 0)
  );
}

const isKeyList = (tree: Tree, holder: Holder): boolean =>
  holder.keys.length === 0 && holder.encoding === 'pem' && isDedicated(tree, holder);

function appendKey({ editor }: Reissue, list: Holder, publicKey: Buffer, reason: string): void {
  const last = list.blocks.at(-1)!;
  const text = list.bytes.toString('latin1', last.start, last.end).replaceAll('\r', '');
  const copy = { ...last, holder: list, file: list.file };
  editor.replace(copy, `${text}\n${publicKeyPem(publicKey)}`, reason);
}

/** A node that missed a stage would refuse every token, its own among them. */
function catchUpLists(reissue: Reissue, idle: string, incoming: Buffer): void {
  const { tree, notes } = reissue;
  const ready = verifiersOf(tree, keyFingerprint(incoming));
  for (const list of verifiersOf(tree, idle)) {
    if (ready.includes(list) || !isKeyList(tree, list)) continue;
    appendKey(reissue, list, incoming, 'verifies with the key that signs');
    notes.push(`${list.file.path}: lacked the key that signs now; roll its node out first`);
  }
}

const repointAll = (
  reissue: Reissue,
  { uses }: Holder,
  purpose: string,
  name: string,
): FlagChange[] =>
  uses.filter((use) => use.purpose === purpose).flatMap((use) => repoint(reissue, use, name));

async function currentSigner(tree: Tree, keyFile: string | undefined): Promise<KeyCopy> {
  if (keyFile !== undefined) {
    const copy = fileAt(tree, resolve(keyFile))?.holders[0]?.keys[0];
    if (copy) return copy;
    throw new PkiError(
      'KEY_MISSING',
      `${option('key')} ${keyFile}: not a private key among the PATHs`,
    );
  }
  const [first, second] = Array.from((await findSigners(tree)).values(), (copies) => copies[0]!);
  const hint = `name the file of the API server's --service-account-signing-key-file with ${option('key')}`;
  if (first && !second) return first;
  throw first
    ? new PkiError(
        'AMBIGUOUS',
        `${first.file.path} and ${second!.file.path} are different service-account keys`,
        { hint },
      )
    : new PkiError(
        'KEY_MISSING',
        `${tree.paths.join(', ')}: nothing says which key signs service-account tokens`,
        { hint },
      );
}

/** Makes a new key, and adds its public half wherever tokens are verified. */
export async function publishTokenKey(
  reissue: Reissue,
  keyFile: string | undefined,
): Promise<{ keys: RotatedKey[]; flags: FlagChange[] }> {
  const { tree } = reissue;
  const signer = await currentSigner(tree, keyFile);
  const { publicKey: old } = await openTokenKey(tree, signer);
  const algorithm =
    clusterOf(tree)?.config.serviceAccount.keyAlgorithm ?? algorithmLike(algorithmOf(old));
  const next = await newKey(tree.keyring, algorithm);
  const isShared = !isDedicated(tree, signer.holder);
  const stem = stemOf(isShared ? join(dirname(nameOf(signer)), SA_KEY_FILE) : nameOf(signer));
  createFile(
    reissue,
    `${stem}-next.key`,
    await protectedLikeCopies(tree, next, [signer]),
    'the new key',
  );

  const [from, to] = [keyFingerprint(old), keyFingerprint(next.publicKey)];
  const reason = 'verifies with the new key too';
  const verifiers = verifiersOf(tree, from);
  const keyLists = verifiers.filter((holder) => isKeyList(tree, holder));
  for (const holder of keyLists) appendKey(reissue, holder, next.publicKey, reason);
  // Where a private key or a certificate is used to verify tokens, a list of public keys replaces
  // it.
  const createListBeside = (holder: Holder): void => {
    const path = join(dirname(nameOf(holder)), SA_PUBLIC_KEYS_FILE);
    const content = [...publicKeysIn(holder), next.publicKey].map(publicKeyPem).join('');
    if (!keyLists.some((other) => nameOf(other) === path))
      createFile(reissue, path, content, reason);
  };
  const flags = verifiers
    .filter((holder) => !keyLists.includes(holder))
    .flatMap((holder) => {
      createListBeside(holder);
      return repointAll(reissue, holder, 'token-verifying', SA_PUBLIC_KEYS_FILE);
    });
  if (verifiers.length === 0) {
    createListBeside(signer.holder);
    flags.push({
      component: 'kube-apiserver',
      flag: 'service-account-key-file',
      file: SA_PUBLIC_KEYS_FILE,
    });
  }
  const shared = isShared ? basename(nameOf(signer)) : undefined;
  return { keys: [{ authorities: [], from, to, stem: recordedPath(tree, stem), shared }], flags };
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
  const { signing, idle } = partsOf(key, stage);
  const [from, to] = [rotation.stage, stage].map(
    (each) => `${waitingStem(tree, key, each)}.key`,
  ) as [string, string];
  const copies = (await findSigners(tree)).get(idle) ?? [];
  const isForward = stage === 'switched';
  const reason = isForward ? 'the new key signs' : 'the old key signs again';
  const keyFolder = dirname(from);
  const outgoing = copies[0] && (await openTokenKey(tree, copies[0]));
  if (!outgoing && !(key.shared && isForward))
    throw new PkiError(
      'KEY_MISSING',
      `${tree.shown(keyFolder)}: the service-account key that signs is gone`,
      { hint: 'restore it from a backup or a control plane' },
    );
  const source = key.shared && !isForward ? join(keyFolder, key.shared) : from;
  const incoming = await readKeyAt(tree, source, signing);
  catchUpLists(reissue, idle, incoming.publicKey);

  const sharedBeside = (copy: KeyCopy): boolean =>
    isForward
      ? !isDedicated(tree, copy.holder)
      : !!key.shared && !!fileAt(tree, join(dirname(nameOf(copy)), key.shared));
  const moving = copies.filter(sharedBeside);
  await replaceKeys(
    reissue,
    copies.filter((copy) => !moving.includes(copy)),
    incoming,
    reason,
  );
  deleteFile(reissue, from, 'now in use');
  if (!(key.shared && isForward))
    createFile(
      reissue,
      to,
      await protectedLikeCopies(tree, outgoing!, copies),
      'kept for the next stage',
    );
  if (!key.shared && moving.length === 0) return [];

  const name = isForward ? SA_KEY_FILE : key.shared!;
  for (const folder of unique([keyFolder, ...moving.map((copy) => dirname(nameOf(copy)))])) {
    const like = fileAt(tree, join(folder, key.shared ?? ''));
    if (isForward)
      createFile(reissue, join(folder, SA_KEY_FILE), incoming.plainPem(), reason, like);
    else deleteFile(reissue, join(folder, SA_KEY_FILE), reason);
  }
  const isNamed = moving.some(({ holder }) =>
    holder.uses.some(({ purpose }) => purpose === 'token-signing'),
  );
  return isNamed
    ? moving.flatMap(({ holder }) => repointAll(reissue, holder, 'token-signing', name))
    : SIGNING_FLAGS.map((flag) => ({ ...flag, file: name }));
}

/** A node that still signs with the key that is to go would refuse its own tokens. */
export function refuseLateSigner(tree: Tree, { keys, stage }: Rotation): void {
  const { idle } = partsOf(keys[0]!, stage);
  const outdatedSigners = tokenKeys(tree.inventory)
    .filter(({ publicKey }) => keyFingerprint(publicKey) === idle)
    .flatMap(({ signs }) => signs.filter(({ file }) => tree.isAsked(file)));
  if (outdatedSigners.length === 0) return;
  throw new PkiError(
    'ROTATION_REFUSED',
    `${abridge(outdatedSigners.map(({ file }) => file.path))}: still signs tokens with the key that this stage drops`,
    {
      hint: `give its node the key that signs now, and roll that out; ${option('force')} goes on regardless`,
    },
  );
}

/** Takes the key that does not sign out of every list. */
export function dropTokenKey(reissue: Reissue, { keys, stage }: Rotation): void {
  const { tree } = reissue;
  const { signing, idle } = partsOf(keys[0]!, stage);
  const reason = `drops the ${stage === 'switched' ? 'old' : 'new'} key`;
  const kept = verifiersOf(tree, signing);
  for (const holder of verifiersOf(tree, idle).filter((each) => kept.includes(each))) {
    for (const block of holder.blocks) {
      const [publicKey] = publicKeysIn({ ...holder, blocks: [block] });
      if (publicKey && keyFingerprint(publicKey) === idle)
        reissue.editor.replace({ ...block, holder, file: holder.file }, '', reason);
    }
  }
  deleteFile(reissue, `${waitingStem(tree, keys[0]!, stage)}.key`, reason);
}
