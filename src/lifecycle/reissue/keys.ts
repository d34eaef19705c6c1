import { locateKey } from '../../inventory/key-location.ts';
import {
  type CertificateCopy,
  type FoundCertificate,
  type Inventory,
  type InventoryFile,
  type KeyCopy,
  placeOf,
} from '../../inventory/model.ts';
import { certificatesFor, keyBeside, keyOf, keysFor, tokenKeys } from '../../inventory/pairing.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { loadKey, type KeyLocation } from '../../signers/load.ts';

import { suggest } from '../../support/wording.ts';
import { isSoundAlgorithm, type KeyAlgorithm } from '../../x509/keys.ts';
import { clusterOf } from './standing.ts';
import { isCA, isLive, type Tree } from './tree.ts';

/** Where people look for a certificate: in a file of its own, and in `ca/` before a node. */
export function homeAmong(copies: CertificateCopy[]): CertificateCopy {
  const own = copies.filter(({ holder }) => !holder.embedded);
  const plain = own.filter(({ file }) => !/-(signer|chain)\.crt$/.test(file.path));
  return plain.find(({ file }) => !file.node) ?? plain[0] ?? own[0] ?? copies[0]!;
}

export const homeOf = ({ copies }: FoundCertificate): string => placeOf(homeAmong(copies).holder);

/** The key of a CA, or of any certificate that signs itself. */
export function signingKeyOf(tree: Tree, ca: FoundCertificate): Promise<OpenKey> {
  const owner = { publicKey: ca.certificate.publicKey, path: homeOf(ca) };
  return loadKey(tree.keyring, locateKey(tree.inventory, ca) ?? absentKey(tree), owner);
}

function absentKey(tree: Tree): KeyLocation {
  if (clusterOf(tree)?.config.externalCA) {
    const hint = `have new certificates signed there: ${suggest('ca request')}, then ${suggest('ca import', 'FILE...')}`;
    return { state: 'external', hint };
  }
  const hint = tree.clusterDir
    ? `restore it; or, for an outside CA: ${suggest('ca request')}, then ${suggest('ca import', 'FILE...')}`
    : 'add the folder that holds it as a PATH, or ask whoever keeps that CA';
  return { state: 'absent', hint };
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
