import { basename, dirname, join, resolve } from 'node:path';
import { hasExternalTokenSigner } from '../../inventory/components/settings.ts';
import { asKeyFile } from '../../inventory/key-location.ts';
import type { PemContainer, KeyCopy } from '../../inventory/model.ts';
import {
  certificatesFor,
  publicKeysIn,
  tokenKeys,
  tokenSigningCopies,
} from '../../inventory/pairing.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { newKey } from '../../signers/protect.ts';
import { groupBy, unique } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { option } from '../../support/wording.ts';
import { keyFingerprint, publicKeyPem, readKeyAlgorithm } from '../../x509/keys.ts';
import { replacementAlgorithm } from '../reissue/keys.ts';
import type { Reissue } from '../reissue/reissue.ts';
import { openTreeCluster } from '../reissue/recorded-facts.ts';
import { fileAt, type Tree } from '../reissue/tree.ts';
import { findPublicKey } from './detect/site.ts';
import {
  createFile,
  deleteFile,
  type FlagChange,
  sortPrimaryFirst,
  readKeyAt,
  replaceKeys,
  repointFlag,
  deleteStandbyFiles,
  requireStandbyKey,
  standbyStem,
  protectLikeCopies,
} from './files.ts';
import { replaceLostKey } from './lost-key.ts';
import {
  keyFileStem,
  signingAndStandbyKeys,
  standbyHeading,
  REVERTED_MARK,
  type RotatedKey,
  type Rotation,
  type RotationStage,
} from './state.ts';
import { refuseDamagedKeys } from '../../inventory/damaged-keys.ts';

const SA_KEY_FILE = 'sa.key';
const SA_PUBLIC_KEYS_FILE = 'sa.pub';
const SIGNING_FLAGS = [
  { component: 'kube-apiserver', flag: 'service-account-signing-key-file' },
  { component: 'kube-controller-manager', flag: 'service-account-private-key-file' },
] as const;

const containingFilePath = ({ file }: { file: PemContainer['file'] }): string => file.names[0]!;

function openTokenKey(tree: Tree, copy: KeyCopy): Promise<OpenKey> {
  return tree.keyring.open(asKeyFile(copy), presumedSigningKey(tree, copy));
}

/**
 * The public key that probably belongs to `copy`. In a rotation it is the signing key. Otherwise it
 * is the first verifying key beside `copy`, or failing that, anywhere.
 */
function presumedSigningKey(tree: Tree, copy: KeyCopy): Buffer | undefined {
  const rotation = tree.rotations.find(({ kind }) => kind === 'sa');
  if (rotation)
    return findPublicKey(
      tree.inventory,
      signingAndStandbyKeys(rotation.keys[0]!, rotation.stage).signing,
    );
  const list = fileAt(tree, `${keyFileStem(containingFilePath(copy))}.pub`)?.containers[0];
  return (list && publicKeysIn(list)[0]) ?? tokenKeys(tree.inventory)[0]?.publicKey;
}

/** The copies of the keys that sign tokens, by each key's fingerprint; that of `ca/` first. */
async function findTokenSigners(tree: Tree): Promise<Map<string, KeyCopy[]>> {
  const { inventory } = tree;
  refuseDamagedKeys(
    inventory,
    tokenSigningCopies(inventory).filter(({ file }) => tree.isSelected(file)),
  );
  const encryptedKeys = inventory.keys.filter(
    ({ key, file }) =>
      key.encrypted &&
      (basename(file.path) === SA_KEY_FILE ||
        file.uses.some(({ purpose }) => purpose === 'token-signing')),
  );
  const plain = tokenKeys(inventory).flatMap(({ signs }) => signs.map(({ keys }) => keys[0]!));
  const copies = sortPrimaryFirst(tree, [...plain, ...encryptedKeys]).filter(({ file }) =>
    tree.isSelected(file),
  );
  const ids = new Map<KeyCopy['key'], string>();
  for (const copy of copies)
    if (!ids.has(copy.key))
      ids.set(copy.key, keyFingerprint((await openTokenKey(tree, copy)).publicKey));
  return groupBy(copies, ({ key }) => ids.get(key)!);
}

const findVerifiers = (tree: Tree, keyId: string): PemContainer[] =>
  unique(
    tokenKeys(tree.inventory)
      .filter(({ publicKey }) => keyFingerprint(publicKey) === keyId)
      .flatMap(({ verifies }) => verifies.filter(({ file }) => tree.isSelected(file))),
  );

/** Whether a file is there for the tokens alone, and not for a CA or for TLS. */
function isOnlyForTokens({ inventory }: Tree, container: PemContainer): boolean {
  if (container.uses.some(({ purpose }) => !purpose.startsWith('token-'))) return false;
  return (
    /^(sa|service-?accounts?)\b/.test(basename(containingFilePath(container))) ||
    publicKeysIn(container).every((publicKey) => certificatesFor(inventory, publicKey).length === 0)
  );
}

const isKeyList = (tree: Tree, container: PemContainer): boolean =>
  container.keys.length === 0 && container.encoding === 'pem' && isOnlyForTokens(tree, container);

function appendKey(
  { editor }: Reissue,
  list: PemContainer,
  publicKey: Buffer,
  reason: string,
): void {
  const last = list.blocks.at(-1)!;
  const text = list.bytes.toString('latin1', last.start, last.end).replaceAll('\r', '');
  const copy = { ...last, container: list, file: list.file };
  editor.replace(copy, `${text}\n${publicKeyPem(publicKey)}`, reason);
}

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

const repointAll = (
  reissue: Reissue,
  { uses }: PemContainer,
  purpose: string,
  name: string,
): FlagChange[] =>
  uses.filter((use) => use.purpose === purpose).flatMap((use) => repointFlag(reissue, use, name));

