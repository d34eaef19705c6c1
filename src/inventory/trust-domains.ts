import {
  domainsServedBy,
  type TrustDomain,
  USUAL_AUTHORITIES,
  type UsualAuthority,
  usualAuthority,
} from '../kubernetes/trust-domains.ts';
import { unique } from '../support/collections.ts';
import { memoized } from '../support/memoized.ts';
import { findChain, findIssuers } from './chains.ts';
import type { FoundCertificate, Inventory, Use } from './model.ts';

// One CA usually serves all of the cluster's domains, and another all of etcd's. The CAs count as
// split only if both the flags and the signatures show it. That way, one wrong file in an ordinary
// cluster is reported as a fault, and not taken for a second CA.

/** The usual CA that a flag is sure to name, or that signs the certificate that it names. */
export function usualAuthorityNamedBy({
  domain,
  mayHoldOtherCAs,
}: Use): UsualAuthority | undefined {
  return domain && !mayHoldOtherCAs ? usualAuthority(domain) : undefined;
}

/** Notes on each CA the domains that the components' flags give it. */
export function assignTrustDomains(inventory: Inventory): void {
  const add = (cas: Iterable<FoundCertificate>, domains: TrustDomain[]): void => {
    for (const ca of cas) ca.domains = unique([...(ca.domains ?? []), ...domains]);
  };
  for (const name of USUAL_AUTHORITIES) {
    const domains = domainsServedBy(name);
    if (hasSplitCAs(inventory, name))
      for (const domain of domains) add(servingCAs(evidenceByDomain(inventory)[domain]), [domain]);
    else
      add(namedCAs(inventory.uses.filter((use) => usualAuthorityNamedBy(use) === name)), domains);
  }
}

/** Whether this tree has separate CAs for the domains that `name` usually serves alone. */
export function hasSplitCAs(inventory: Inventory, name: UsualAuthority): boolean {
  const all = domainsServedBy(name).map((domain) => evidenceByDomain(inventory)[domain]);
  return all.some((one) => all.some((other) => one !== other && haveSeparateCAs(one, other)));
}

function haveSeparateCAs(one: DomainEvidence, other: DomainEvidence): boolean {
  // The common case is settled without checking a signature.
  if ([...one.trusted].every((ca) => other.trusted.has(ca))) return false;
  const [own, others] = [signingCAs(one), signingCAs(other)];
  const isForeign = (ca: FoundCertificate): boolean => !other.trusted.has(ca) && !others.has(ca);
  return own.size > 0 && others.size > 0 && [...own].every(isForeign);
}

/** What the components' flags say about one domain. */
interface DomainEvidence {
  inventory: Inventory;
  trusted: Set<FoundCertificate>;
  /** The uses that name a leaf. */
  presented: Use[];
}

const isDeclared = ({ component }: Use): boolean => component?.runBy !== 'assumed';

const evidenceByDomain = memoized((inventory: Inventory) => {
  const gather = (domain: TrustDomain): [TrustDomain, DomainEvidence] => {
    const uses = inventory.uses.filter((use) => use.domain === domain);
    const trusting = uses.filter(({ purpose }) => purpose === 'trust');
    // A guess from a file's name counts only if no flag names a trusted CA.
    const trusted = namedCAs(trusting.some(isDeclared) ? trusting.filter(isDeclared) : trusting);
    const presented = uses.filter(({ purpose }) => ['serving', 'client', 'peer'].includes(purpose));
    return [domain, { inventory, trusted, presented }];
  };
  const entries = domainsServedBy(...USUAL_AUTHORITIES).map(gather);
  return Object.fromEntries(entries) as Record<TrustDomain, DomainEvidence>;
});

/** Every certificate in the files that are trusted, and the first in those that sign. */
function namedCAs(uses: Use[]): Set<FoundCertificate> {
  const cas = new Set<FoundCertificate>();
  for (const { purpose, container } of uses) {
    if (!container || (purpose !== 'trust' && purpose !== 'signer')) continue;
    const copies =
      purpose === 'trust' ? container.certificates : container.certificates.slice(0, 1);
    for (const { found } of copies) cas.add(found);
  }
  return cas;
}

/**
 * The trusted CAs that signed the domain's leaves. If no trusted CA is known, the issuers of the
 * leaves that a flag names.
 */
const signingCAs = memoized(
  ({ inventory, trusted, presented }: DomainEvidence): Set<FoundCertificate> => {
    const isTrusted = (ca: FoundCertificate): boolean =>
      trusted.has(ca) ||
      findChain(inventory, ca.certificate).some((link) =>
        findIssuers(inventory, link).some((above) => trusted.has(above)),
      );
    const issuers = (trusted.size > 0 ? presented : presented.filter(isDeclared)).flatMap(
      ({ container }) => {
        const leaf = container?.certificates[0];
        return leaf ? findIssuers(inventory, leaf.certificate) : [];
      },
    );
    return new Set(unique(issuers).filter((ca) => trusted.size === 0 || isTrusted(ca)));
  },
);

/** The signing CAs and the other trusted CAs, without the external roots above them. */
function servingCAs(evidence: DomainEvidence): FoundCertificate[] {
  const { inventory, trusted } = evidence;
  const signers = signingCAs(evidence);
  const above = new Set(
    [...signers, ...trusted].flatMap(({ certificate }) =>
      findChain(inventory, certificate).slice(1),
    ),
  );
  return [...signers, ...[...trusted].filter(({ certificate }) => !above.has(certificate))];
}
