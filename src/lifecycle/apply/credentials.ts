import { type AppliedState, shortDigest } from '../../cluster/applied.ts';
import type { Authorities } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import {
  type CredentialDestination,
  destinationFiles,
  type WantedCredential,
} from '../../cluster/wanted/credentials.ts';
import { buildCertificateSpec } from '../../profiles/identity.ts';
import { prepareThenSign, type SigningJob } from '../../signers/sign-all.ts';
import { groupBy, unique, mapConcurrently } from '../../support/collections.ts';
import type { Progress } from '../../support/progress.ts';
import {
  type Certificate,
  certificatePem,
  type CertificateSummary,
  isIssuedBy,
  summarizeCertificate,
} from '../../x509/certificate.ts';
import { prepareCertificate } from '../../x509/sign.ts';
import { LOCAL_CONCURRENCY } from '../../x509/signer.ts';
import { sameSubject } from './differences.ts';
import {
  type ExistingCredential,
  kubeconfigUpdate,
  type PemPair,
  readExistingCredential,
  writePair,
} from './destinations.ts';
import { endedEvent, recordIssued } from '../reissue/record-events.ts';
import { isKeyRevoked, isRevoked, revocationsIn } from '../revocation/revoked-keys.ts';
import { draftLeafRequest } from '../outside-ca/leaf-requests.ts';
import { reasonToReissue, reusableKey } from './reuse.ts';

export interface IssuedCredential extends CertificateSummary {
  /** The first of its files, relative to the cluster folder. */
  path: string;
  reason: string;
  /** True if the lifetime was shortened because the CA expires sooner. */
  cutShort: boolean;
}

/** A certificate that is no longer wanted, but stays valid until it expires. */
export interface RetiredCredential extends CertificateSummary {
  path: string;
}

/** Destinations whose files are identical. */
interface IdenticalCopies {
  destinations: CredentialDestination[];
  existing: ExistingCredential;
}

/** A credential that needs a new certificate. */
interface DueCredential {
  wanted: WantedCredential;
  copies: IdenticalCopies[];
  old: ExistingCredential;
  reason: string;
}

/**
 * `plan` finds the credentials that need a new certificate, without a CA key. `issue` then signs
 * them.
 */
export class CredentialPlanner {
  readonly due: DueCredential[] = [];
  readonly issued: IssuedCredential[] = [];
  /** With an outside CA: the requests that it has yet to sign. */
  readonly requests: string[] = [];
  /** Holders who keep their own key, which was revoked. They get no certificate. */
  readonly awaitingNewKey: WantedCredential[] = [];
  /** The certificates in the files whose keys were revoked. */
  readonly onRevokedKeys: Certificate[] = [];
  readonly checked: AppliedState['checked'] = {};
  readonly #replaced: [Certificate, WantedCredential][] = [];
  readonly #cluster: Cluster;
  readonly #authorities: Authorities;
  readonly #now: Date;
  readonly #clusterDigest: string;

