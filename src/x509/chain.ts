import { groupBy } from '../support/collections.ts';
import { type Certificate, isIssuedBy } from './certificate.ts';
import { EXTENSION } from './extensions.ts';

// Builds chains by name and signature. Whether Go accepts one is for chain-defects.ts to say.

/** A certificate, then each CA above it, nearest first. */
export type Chain = readonly Certificate[];

/** The certificates whose key signed this one, the preferred first. */
export type IssuerLookup = (certificate: Certificate) => readonly Certificate[];

/** Go's own limit on the issuers that it tries. It bounds the work that CAs of one name cause. */
export const MAX_ISSUERS_TRIED = 100;

/** Before version 3 a certificate could not say that it is a CA, so Go lets any such one be a root. */
export const mayBeCA = ({ isCA, version }: Certificate): boolean => isCA || version < 3;

/** Whether it names itself as its issuer. Unlike `isSelfSigned`, this checks no signature. */
export const isSelfIssued = ({ subject, issuer }: Certificate): boolean =>
  subject.der.equals(issuer.der);

/** Whether the certificate itself shows that it is a CA, without being in a trust file. */
export const isAuthority = (certificate: Certificate): boolean =>
  certificate.isCA || (mayBeCA(certificate) && isSelfIssued(certificate));

/** Looks for issuers in a list. Names are compared byte for byte, as in Go. */
export function issuersAmong(candidates: readonly Certificate[]): IssuerLookup {
  const distinct = groupBy(candidates, ({ sha256 }) => sha256).values();
  const byName = groupBy(
    [...distinct].map(([first]) => first!),
    ({ subject }) => subject.der.toString('latin1'),
  );
  return (certificate) => {
    const isNamedByKeyId = ({ subjectKeyId }: Certificate): number =>
      Number(!!subjectKeyId && !!certificate.authorityKeyId?.equals(subjectKeyId));
    return (byName.get(certificate.issuer.der.toString('latin1')) ?? [])
      .toSorted((a, b) => isNamedByKeyId(b) - isNamedByKeyId(a))
      .slice(0, MAX_ISSUERS_TRIED)
      .filter((candidate) => isIssuedBy(certificate, candidate));
  };
}

/**
 * Every way up from `certificate`, the preferred first; there is always one. A chain ends at a
 * trusted certificate, at a root, or where the next issuer is not at hand.
 */
export function* buildChains(
  certificate: Certificate,
  findIssuers: IssuerLookup,
  isTrusted: (certificate: Certificate) => boolean = () => false,
): Generator<Chain> {
  let triesLeft = MAX_ISSUERS_TRIED;
  function* extend(chain: Chain): Generator<Chain> {
    const top = chain.at(-1)!;
    const issuers = isTrusted(top) || triesLeft <= 0 ? [] : findIssuers(top);
    const unvisited = issuers.filter(
      (issuer) => !chain.some((link) => isSameSubjectAndKey(link, issuer)),
    );
    if (unvisited.length === 0) yield chain;
    for (const issuer of unvisited) if (triesLeft-- > 0) yield* extend([...chain, issuer]);
  }
  yield* extend([certificate]);
}

/**
 * CAs that signed each other form a loop. Go ends it when the same subject, key and SANs appear
 * again.
 */
function isSameSubjectAndKey(a: Certificate, b: Certificate): boolean {
  const names = ({ extensions }: Certificate): string | undefined =>
    extensions.find(({ oid }) => oid === EXTENSION.subjectAltName)?.value.toString('latin1');
  return (
    a.subject.der.equals(b.subject.der) && a.publicKey.equals(b.publicKey) && names(a) === names(b)
  );
}

/** The first of `buildChains`, without the work of finding the others. */
export function preferredChain(certificate: Certificate, findIssuers: IssuerLookup): Certificate[] {
  const [chain] = buildChains(certificate, findIssuers);
  return [...chain!];
}

/** The CAs above `certificate` among `candidates`, nearest first. */
export function chainAbove(
  certificate: Certificate,
  candidates: readonly Certificate[],
): Certificate[] {
  return preferredChain(certificate, issuersAmong(candidates)).slice(1);
}

/** Each way from the first certificate that a peer sent to a trusted one, through the others. */
export function chainsToTrusted(sent: Chain, trusted: readonly Certificate[]): Chain[] {
  const digests = new Set(trusted.map(({ sha256 }) => sha256));
  const isTrusted = ({ sha256 }: Certificate): boolean => digests.has(sha256);
  const chains = buildChains(sent[0]!, issuersAmong([...trusted, ...sent.slice(1)]), isTrusted);
  return [...chains].filter((chain) => isTrusted(chain.at(-1)!));
}