async function currentSigner(tree: Tree, keyFile: string | undefined): Promise<KeyCopy> {
  if (keyFile !== undefined) {
    const copy = fileAt(tree, resolve(keyFile))?.containers[0]?.keys[0];
    if (copy) return copy;
    throw new PkiError(
      'KEY_MISSING',
      `${option('key')} ${keyFile}: not a private key among the PATHs`,
    );
  }
  const [first, second] = Array.from(
    (await findTokenSigners(tree)).values(),
    (copies) => copies[0]!,
  );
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

/** The new key of a `start` that a restored backup took back. Servers may know it already. */
async function waitingKey(tree: Tree, path: string, old: Buffer): Promise<OpenKey | undefined> {
  const copy = fileAt(tree, path)?.containers[0]?.keys[0];
  if (!copy || copy.key.damage() || copy.file.bytes.includes(REVERTED_MARK)) return undefined;
  const key = await tree.keyring.open(asKeyFile(copy));
  return key.publicKey.equals(old) ? undefined : key;
}

/** Makes a new key, and adds its public half wherever tokens are verified. */
export async function publishTokenKey(
  reissue: Reissue,
  keyFile: string | undefined,
): Promise<{ keys: RotatedKey[]; flags: FlagChange[] }> {
  const { tree } = reissue;
  if (hasExternalTokenSigner(tree.inventory)) {
    throw new PkiError(
      'ROTATION_REFUSED',
      `${tree.paths.join(', ')}: an external signer holds the keys of service-account tokens`,
      {
        hint: "rotate them in the program behind the API server's --service-account-signing-endpoint",
      },
    );
  }
  const signer = await currentSigner(tree, keyFile);
  const { publicKey: old } = await openTokenKey(tree, signer);
  const algorithm =
    openTreeCluster(tree)?.config.serviceAccount.keyAlgorithm ??
    replacementAlgorithm(readKeyAlgorithm(old));
  const isShared = !isOnlyForTokens(tree, signer.container);
  const stem = keyFileStem(
    isShared ? join(dirname(containingFilePath(signer)), SA_KEY_FILE) : containingFilePath(signer),
  );
  const waiting = await waitingKey(tree, `${stem}-next.key`, old);
  const next = waiting ?? (await newKey(tree.keyring, algorithm));
  if (!waiting)
    createFile(
      reissue,
      `${stem}-next.key`,
      await protectLikeCopies(tree, next, [signer]),
      'the new key',
    );

  const [from, to] = [keyFingerprint(old), keyFingerprint(next.publicKey)];
  const reason = 'verifies with the new key too';
  const verifiers = findVerifiers(tree, from);
  const keyLists = verifiers.filter((container) => isKeyList(tree, container));
  for (const container of keyLists) appendKey(reissue, container, next.publicKey, reason);
  // Where a private key or a certificate is used to verify tokens, a list of public keys replaces
  // it.
  const createListBeside = (container: PemContainer): void => {
    const path = join(dirname(containingFilePath(container)), SA_PUBLIC_KEYS_FILE);
    const content = [...publicKeysIn(container), next.publicKey].map(publicKeyPem).join('');
    if (!keyLists.some((other) => containingFilePath(other) === path))
      createFile(reissue, path, content, reason);
  };
  const flags = verifiers
    .filter((container) => !keyLists.includes(container))
    .flatMap((container) => {
      createListBeside(container);
      return repointAll(reissue, container, 'token-verifying', SA_PUBLIC_KEYS_FILE);
    });
  if (verifiers.length === 0) {
    createListBeside(signer.container);
    flags.push({
      component: 'kube-apiserver',
      flag: 'service-account-key-file',
      file: SA_PUBLIC_KEYS_FILE,
    });
  }
  const shared = isShared ? basename(containingFilePath(signer)) : undefined;
  return { keys: [{ authorities: [], from, to, stem, otherStems: [], shared }], flags };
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
    createFile(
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
      createFile(reissue, join(folder, SA_KEY_FILE), incoming.plainPem(), reason, like);
    else deleteFile(reissue, join(folder, SA_KEY_FILE), reason);
  }
  const isNamed = moving.some(({ container }) =>
    container.uses.some(({ purpose }) => purpose === 'token-signing'),
  );
  return isNamed
    ? moving.flatMap(({ container }) => repointAll(reissue, container, 'token-signing', name))
    : SIGNING_FLAGS.map((flag) => ({ ...flag, file: name }));
}

/** A node that still signs with the key that is to go would refuse its own tokens. */
export function refuseOutdatedSigner(tree: Tree, { keys, stage }: Rotation): void {
  const { standby } = signingAndStandbyKeys(keys[0]!, stage);
  const outdatedSigners = tokenKeys(tree.inventory)
    .filter(({ publicKey }) => keyFingerprint(publicKey) === standby)
    .flatMap(({ signs }) => signs.filter(({ file }) => tree.isSelected(file)));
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
  const { signing, standby } = signingAndStandbyKeys(keys[0]!, stage);
  const reason = `drops the ${stage === 'switched' ? 'old' : 'new'} key`;
  const kept = findVerifiers(tree, signing);
  for (const container of findVerifiers(tree, standby).filter((each) => kept.includes(each))) {
    for (const block of container.blocks) {
      const [publicKey] = publicKeysIn({ ...container, blocks: [block] });
      if (publicKey && keyFingerprint(publicKey) === standby)
        reissue.editor.replace({ ...block, container, file: container.file }, '', reason);
    }
  }
  deleteStandbyFiles(reissue, keys[0]!, reason);
}
