import { findIssuers } from '../../inventory/chains.ts';
import { type FoundCertificate, inScope } from '../../inventory/model.ts';
import { isSelfRotating } from '../../inventory/roles.ts';
import { certificateKeyId } from './record-events.ts';
import { certificateLifetime } from './recorded-facts.ts';
import { findSuccessor } from './successor.ts';
import { authoritiesWithKey, isCA, isActiveCopy, findSigningCAs, type Tree } from './tree.ts';
import { signingAndStandbyKeys } from '../rotate/state.ts';

/** A kubelet replaces its certificate between 70% and 90% of its life. */
const KUBELET_RENEWAL_FRACTION = 0.9;

/** Whether a kubelet renews this certificate itself, and is not yet overdue in doing so. */
export function rotatesItself({ now }: Tree, { certificate, copies }: FoundCertificate): boolean {
  return (
    copies.some(({ file }) => isSelfRotating(file)) &&
    +now < +certificate.notBefore + certificateLifetime(certificate) * KUBELET_RENEWAL_FRACTION
  );
}

/** After a rotation's switch or its reversal, maps each standby CA's key ID to the signing CA. */
export function replacementAuthorities(tree: Tree): Map<string, FoundCertificate> {
  const rotation = tree.rotations.find(({ kind }) => kind === 'ca');
  if (!rotation || rotation.stage === 'started') return new Map();
  return new Map(
    rotation.keys.flatMap((key) => {
      const { signing, standby } = signingAndStandbyKeys(key, rotation.stage);
      const [signer] = authoritiesWithKey(tree, signing);
      return signer ? [[standby, signer] as const] : [];
    }),
  );
}

export function isSignedByAny(
  tree: Tree,
  { certificate }: FoundCertificate,
  keyIds: { size: number; has(keyId: string): boolean },
): boolean {
  const issuer = keyIds.size > 0 ? findSigningCAs(tree, certificate)[0] : undefined;
  return issuer !== undefined && keyIds.has(certificateKeyId(issuer.certificate));
}

export interface LeafSelection {
  leaves: FoundCertificate[];
  /** Each stale certificate, with the one that has replaced it. */
  stale: Map<FoundCertificate, FoundCertificate>;
}

/** Splits the `wanted` leaves into those to reissue, and those that already have a successor. */
export function selectLeaves(
  tree: Tree,
  wanted: (found: FoundCertificate) => boolean,
): LeafSelection {
  const selection: LeafSelection = { leaves: [], stale: new Map() };
  for (const found of tree.inventory.certificates) {
    if (isCA(found)) continue;
    const files = found.copies.filter(isActiveCopy).map(({ file }) => file);
    const isSelected = files.some(tree.isSelected);
    if (isSelected ? !wanted(found) : !files.some((file) => tree.refreshOnlyFiles.has(file)))
      continue;
    const successor = findSuccessor(tree, found, !isSelected);
    if (successor) selection.stale.set(found, successor);
    else if (isSelected || (belongsToThisCluster(tree, found) && wanted(found)))
      selection.leaves.push(found);
  }
  return selection;
}

function belongsToThisCluster(
  { inventory, refreshOnlyFiles }: Tree,
  { certificate }: FoundCertificate,
): boolean {
  return findIssuers(inventory, certificate).some(({ copies }) =>
    copies.some(({ file }) => inScope(file) && !refreshOnlyFiles.has(file)),
  );
}
