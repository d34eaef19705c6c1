import { readDraftCertificates } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { wantedCredentials } from '../../cluster/wanted/credentials.ts';
import { authorityFiles } from '../../cluster/layout.ts';
import type { IssuerName } from '../../profiles/schema.ts';
import { unique } from '../../support/collections.ts';
import { at, PkiError } from '../../support/errors.ts';
import { type Certificate, isIssuedBy, isSelfSigned } from '../../x509/certificate.ts';
import { authorityDefects, bestChain, TLS_USAGES } from '../../x509/chain-defects.ts';
import { describeDefect, refuseDefects } from '../../x509/chain-refusal.ts';
import { buildChains, issuersAmong, mayBeCA } from '../../x509/chain.ts';
import { formatName } from '../../x509/name.ts';
import type { San } from '../../x509/san.ts';

/** What came back from the outside CA. */
export class Delivery {
  readonly cas: Certificate[];
  readonly #files: Map<Certificate, string>;
  readonly #byKey: Map<string, Certificate>;
  readonly #claimed = new Set<Certificate>();

  /** `files` has each certificate with the file that it was in. */
  constructor(files: Map<Certificate, string>) {
    this.#files = files;
    // The latest counts, since an old certificate for the same key may have come along.
    const byExpiry = [...files.keys()].sort((a, b) => +a.notAfter - +b.notAfter);
    this.#byKey = new Map(byExpiry.map((one) => [one.publicKey.toString('hex'), one]));
    this.cas = byExpiry.filter(mayBeCA).reverse();
  }

  sourceFile(certificate: Certificate): string {
    return this.#files.get(certificate)!;
  }

  /** Returns the delivered certificate for this key, and marks it as used. */
  claim(publicKey: Buffer | undefined): Certificate | undefined {
    const certificate = publicKey && this.#byKey.get(publicKey.toString('hex'));
    if (certificate) this.#claimed.add(certificate);
    return certificate;
  }

  get isAnyClaimed(): boolean {
    return this.#claimed.size > 0;
  }

  /** The files of certificates that are for no key of the cluster's, and sign no other here. */
  unclaimedFiles(): string[] {
    const all = [...this.#files.keys()];
    const issuers = new Set(this.cas.filter((ca) => all.some((one) => isIssuedBy(one, ca))));
    const left = [...this.#byKey.values()].filter(
      (one) => !this.#claimed.has(one) && !issuers.has(one),
    );
    return unique(left.map((one) => this.sourceFile(one)));
  }

  /** Returns the chain from `ca` to its root. Throws if the chain cannot serve this cluster. */
  checkedChain(cluster: Cluster, issuer: IssuerName, ca: Certificate, now: Date): Certificate[] {
    const known = readDraftCertificates(cluster.draft, authorityFiles(issuer).chain);
    const candidates = [...this.cas, ...this.#files.keys(), ...known];
    const names = wantedCredentials(cluster).flatMap(({ identity }) =>
      identity.issuer === issuer ? identity.sans : [],
    );
    return at(this.sourceFile(ca), () => buildValidChain(ca, candidates, names, now));
  }
}

/** A chain up to a root, under which Go accepts both servers and clients with these names. */
function buildValidChain(
  ca: Certificate,
  candidates: Certificate[],
  names: San[],
  now: Date,
): Certificate[] {
  const chains = [...buildChains(ca, issuersAmong(candidates))];
  const completeChains = chains.filter((chain) => isSelfSigned(chain.at(-1)!));
  const { chain, defects } = bestChain(completeChains.length > 0 ? completeChains : chains, (cas) =>
    authorityDefects(cas, names, { now, usages: TLS_USAGES, endsInTrustFile: false }),
  );
  // The hint for an expired CA is about one that is in use, which this one is not yet.
  if (defects[0]?.code === 'expired') throw new PkiError('CA_INVALID', describeDefect(defects[0]));
  refuseDefects(defects);
  if (completeChains.length === 0) {
    const issuer = formatName(chain.at(-1)!.issuer);
    throw new PkiError('CA_INVALID', `the issuer "${issuer}" is not among the files`, {
      hint: 'give the whole chain, up to and including the root',
    });
  }
  return [...chain];
}
