import type { Authorities } from '../../cluster/authorities.ts';
import type { Draft } from '../../cluster/draft.ts';
import { ISSUERS, type IssuerName } from '../../profiles/schema.ts';
import type { IssuedCertificate } from '../../store/record.ts';
import { groupBy } from '../../support/collections.ts';
import { type Certificate, isIssuedBy, summarizeCertificate } from '../../x509/certificate.ts';
import { certificateKeyId } from '../reissue/record-events.ts';
import { findPastKeyIds } from './past-keys.ts';
import { recordRevoked } from './revoked-keys.ts';

export interface RevokedCertificate {
  subject: string;
  serial: string;
  sha256: string;
  notAfter: string;
  /**
   * Has several entries if one CA serves as several issuers. Only etcd reads its CA's revocation
   * list.
   */
  issuers: IssuerName[];
}

/** A certificate from a file, in the record's terms. Its issuer's ID is empty if not trusted. */
export function describeForRecord(
  certificate: Certificate,
  authorities: Authorities,
): IssuedCertificate {
  const issuer = Object.values(authorities)
    .flatMap(({ trusted }) => trusted)
    .find((ca) => isIssuedBy(certificate, ca));
  return {
    ...summarizeCertificate(certificate),
    keyId: certificateKeyId(certificate),
    issuerKeyId: issuer ? certificateKeyId(issuer) : '',
  };
}

/**
 * Revokes the keys of `named`, with each certificate on them that is in the record or among
 * `inFiles`. Returns those whose CA is still trusted, the named ones first.
 */
export function revokeKeys(
  draft: Draft,
  authorities: Authorities,
  named: IssuedCertificate[],
  inFiles: Certificate[] = [],
): RevokedCertificate[] {
  if (named.length === 0) return [];
  const known = knownLeaves(draft, named, inFiles);
  const targets = named.map(({ sha256 }) => known.get(sha256)!);
  const mayShareKey = sharedKeyGuesser(draft, [...known.values()]);
  const keyIds = new Set(
    targets
      .flatMap((target) => (target.keyId ? target : mayShareKey(target)))
      .flatMap(({ keyId }) => keyId ?? []),
  );
  const onKeys = [
    ...targets,
    ...[...known.values()].filter(({ keyId }) => keyId && keyIds.has(keyId)),
    ...inFiles
      .filter((found) => !known.has(found.sha256) && keyIds.has(certificateKeyId(found)))
      .map((found) => describeForRecord(found, authorities)),
  ];
  const presumed = onKeys.flatMap(mayShareKey).filter(({ keyId }) => !keyId);
  return [...new Set([...onKeys, ...presumed])].flatMap((certificate) => {
    recordRevoked(draft, certificate);
    const { subject, serial, sha256, notAfter, issuerKeyId } = certificate;
    const issuers = ISSUERS.filter((issuer) =>
      authorities[issuer].trusted.some((ca) => certificateKeyId(ca) === issuerKeyId),
    );
    return issuers.length > 0 ? { subject, serial, sha256, notAfter, issuers } : [];
  });
}

/** Every leaf that the record knows, or will know once the draft is stored. */
export function recordedLeaves(draft: Draft): IssuedCertificate[] {
  return [
    ...[...draft.record().values()].flatMap(({ certificate }) => certificate ?? []),
    ...draft.events.filter((event) => event.event === 'issued'),
  ].filter(({ isCA }) => !isCA);
}

/** The recorded and the named leaves by SHA-256, each with its key ID wherever that can be found. */
function knownLeaves(
  draft: Draft,
  named: IssuedCertificate[],
  inFiles: Certificate[],
): Map<string, IssuedCertificate> {
  const recorded = recordedLeaves(draft);
  const paths = recorded.flatMap(({ keyId, path }) => (!keyId && path) || []);
  const keyIds = new Map<string, string | undefined>([
    ...findPastKeyIds(draft, new Set(paths)),
    ...inFiles.map((found) => [found.sha256, certificateKeyId(found)] as const),
    ...named.filter(({ keyId }) => keyId).map(({ sha256, keyId }) => [sha256, keyId] as const),
  ]);
  return new Map(
    [...named, ...recorded].map((leaf) => {
      const keyId = leaf.keyId ?? keyIds.get(leaf.sha256) ?? draft.record().get(leaf.sha256)?.keyId;
      return [leaf.sha256, { ...leaf, keyId }];
    }),
  );
}

/**
 * Where a key is unknown, the renewals of one subject in one file count as sharing it, since a
 * renewal keeps its key by default. One that was issued afresh, and is still current, does not.
 */
function sharedKeyGuesser(
  draft: Draft,
  leaves: IssuedCertificate[],
): (leaf: IssuedCertificate) => IssuedCertificate[] {
  const holder = ({ path, subject, sha256 }: IssuedCertificate): string =>
    `${path ?? sha256}\n${subject}`;
  const byHolder = groupBy(leaves, holder);
  return (leaf) => {
    const entries = (byHolder.get(holder(leaf)) ?? []).map((other) => ({
      ...draft.record().get(other.sha256),
      other,
    }));
    const renewalTimes = new Set(
      entries.filter(({ state }) => state === 'superseded').map(({ when }) => when),
    );
    return entries
      .filter(({ state, when }) => state !== 'current' || renewalTimes.has(when))
      .map(({ other }) => other);
  };
}
