import { findIssuer } from '../../inventory/chains.ts';
import type { FoundCertificate } from '../../inventory/model.ts';
import { certificatesFor } from '../../inventory/pairing.ts';
import { groupBy } from '../../support/collections.ts';
import { memoized } from '../../support/memoized.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { certificateKeyId } from './record-events.ts';
import { recordedState, withoutKeyIdentifiers } from './recorded-facts.ts';
import { isCA, isActiveCopy, type Tree } from './tree.ts';

// Decides whether a certificate was replaced. `doctor` uses it too, to predict what `renew` does.

/** What is needed from a tree to find a successor. */
export type SuccessorContext = Pick<Tree, 'inventory' | 'record' | 'refreshOnlyFiles'>;

/**
 * A grouping key: equal for certificates with the same subject, issuer name and extensions, apart
 * from key identifiers.
 */
function identityKey(certificate: Certificate): string {
  const { subject, issuer } = certificate;
  const values = withoutKeyIdentifiers(certificate).map(({ value }) => value);
  return Buffer.concat([subject.der, issuer.der, ...values]).toString('latin1');
}

const canBeSuccessor = (tree: SuccessorContext, found: FoundCertificate): boolean =>
  (recordedState(tree, found.certificate) ?? 'current') === 'current' &&
  found.copies.some((copy) => isActiveCopy(copy) && !tree.refreshOnlyFiles.has(copy.file));

const lastToExpire = (all: FoundCertificate[]): FoundCertificate | undefined =>
  all.reduce<FoundCertificate | undefined>(
    (best, found) =>
      best && best.certificate.notAfter >= found.certificate.notAfter ? best : found,
    undefined,
  );

const candidatesByIdentity = memoized((tree: SuccessorContext) =>
  groupBy(
    tree.inventory.certificates.filter((found) => canBeSuccessor(tree, found)),
    ({ certificate }) => identityKey(certificate),
  ),
);

/**
 * The certificate in the files that has replaced this one. One with a different key counts only if
 * the record says that this one was replaced, or if `anyKey` is set.
 */
export function findSuccessor(
  tree: SuccessorContext,
  found: FoundCertificate,
  anyKey: boolean,
): FoundCertificate | undefined {
  const { certificate } = found;
  const state = recordedState(tree, certificate);
  const issuerId = (issued: Certificate): string | undefined => {
    const issuer = findIssuer(tree.inventory, issued);
    return issuer && certificateKeyId(issuer.certificate);
  };
  const isNewer = (other: FoundCertificate): boolean =>
    other !== found &&
    (state === 'superseded' ||
      (other.certificate.notAfter > certificate.notAfter &&
        issuerId(other.certificate) === issuerId(certificate)));
  if (state === 'revoked' || state === 'removed') return undefined;
  const onSameKey = certificatesFor(tree.inventory, certificate.publicKey).filter(
    (other) =>
      isNewer(other) &&
      canBeSuccessor(tree, other) &&
      identityKey(other.certificate) === identityKey(certificate),
  );
  if (onSameKey.length > 0) return lastToExpire(onSameKey);
  if (state !== 'superseded' && (!anyKey || isCA(found))) return undefined;
  const candidates = (candidatesByIdentity(tree).get(identityKey(certificate)) ?? []).filter(
    isNewer,
  );
  // CAs with the same name may have different roles, so do not guess among several.
  return isCA(found) && candidates.length > 1 ? undefined : lastToExpire(candidates);
}
