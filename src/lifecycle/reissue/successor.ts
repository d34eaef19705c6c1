import { issuerOf } from '../../inventory/chains.ts';
import type { FoundCertificate } from '../../inventory/model.ts';
import { certificatesFor } from '../../inventory/pairing.ts';
import { groupBy } from '../../support/collections.ts';
import { memoized } from '../../support/memoized.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { keyIdOf } from './issuance.ts';
import { stateOf, withoutKeyIdentifiers } from './standing.ts';
import { isCA, isLive, type Tree } from './tree.ts';

// Decides whether a certificate was replaced. `doctor` uses it too, to predict what `renew` does.

/** What is needed from a tree to find a successor. */
export type Evidence = Pick<Tree, 'inventory' | 'record' | 'followers'>;

/**
 * A grouping key: equal for certificates with the same subject, issuer name and extensions, apart
 * from key identifiers.
 */
function grantOf(certificate: Certificate): string {
  const { subject, issuer } = certificate;
  const values = withoutKeyIdentifiers(certificate).map(({ value }) => value);
  return Buffer.concat([subject.der, issuer.der, ...values]).toString('latin1');
}

const isInGoodStanding = (tree: Evidence, found: FoundCertificate): boolean =>
  (stateOf(tree, found.certificate) ?? 'current') === 'current' &&
  found.copies.some((copy) => isLive(copy) && !tree.followers.has(copy.file));

const latest = (all: FoundCertificate[]): FoundCertificate | undefined =>
  all.reduce<FoundCertificate | undefined>(
    (best, found) =>
      best && best.certificate.notAfter >= found.certificate.notAfter ? best : found,
    undefined,
  );

const byGrant = memoized((tree: Evidence) =>
  groupBy(
    tree.inventory.certificates.filter((found) => isInGoodStanding(tree, found)),
    ({ certificate }) => grantOf(certificate),
  ),
);

/**
 * The certificate in the files that has replaced this one. One with a different key counts only if
 * the record says that this one was replaced, or if `anyKey` is set.
 */
export function successorOf(
  tree: Evidence,
  found: FoundCertificate,
  anyKey: boolean,
): FoundCertificate | undefined {
  const { certificate } = found;
  const state = stateOf(tree, certificate);
  const issuerId = (issued: Certificate): string | undefined => {
    const issuer = issuerOf(tree.inventory, issued);
    return issuer && keyIdOf(issuer.certificate);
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
      isInGoodStanding(tree, other) &&
      grantOf(other.certificate) === grantOf(certificate),
  );
  if (onSameKey.length > 0) return latest(onSameKey);
  if (state !== 'superseded' && (!anyKey || isCA(found))) return undefined;
  const candidates = (byGrant(tree).get(grantOf(certificate)) ?? []).filter(isNewer);
  // CAs with the same name may have different roles, so do not guess among several.
  return isCA(found) && candidates.length > 1 ? undefined : latest(candidates);
}
