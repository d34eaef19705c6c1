import { getOrAdd, groupBy } from '../support/collections.ts';
import { memoized } from '../support/memoized.ts';
import { type Certificate, isIssuedBy } from '../x509/certificate.ts';
import {
  buildChains,
  type IssuerLookup,
  MAX_ISSUERS_TRIED,
  mayBeCA,
  preferredChain,
} from '../x509/chain.ts';
import type { FoundCertificate, PemContainer, Inventory } from './model.ts';

const lookupKey = (...parts: (Buffer | undefined)[]): string =>
  parts.map((part) => part?.toString('latin1')).join();

/** Every certificate that could be a CA, with the latest expiry first. */
export const possibleIssuers = memoized(({ certificates }: Inventory): FoundCertificate[] =>
  certificates
    .filter(({ certificate }) => mayBeCA(certificate))
    .sort((a, b) => +b.certificate.notAfter - +a.certificate.notAfter),
);

const caIndexes = memoized((inventory: Inventory) => {
  const all = possibleIssuers(inventory);
  return {
    byName: groupBy(all, ({ certificate: ca }) => lookupKey(ca.subject.der)),
    byKeyId: groupBy(all, ({ certificate: ca }) => lookupKey(ca.subject.der, ca.subjectKeyId)),
    byKey: groupBy(all, ({ certificate: ca }) => lookupKey(ca.subject.der, ca.publicKey)),
  };
});
const knownIssuers = memoized<Inventory, Map<Certificate, FoundCertificate[]>>(() => new Map());

/**
 * The CAs whose key made the signature, the longest-lived first. There are several if a CA was
 * reissued on its key. A root is among its own issuers.
 */
export function findIssuers(inventory: Inventory, certificate: Certificate): FoundCertificate[] {
  return getOrAdd(knownIssuers(inventory), certificate, () => {
    const { byName, byKeyId, byKey } = caIndexes(inventory);
    const { issuer, authorityKeyId, publicKey } = certificate;
    const signerAmong = (cas: FoundCertificate[] = []): Certificate | undefined =>
      cas.slice(0, MAX_ISSUERS_TRIED).find((ca) => isIssuedBy(certificate, ca.certificate))
        ?.certificate;
    const signer =
      signerAmong(
        authorityKeyId
          ? byKeyId.get(lookupKey(issuer.der, authorityKeyId))
          : byKey.get(lookupKey(issuer.der, publicKey)),
      ) ?? signerAmong(byName.get(lookupKey(issuer.der)));
    return signer ? byKey.get(lookupKey(issuer.der, signer.publicKey))! : [];
  });
}

/** The CA that signed it; none for a self-signed certificate, or if the CA is not at hand. */
export function findIssuer(
  inventory: Inventory,
  certificate: Certificate,
): FoundCertificate | undefined {
  return findIssuers(inventory, certificate).find(
    (ca) =>
      !ca.certificate.publicKey.equals(certificate.publicKey) ||
      !ca.certificate.subject.der.equals(certificate.subject.der),
  );
}

/** The certificate, then its issuers, as far as they are at hand. */
export function findChain(inventory: Inventory, certificate: Certificate): Certificate[] {
  return preferredChain(certificate, issuerLookup(inventory));
}

function issuerLookup(inventory: Inventory): IssuerLookup {
  return (certificate) => findIssuers(inventory, certificate).map((ca) => ca.certificate);
}

/** Whether a container is a trust bundle: something trusts it, or it holds only CAs. */
export function isTrustBundle({ certificates, uses }: PemContainer): boolean {
  if (certificates.length === 0) return false;
  return (
    uses.some(({ purpose }) => purpose === 'trust') ||
    certificates.every(({ certificate }) => certificate.isCA)
  );
}

/** Whether a chain leads from `certificate` to one in `bundle`. Dates and usages are not checked. */
export function isTrustedBy(
  inventory: Inventory,
  certificate: Certificate,
  bundle: PemContainer,
): boolean {
  const anchors = new Set(bundle.certificates.map((copy) => copy.certificate.sha256));
  return [...buildChains(certificate, issuerLookup(inventory))]
    .flat()
    .some(
      (link) =>
        anchors.has(link.sha256) ||
        findIssuers(inventory, link).some((ca) => anchors.has(ca.certificate.sha256)),
    );
}