  constructor(cluster: Cluster, authorities: Authorities, now: Date) {
    this.#cluster = cluster;
    this.#authorities = authorities;
    this.#now = now;
    const trust = Object.values(authorities).map(({ serverTrust }) => serverTrust);
    this.#clusterDigest = shortDigest([
      cluster.name,
      cluster.config.endpoint,
      ...trust,
      ...revocationsIn(cluster.draft).certificates,
      ...revocationsIn(cluster.draft).keyIds,
    ]);
  }

  /** `offer` is an adopted or imported pair. If it is valid, it replaces the existing one. */
  async plan(wanted: WantedCredential, offer?: ExistingCredential): Promise<void> {
    const { draft, applied } = this.#cluster;
    const isNew = wanted.destinations.every((destination) =>
      destinationFiles(destination).every((path) => !draft.read(path)),
    );
    const digest = isNew || offer ? '' : this.#digest(wanted);
    const known = applied.checked[digest];
    if (known !== undefined) {
      this.checked[digest] = known;
      return;
    }

    // Thousands of nodes share one kube-proxy.conf, which is read and rendered once.
    const copies = Array.from(
      groupBy(wanted.destinations, (destination) => this.#groupingKey(destination)).values(),
      (destinations) => {
        const existing = readExistingCredential(this.#cluster, destinations[0]!);
        return {
          destinations,
          existing,
          reissueReason: isNew
            ? 'new'
            : reasonToReissue(this.#cluster, this.#authorities, existing, wanted),
        };
      },
    );
    for (const { parsed } of copies.map(({ existing }) => existing))
      if (parsed && isRevoked(draft, parsed)) this.onRevokedKeys.push(parsed);
    if (wanted.publicKey && isKeyRevoked(draft, wanted.publicKey)) {
      for (const path of wanted.destinations.flatMap(destinationFiles))
        draft.write(path, null, 'its key was revoked');
      return void this.awaitingNewKey.push(wanted);
    }
    const offered = offer
      ? [
          {
            existing: offer,
            reissueReason: reasonToReissue(this.#cluster, this.#authorities, offer, wanted),
          },
        ]
      : [];
    const candidates = [...offered, ...copies];
    const usable = candidates.find(({ reissueReason }) => reissueReason === undefined)?.existing;
    const { existing: old, reissueReason } =
      candidates.find(({ existing }) => existing.parsed) ?? copies[0]!;
    if (!usable) return void this.due.push({ wanted, copies, old, reason: reissueReason! });
    const reason = usable === offer ? 'imported' : undefined;
    if (reason) this.#record(wanted, usable.parsed!, reason, false);
    await this.#install(wanted, copies, { ...usable, parsed: usable.parsed! }, reason);
  }

  /** Drafts a certificate for all that is due or, with an outside CA, a request. */
  async issue(onProgress?: Progress): Promise<void> {
    const { due } = this;
    if (this.#cluster.config.externalCA) {
      await mapConcurrently(due, LOCAL_CONCURRENCY, ({ wanted, old }) =>
        this.#request(wanted, old),
      );
      return;
    }
    let [prepared, signed] = [0, 0];
    await prepareThenSign(due, async (credential) => {
      const job = await this.#prepare(credential, () =>
        onProgress?.('Certificates', ++signed, due.length),
      );
      onProgress?.('Keys', ++prepared, due.length);
      return job;
    });
  }

  /** Writes a certificate and its key to each of a credential's destinations. */
  async #install(
    wanted: WantedCredential,
    copies: IdenticalCopies[],
    { parsed: certificate, certificate: text, key }: ExistingCredential & { parsed: Certificate },
    reason: string | undefined,
  ): Promise<void> {
    const { servedChain } = this.#authorities[wanted.identity.issuer];
    const chain = wanted.identity.usages.includes('server auth') ? servedChain : [];
    const kept = chain.length === 0 ? text : undefined;
    const pems = { certificate: kept ?? certificatePem(certificate, ...chain), key };
    for (const { destinations, existing } of copies)
      await this.#write(destinations, existing, pems, reason);
    const replaced = copies.flatMap(({ existing }) =>
      existing.parsed?.sha256 === certificate.sha256 ? [] : (existing.parsed ?? []),
    );
    for (const previous of unique(replaced)) this.#replaced.push([previous, wanted]);
    this.checked[this.#digest(wanted)] = [certificate.notAfter.getTime(), certificate.sha256];
  }

  /** Records each replaced certificate as superseded or removed, unless it is `inUse` elsewhere. */
  retire(inUse: Set<string>): RetiredCredential[] {
    return this.#replaced.flatMap(([previous, wanted]) => {
      if (inUse.has(previous.sha256)) return [];
      const isSameHolder = sameSubject(previous.subject.attributes, wanted.identity.subject);
      // One that granted more than is now wanted must never be renewed from a stray copy.
      this.#cluster.draft.events.push(
        endedEvent(isSameHolder ? 'superseded' : 'removed', previous),
      );
      return isSameHolder ? [] : { ...summarizeCertificate(previous), path: firstFile(wanted) };
    });
  }

  /**
   * Destinations with the same key have the same content and need the same, so they are read once.
   */
  #groupingKey(destination: CredentialDestination): string {
    if (destination.kind === 'pair') return destination.stem;
    return `${destination.userName}\n${this.#cluster.draft.readText(destination.path) ?? ''}`;
  }

  #digest({ destinations, ...settings }: WantedCredential): string {
    const contents = destinations
      .flatMap(destinationFiles)
      .map((path) => this.#cluster.draft.content(path) ?? '');
    return shortDigest([
      this.#clusterDigest,
      JSON.stringify([settings, destinations]),
      ...contents,
    ]);
  }

  async #prepare(
    { wanted, copies, old, reason }: DueCredential,
    onDone: () => void,
  ): Promise<SigningJob<void>> {
    const issuer = await this.#authorities[wanted.identity.issuer].signer();
    const { pem, publicKey } =
      reusableKey(this.#cluster, wanted, old) ??
      (await this.#cluster.draft.keyring.generate(wanted.keyAlgorithm));
    const spec = buildCertificateSpec(wanted.identity, publicKey, wanted.lifetime);
    const prepared = prepareCertificate(spec, issuer, this.#now);
    return {
      prepared,
      signer: issuer.key,
      onSigned: async (certificate) => {
        this.#record(wanted, certificate, reason, prepared.cutShort);
        await this.#install(wanted, copies, { parsed: certificate, key: pem }, reason);
        onDone();
      },
    };
  }

  async #request(wanted: WantedCredential, old: ExistingCredential): Promise<void> {
    if (wanted.publicKey) this.requests.push(`the holder's own, for ${firstFile(wanted)}`);
    else
      this.requests.push(
        await draftLeafRequest(this.#cluster, wanted, reusableKey(this.#cluster, wanted, old)?.pem),
      );
  }

  #record(
    wanted: WantedCredential,
    certificate: Certificate,
    reason: string,
    cutShort: boolean,
  ): void {
    const [summary, path] = [summarizeCertificate(certificate), firstFile(wanted)];
    const { trusted } = this.#authorities[wanted.identity.issuer];
    const issuer =
      trusted.length > 1 ? trusted.find((ca) => isIssuedBy(certificate, ca)) : trusted[0];
    this.issued.push({ ...summary, path, reason, cutShort });
    recordIssued(this.#cluster.draft, certificate, issuer!, path);
  }

  async #write(
    destinations: CredentialDestination[],
    existing: ExistingCredential,
    pems: PemPair,
    reason: string | undefined,
  ): Promise<void> {
    const first = destinations[0]!;
    if (first.kind === 'pair')
      return writePair(this.#cluster, first.stem, pems, reason ?? "the CA's chain changed");
    const update = await kubeconfigUpdate(this.#cluster, first, existing, {
      pems,
      trust: this.#authorities.cluster.serverTrust,
    });
    if (!update) return;
    for (const path of destinations.flatMap(destinationFiles))
      this.#cluster.draft.write(path, update.content, reason ?? update.reason);
  }
}

export const firstFile = ({ destinations }: WantedCredential): string =>
  destinationFiles(destinations[0]!)[0]!;
