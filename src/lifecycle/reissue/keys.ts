import {
  type CertificateCopy,
  type FoundCertificate,
  type Inventory,
  type InventoryFile,
  type KeyCopy,
  placeOf,
} from '../../inventory/model.ts';
import { certificatesFor, keyBeside, keyOf, keysFor, tokenKeys } from '../../inventory/pairing.ts';

import { PkiError } from '../../support/errors.ts';
import { suggest } from '../../support/wording.ts';
import { checkKey, unlockKey } from '../../x509/key-files.ts';
import {
  encryptedKeyPem,
  isSoundAlgorithm,
  type KeyAlgorithm,
  type PrivateKey,
  privateKeyPem,
} from '../../x509/keys.ts';
import { clusterOf } from './standing.ts';
import { isCA, isLive, type Tree } from './tree.ts';

/** Where people look for a certificate: in a file of its own, and in `ca/` before a node. */
export function homeAmong(copies: CertificateCopy[]): CertificateCopy {
  const own = copies.filter(({ holder }) => !holder.embedded);
  const plain = own.filter(({ file }) => !/-(signer|chain)\.crt$/.test(file.path));
  return plain.find(({ file }) => !file.node) ?? plain[0] ?? own[0] ?? copies[0]!;
}

export const homeOf = ({ copies }: FoundCertificate): string => placeOf(homeAmong(copies).holder);

// Each use of a passphrase is slow on purpose, so a key is opened once, and moves as it was stored.
const opened = new WeakMap<KeyCopy['key'], PrivateKey>();
const sealed = new WeakMap<PrivateKey, string>();

export async function unlock({ passphrase }: Tree, { key, holder }: KeyCopy): Promise<PrivateKey> {
  const plain = opened.get(key) ?? (await unlockKey(key.source, placeOf(holder), passphrase));
  opened.set(key, plain);
  if (key.encrypted && typeof key.source === 'string')
    sealed.set(plain, `${key.source.replaceAll('\r', '')}\n`);
  return plain;
}

/** A key as it is to be stored beside `peers`: encrypted, with their passphrase, if any of them is. */
export async function storedLike(tree: Tree, key: PrivateKey, peers: KeyCopy[]): Promise<string> {
  const locked = peers.find((peer) => peer.key.encrypted);
  if (!locked) return privateKeyPem(key);
  // A mistyped passphrase would lock the new key away for good.
  await unlock(tree, locked);
  return sealed.get(key) ?? encryptedKeyPem(key, (await tree.passphrase())!);
}

/** A CA's key. Absent, unreadable, encrypted and mismatched are each an error of their own. */
export async function signingKeyOf(tree: Tree, ca: FoundCertificate): Promise<PrivateKey> {
  const { publicKey } = ca.certificate;
  const states = certificatesFor(tree.inventory, publicKey).map((found) =>
    keyOf(tree.inventory, found),
  );
  const key = states.find(({ state }) => state !== 'absent');
  const path = homeOf(ca);
  switch (key?.state) {
    case 'present':
      return key.key;
    case 'encrypted': {
      return checkKey(await unlock(tree, key.copy), placeOf(key.copy.holder), { publicKey, path });
    }
    case 'mismatched':
      throw new PkiError('KEY_MISMATCH', `${placeOf(key.copy.holder)}: not the key of ${path}`, {
        hint: 'restore the right key from a backup or a control plane',
      });
    case 'unreadable':
      throw new PkiError('FILE_UNREADABLE', key.reason, {
        hint: key.file.errors[0]?.hint ?? 'restore the key from a backup or a control plane',
      });
    default:
      if (clusterOf(tree)?.config.externalCA) {
        throw new PkiError(
          'KEY_MISSING',
          `${path}: with externalCA: true, only its keeper can sign`,
          {
            hint: `have new certificates signed there: ${suggest('ca request')}, then ${suggest('ca import', 'FILE...')}`,
          },
        );
      }
      throw new PkiError('KEY_MISSING', `the key of the CA in ${path} is not at hand`, {
        hint: tree.clusterDir
          ? `restore it; or, for an outside CA: ${suggest('ca request')}, then ${suggest('ca import', 'FILE...')}`
          : 'add the folder that holds it as a PATH, or ask whoever keeps that CA',
      });
  }
}

/** Every copy of a CA's key. An encrypted one is known by its place, and by equal bytes. */
export function everyKeyOf(inventory: Inventory, ca: FoundCertificate): KeyCopy[] {
  const locked = ca.copies.flatMap((copy) => {
    const key = copy.holder.embedded ? undefined : keyBeside(inventory, copy);
    return key?.state === 'encrypted' ? key.copy.key.der : [];
  });
  const twins = inventory.keys.filter(
    ({ key }) => key.encrypted && locked.some((der) => der.equals(key.der)),
  );
  return [...keysFor(inventory, ca.certificate.publicKey), ...twins];
}

/** A new key is of the old one's kind, unless that is too weak. */
export function algorithmLike(old: string): KeyAlgorithm {
  return isSoundAlgorithm(old) ? old : old.startsWith('rsa') ? 'rsa-2048' : 'ecdsa-p256';
}

export const signsTokens = ({ inventory }: Tree, publicKey: Buffer): boolean =>
  tokenKeys(inventory).some((key) => key.publicKey.equals(publicKey));

/** The copies of a leaf's key that a new one would replace, or why it must stay. */
export function replaceableKey(
  tree: Tree,
  found: FoundCertificate,
  isRenewed: (other: FoundCertificate) => boolean,
): KeyCopy[] | string {
  const { publicKey } = found.certificate;
  if (signsTokens(tree, publicKey))
    return `it signs service-account tokens (to separate the two: ${suggest('rotate sa start')})`;
  const sharers = certificatesFor(tree.inventory, publicKey).filter(({ copies }) =>
    copies.some(isLive),
  );
  // One that stays is unharmed only if each of its files has a copy of the key to itself.
  const filesOf = (all: FoundCertificate[]): Set<InventoryFile> =>
    new Set(all.flatMap(({ copies }) => copies.filter(isLive).map(({ file }) => file)));
  const staying = filesOf(sharers.filter((other) => !isRenewed(other)));
  const renewing = staying.size > 0 ? filesOf(sharers.filter(isRenewed)) : staying;
  const isApart = (file: InventoryFile): boolean =>
    !renewing.has(file) && file.holders.some(({ keys }) => keys.length > 0);
  if (sharers.some(isCA) || ![...staying].every(isApart))
    return 'another certificate, which is not being renewed, has the same key';
  const copies = keysFor(tree.inventory, publicKey).filter(
    (copy) => isLive(copy) && !staying.has(copy.file),
  );
  if (copies.length > 0) return copies;
  return keyOf(tree.inventory, found).state === 'encrypted'
    ? 'it is encrypted'
    : 'it is not in these files';
}
