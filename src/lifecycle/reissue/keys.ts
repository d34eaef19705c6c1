import { locateKey } from '../../inventory/key-location.ts';
import {
  type CertificateCopy,
  type FoundCertificate,
  type Inventory,
  type InventoryFile,
  type KeyCopy,
  containerLabel,
} from '../../inventory/model.ts';
import {
  certificatesFor,
  keyBeside,
  findPrivateKey,
  keysFor,
  tokenKeys,
} from '../../inventory/pairing.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { loadKey, type KeyLocation } from '../../signers/load.ts';

import { suggest } from '../../support/wording.ts';
import { isAcceptedAlgorithm, type KeyAlgorithm } from '../../x509/keys.ts';
import { openTreeCluster } from './recorded-facts.ts';
import { isCA, isActiveCopy, type Tree } from './tree.ts';

/** The copy to name in messages. It prefers a file of its own, and `ca/` to a node's folder. */
export function primaryCopy(copies: CertificateCopy[]): CertificateCopy {
  const standalone = copies.filter(({ container }) => !container.embedded);
  const plain = standalone.filter(({ file }) => !/-(signer|chain)\.crt$/.test(file.path));
  return plain.find(({ file }) => !file.node) ?? plain[0] ?? standalone[0] ?? copies[0]!;
}

export const primaryPath = ({ copies }: FoundCertificate): string =>
  containerLabel(primaryCopy(copies).container);

/** The key of a CA, or of any certificate that signs itself. */
export function loadSigningKey(tree: Tree, ca: FoundCertificate): Promise<OpenKey> {
  const owner = { publicKey: ca.certificate.publicKey, path: primaryPath(ca) };
  return loadKey(tree.keyring, locateKey(tree.inventory, ca) ?? missingKeyLocation(tree), owner);
}

function missingKeyLocation(tree: Tree): KeyLocation {
  if (openTreeCluster(tree)?.config.externalCA) {
    const hint = `have new certificates signed there: ${suggest('ca request')}, then ${suggest('ca import', 'FILE...')}`;
    return { state: 'external', hint };
  }
  const hint = tree.clusterDir
    ? `restore it; or, for an outside CA: ${suggest('ca request')}, then ${suggest('ca import', 'FILE...')}`
    : 'add the folder that holds it as a PATH, or ask whoever keeps that CA';
  return { state: 'absent', hint };
}

/**
 * Every copy of a CA's key. An encrypted key cannot be compared with the certificate, so it counts
 * if it lies beside the certificate, or has the same bytes as one that does.
 */
export function findCAKeyCopies(inventory: Inventory, ca: FoundCertificate): KeyCopy[] {
  const encryptedKeys = ca.copies.flatMap((copy) => {
    const key = copy.container.embedded ? undefined : keyBeside(inventory, copy);
    return key?.state === 'encrypted' ? key.copy.key.der : [];
  });
  const encryptedCopies = inventory.keys.filter(
    ({ key }) => key.encrypted && encryptedKeys.some((der) => der.equals(key.der)),
  );
  return [...keysFor(inventory, ca.certificate.publicKey), ...encryptedCopies];
}

/** A new key uses the old key's algorithm, unless that is too weak. */
export function replacementAlgorithm(old: string): KeyAlgorithm {
  return isAcceptedAlgorithm(old) ? old : old.startsWith('rsa') ? 'rsa-2048' : 'ecdsa-p256';
}

export const signsTokens = ({ inventory }: Tree, publicKey: Buffer): boolean =>
  tokenKeys(inventory).some((key) => key.publicKey.equals(publicKey));

/** The copies of a leaf's key that a new one would replace, or why it must stay. */
export function findReplaceableKeyCopies(
  tree: Tree,
  found: FoundCertificate,
  isRenewed: (other: FoundCertificate) => boolean,
): KeyCopy[] | string {
  const { publicKey } = found.certificate;
  if (signsTokens(tree, publicKey))
    return `it signs service-account tokens (to separate the two: ${suggest('rotate sa start')})`;
  const withSameKey = certificatesFor(tree.inventory, publicKey).filter(({ copies }) =>
    copies.some(isActiveCopy),
  );
  // A certificate that is not renewed keeps working only if each of its files has its own copy of
  // the key.
  const activeFiles = (all: FoundCertificate[]): Set<InventoryFile> =>
    new Set(all.flatMap(({ copies }) => copies.filter(isActiveCopy).map(({ file }) => file)));
  const unchangedFiles = activeFiles(withSameKey.filter((other) => !isRenewed(other)));
  const renewedFiles =
    unchangedFiles.size > 0 ? activeFiles(withSameKey.filter(isRenewed)) : unchangedFiles;
  const hasOwnKeyCopy = (file: InventoryFile): boolean =>
    !renewedFiles.has(file) && file.containers.some(({ keys }) => keys.length > 0);
  if (withSameKey.some(isCA) || ![...unchangedFiles].every(hasOwnKeyCopy))
    return 'another certificate, which is not being renewed, has the same key';
  const copies = keysFor(tree.inventory, publicKey).filter(
    (copy) => isActiveCopy(copy) && !unchangedFiles.has(copy.file),
  );
  if (copies.length > 0) return copies;
  return findPrivateKey(tree.inventory, found).state === 'encrypted'
    ? 'it is encrypted'
    : 'it is not in these files';
}
