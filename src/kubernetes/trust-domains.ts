/**
 * One kind of certificate, and everyone who verifies it. Kubernetes lets each have a CA of its own.
 * `cluster-server` is the API server's and the kubelets' serving certificates, and `cluster-client`
 * is what their clients show.
 */
export const TRUST_DOMAINS = [
  'cluster-client',
  'cluster-server',
  'etcd-client',
  'etcd-peer',
  'etcd-server',
  'front-proxy',
] as const;
export type TrustDomain = (typeof TRUST_DOMAINS)[number];

/** The CAs that most clusters have. Each serves all the domains that start with its name. */
export const USUAL_AUTHORITIES = ['cluster', 'etcd', 'front-proxy'] as const;
export type UsualAuthority = (typeof USUAL_AUTHORITIES)[number];

/**
 * A CA has a usual name if it serves all of that name's domains. Otherwise each domain is a name.
 */
export type AuthorityName = UsualAuthority | TrustDomain;
export const AUTHORITY_NAMES: AuthorityName[] = [
  ...new Set([...USUAL_AUTHORITIES, ...TRUST_DOMAINS]),
];

/** The domains that CAs of these names serve. */
export function domainsServedBy(...names: AuthorityName[]): TrustDomain[] {
  return TRUST_DOMAINS.filter((domain) => names.some((name) => domain.startsWith(name)));
}

/** The CA that serves `domain` in most clusters. */
export function usualAuthority(domain: TrustDomain): UsualAuthority {
  return USUAL_AUTHORITIES.find((name) => domain.startsWith(name))!;
}

/** The fewest names that say which domains a CA serves. */
export function authorityNames(domains: readonly TrustDomain[]): AuthorityName[] {
  return USUAL_AUTHORITIES.flatMap((name): AuthorityName[] => {
    const all = domainsServedBy(name);
    const served = all.filter((domain) => domains.includes(domain));
    return served.length === all.length ? [name] : served;
  });
}

/** Whether a CA with these names serves any domain of `wanted`. */
export function servesAs(names: readonly AuthorityName[], wanted: AuthorityName): boolean {
  const served = domainsServedBy(...names);
  return domainsServedBy(wanted).some((domain) => served.includes(domain));
}
