import { certificatesIn, chainAbove } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { wantedCredentials } from '../../cluster/wanted/credentials.ts';
import { authorityFiles } from '../../cluster/layout.ts';
import type { IssuerName } from '../../profiles/schema.ts';
import { unique } from '../../support/collections.ts';
import { located } from '../../support/errors.ts';
import { type Certificate, isIssuedBy } from '../../x509/certificate.ts';
import { checkNameConstraints } from '../../x509/name-constraints.ts';
import { checkAuthorityPath } from '../../x509/path.ts';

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
    const byEnd = [...files.keys()].sort((a, b) => +a.notAfter - +b.notAfter);
    this.#byKey = new Map(byEnd.map((one) => [one.publicKey.toString('hex'), one]));
    this.cas = byEnd.filter(({ isCA, version }) => isCA || version === 1).reverse();
  }

  fileOf(certificate: Certificate): string {
    return this.#files.get(certificate)!;
  }

  /** The certificate for one of the cluster's keys. */
  claim(publicKey: Buffer | undefined): Certificate | undefined {
    const certificate = publicKey && this.#byKey.get(publicKey.toString('hex'));
    if (certificate) this.#claimed.add(certificate);
    return certificate;
  }

  get isAnyClaimed(): boolean {
    return this.#claimed.size > 0;
  }

  /** The files of certificates that are for no key of the cluster's, and sign no other here. */
  unclaimed(): string[] {
    const all = [...this.#files.keys()];
    const issuers = new Set(this.cas.filter((ca) => all.some((one) => isIssuedBy(one, ca))));
    const left = [...this.#byKey.values()].filter(
      (one) => !this.#claimed.has(one) && !issuers.has(one),
    );
    return unique(left.map((one) => this.fileOf(one)));
  }

  /** `ca` and those above it, once they are known to be fit for this cluster. */
  async checkedChain(
    cluster: Cluster,
    issuer: IssuerName,
    ca: Certificate,
    now: Date,
  ): Promise<Certificate[]> {
    const known = certificatesIn(cluster.draft, authorityFiles(issuer).chain);
    const candidates = unique([...this.cas, ...this.#files.keys(), ...known]);
    const chain = [ca, ...chainAbove(ca, candidates)];
    try {
      await checkAuthorityPath(chain, now);
      const names = wantedCredentials(cluster).flatMap(({ identity }) =>
        identity.issuer === issuer ? identity.sans : [],
      );
      checkNameConstraints(names, chain);
    } catch (error) {
      throw located(this.fileOf(ca), error);
    }
    return chain;
  }
}
