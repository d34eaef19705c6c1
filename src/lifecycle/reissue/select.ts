import { issuersOf } from '../../inventory/chains.ts';
import { type FoundCertificate, inScope } from '../../inventory/model.ts';
import { isSelfRotating } from '../../inventory/roles.ts';
import { keyIdOf } from './issuance.ts';
import { lengthOf } from './standing.ts';
import { successorOf } from './successor.ts';
import { authoritiesOn, isCA, isLive, signersOf, type Tree } from './tree.ts';
import { partsOf } from '../rotate/state.ts';

/** A kubelet replaces its certificate between 70% and 90% of its life. */
const ROTATED_BY = 0.9;

/** Whether a kubelet renews this certificate itself, and is not yet overdue in doing so. */
export function rotatesItself({ now }: Tree, { certificate, copies }: FoundCertificate): boolean {
  return (
    copies.some(({ file }) => isSelfRotating(file)) &&
    +now < +certificate.notBefore + lengthOf(certificate) * ROTATED_BY
  );
}

/** After a rotation's switch or its reversal, maps each standby CA's key ID to the signing CA. */
export function movedAuthorities(tree: Tree): Map<string, FoundCertificate> {
  const rotation = tree.rotations.find(({ kind }) => kind === 'ca');
  if (!rotation || rotation.stage === 'started') return new Map();
  return new Map(
    rotation.keys.flatMap((key) => {
      const { signing, idle } = partsOf(key, rotation.stage);
      const [signer] = authoritiesOn(tree, signing);
      return signer ? [[idle, signer] as const] : [];
    }),
  );
}

export function isSignedByOneOf(
  tree: Tree,
  { certificate }: FoundCertificate,
  keyIds: { size: number; has(keyId: string): boolean },
): boolean {
  const issuer = keyIds.size > 0 ? signersOf(tree, certificate)[0] : undefined;
  return issuer !== undefined && keyIds.has(keyIdOf(issuer.certificate));
}

export interface Selection {
  leaves: FoundCertificate[];
  /** Each stale certificate, with the one that has replaced it. */
  stale: Map<FoundCertificate, FoundCertificate>;
}

/** Splits the `wanted` leaves into those to reissue, and those that already have a successor. */
export function selectLeaves(tree: Tree, wanted: (found: FoundCertificate) => boolean): Selection {
  const selection: Selection = { leaves: [], stale: new Map() };
  for (const found of tree.inventory.certificates) {
    if (isCA(found)) continue;
    const files = found.copies.filter(isLive).map(({ file }) => file);
    const isSelected = files.some(tree.isAsked);
    if (isSelected ? !wanted(found) : !files.some((file) => tree.followers.has(file))) continue;
    const successor = successorOf(tree, found, !isSelected);
    if (successor) selection.stale.set(found, successor);
    else if (isSelected || (isOfThisCluster(tree, found) && wanted(found)))
      selection.leaves.push(found);
  }
  return selection;
}

function isOfThisCluster(
  { inventory, followers }: Tree,
  { certificate }: FoundCertificate,
): boolean {
  return issuersOf(inventory, certificate).some(({ copies }) =>
    copies.some(({ file }) => inScope(file) && !followers.has(file)),
  );
}
