import { basename, dirname, join, resolve } from 'node:path';
import { hasExternalTokenSigner } from '../../../inventory/components/settings.ts';
import { asKeyFile } from '../../../inventory/key-location.ts';
import type { PemContainer, KeyCopy } from '../../../inventory/model.ts';
import { publicKeysIn } from '../../../inventory/pairing.ts';
import type { OpenKey } from '../../../signers/keyring.ts';
import { newKey } from '../../../signers/protect.ts';
import { PkiError } from '../../../support/errors.ts';
import { option } from '../../../support/wording.ts';
import { keyFingerprint, publicKeyPem, readKeyAlgorithm } from '../../../x509/keys.ts';
import { replacementAlgorithm } from '../../reissue/keys.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import { openTreeCluster } from '../../reissue/recorded-facts.ts';
import { fileAt, type Tree } from '../../reissue/tree.ts';
import { draftNewFile, type FlagChange, protectLikeCopies } from '../files.ts';
import { keyFileStem, REVERTED_MARK, type RotatedKey } from '../state.ts';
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

const SA_PUBLIC_KEYS_FILE = 'sa.pub';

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
    draftNewFile(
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
      draftNewFile(reissue, path, content, reason);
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
