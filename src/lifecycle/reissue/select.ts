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

/** Whether a kubelet looks after this certificate, and has not yet failed to. */
export function rotatesItself({ now }: Tree, { certificate, copies }: FoundCertificate): boolean {
  return (
    copies.some(({ file }) => isSelfRotating(file)) &&
    +now < +certificate.notBefore + lengthOf(certificate) * ROTATED_BY
  );
}

/** In the middle of a rotation, the CA that now signs for each that no longer does, by its key. */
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

/** Sorts the `wanted` leaves into those to sign anew, and those whose successor is at hand. */
export function selectLeaves(tree: Tree, wanted: (found: FoundCertificate) => boolean): Selection {
  const selection: Selection = { leaves: [], stale: new Map() };
  for (const found of tree.inventory.certificates) {
    if (isCA(found)) continue;
    const files = found.copies.filter(isLive).map(({ file }) => file);
    const isAsked = files.some(tree.isAsked);
    if (isAsked ? !wanted(found) : !files.some((file) => tree.followers.has(file))) continue;
    const successor = successorOf(tree, found, !isAsked);
    if (successor) selection.stale.set(found, successor);
    else if (isAsked || (isOfThisCluster(tree, found) && wanted(found)))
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
