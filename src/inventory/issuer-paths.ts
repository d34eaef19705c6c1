import { memoized } from '../support/memoized.ts';
import { type Certificate, isIssuedBy, isSelfSigned } from '../x509/certificate.ts';
import { buildChains } from '../x509/chain.ts';
import { findIssuers } from './chains.ts';
import type { FoundCertificate, PemContainer, Inventory } from './model.ts';

/** A CA and those above it, as far as a verifier among the files would follow them. */
export interface IssuerPath {
  cas: FoundCertificate[];
  endsInTrustFile: boolean;
}

/** The paths that a verifier could take from `certificate`. None if its issuer is not at hand. */
export function pathsAbove(inventory: Inventory, certificate: Certificate): IssuerPath[] {
  const paths = findSigners(inventory, certificate)
    .filter((ca) => ca.certificate !== certificate)
    .flatMap((ca) => pathsFrom(inventory, ca));
  return preferTrusted(paths);
}

/** The paths that start at `ca`; at least one. They are worked out once, for all its leaves. */
export const pathsFrom = (inventory: Inventory, ca: FoundCertificate): IssuerPath[] =>
  knownPaths(inventory)(ca);

const knownPaths = memoized((inventory: Inventory) => {
  const found = new Map(inventory.certificates.map((each) => [each.certificate, each]));
  const lookUpSigners = (certificate: Certificate): Certificate[] =>
    findSigners(inventory, certificate).map((ca) => ca.certificate);
  return memoized((ca: FoundCertificate) => {
    const chains = [...buildChains(ca.certificate, lookUpSigners)];
    return preferTrusted(
      chains.map((chain) => endAtTrustedCA(chain.map((link) => found.get(link)!))),
    );
  });
});

function preferTrusted(paths: IssuerPath[]): IssuerPath[] {
  const trusted = paths.filter(({ endsInTrustFile }) => endsInTrustFile);
  return trusted.length > 0 ? trusted : paths;
}

/** The containers through which a component or a kubeconfig trusts this exact certificate. */
export const trustFilesHolding = ({ copies }: FoundCertificate): PemContainer[] =>
  copies
    .map(({ container }) => container)
    .filter(({ uses }) => uses.some(({ purpose }) => purpose === 'trust'));

/**
 * Each verifier stops at the first CA that it trusts. Keep the longest path that any of them
 * follows.
 */
function endAtTrustedCA(cas: FoundCertificate[]): IssuerPath {
  const stopped = new Set<PemContainer>();
  let length = 0;
  for (const [index, ca] of cas.entries()) {
    for (const container of trustFilesHolding(ca)) {
      if (!stopped.has(container)) length = index + 1;
      stopped.add(container);
    }
  }
  return { cas: length > 0 ? cas.slice(0, length) : cas, endsInTrustFile: length > 0 };
}

const bySubject = memoized(
  ({ certificates }: Inventory) =>
    new Map(certificates.map((found) => [found.certificate.subject.der.toString('latin1'), found])),
);

/**
 * The issuing CAs. If there are none, a non-CA certificate that signed it, so that it can be
 * reported.
 */
function findSigners(inventory: Inventory, certificate: Certificate): FoundCertificate[] {
  const issuers = findIssuers(inventory, certificate);
  if (issuers.length > 0 || isSelfSigned(certificate)) return issuers;
  const sameSubject = bySubject(inventory).get(certificate.issuer.der.toString('latin1'));
  return sameSubject && isIssuedBy(certificate, sameSubject.certificate) ? [sameSubject] : [];
}
