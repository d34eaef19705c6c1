import { relative } from 'node:path';
import { type Cluster, openCluster } from '../../cluster/cluster.ts';
import { Draft } from '../../cluster/draft.ts';
import { destinationFiles, wantedCredentials } from '../../cluster/wanted/credentials.ts';
import { unlistedHolderFinder } from '../../cluster/unlisted.ts';
import type { FoundCertificate } from '../../inventory/model.ts';
import type { RecordEntry, RecordState } from '../../store/record.ts';
import { groupBy } from '../../support/collections.ts';
import { SECOND, YEAR } from '../../support/duration.ts';
import { memoized } from '../../support/memoized.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { EXTENSION } from '../../x509/extensions.ts';
import { formatName } from '../../x509/name.ts';
import { verifySignature } from '../../x509/signature.ts';
import { isRevoked } from '../revocation/revoked-keys.ts';
import { certificateKeyId } from './record-events.ts';
import { authoritiesWithKey, findSigningCAs, type Tree } from './tree.ts';
import { isBackdated } from '../../inventory/backdated.ts';

// What the record and cluster.yaml say of a certificate that was found in the files.

export const recordedState = (
  { record }: Pick<Tree, 'record'>,
  { sha256 }: Certificate,
): RecordState | undefined => record.get(sha256)?.state;

export const openTreeCluster = memoized(
  ({ clusterDir, displayPath, keyring }: Tree): Cluster | undefined =>
    clusterDir === undefined ? undefined : openCluster(new Draft(displayPath(clusterDir), keyring)),
);

const entriesBySubject = memoized(({ record }: Tree) =>
  groupBy(record.values(), ({ certificate }) => certificate?.subject),
);
const subjectHistory = (tree: Tree, { subject }: Certificate): RecordEntry[] =>
  entriesBySubject(tree).get(formatName(subject)) ?? [];

function pathsInCluster({ clusterDir }: Tree, { copies }: FoundCertificate): string[] {
  if (clusterDir === undefined) return [];
  return copies.map(({ file: { names } }) =>
    names[0]!.startsWith(`${clusterDir}/`)
      ? names[0]!.slice(clusterDir.length + 1)
      : relative(clusterDir, names[0]!),
  );
}

/**
 * Returns a test that is true for a file whose node or user has left cluster.yaml. The next `apply`
 * would delete such a file.
 */
const removedFileMatcher = memoized(({ config, applied }: Cluster): ((path: string) => boolean) => {
  const gone = new Set(applied.files.filter(unlistedHolderFinder(config)));
  return (path) => gone.has(path);
});

/** A successor has a new serial, and so would escape the list. In a rotation, one list serves both CAs. */
function isOnRevocationList(tree: Tree, leaf: Certificate): boolean {
  const lists = tree.revocationLists.filter(({ serials }) => serials.has(leaf.serial));
  if (lists.length === 0) return false;
  const issuers = findSigningCAs(tree, leaf).map(({ certificate }) =>
    certificateKeyId(certificate),
  );
  const partners = tree.rotations
    .flatMap(({ keys }) => keys.map(({ from, to }) => [from, to]))
    .filter((pair) => pair.some((keyId) => issuers.includes(keyId)));
  return [...issuers, ...partners.flat()]
    .flatMap((keyId) => authoritiesWithKey(tree, keyId))
    .some(({ certificate }) =>
      lists.some(({ list }) => verifySignature(list, certificate.publicKey)),
    );
}

/** Why a certificate must not be renewed, or undefined if it may be. */
export function reasonNotToRenew(tree: Tree, found: FoundCertificate): string | undefined {
  const state = recordedState(tree, found.certificate);
  if (isRevoked(tree.draft, found.certificate)) return 'it was revoked';
  if (isOnRevocationList(tree, found.certificate)) return 'a revocation list names it';
  if (state === 'removed') return 'its user or node was removed';
  const cluster = openTreeCluster(tree);
  if (cluster && pathsInCluster(tree, found).every(removedFileMatcher(cluster)))
    return 'its user or node is no longer in cluster.yaml';
  if (state === 'current') return undefined;

  // The record marks only a holder's latest certificate as revoked or removed. Earlier ones, and
  // those that a kubelet got by itself, are judged by the other entries for their subject.
  const states = new Set(subjectHistory(tree, found.certificate).map((entry) => entry.state));
  if (state === undefined && states.has('current')) return undefined;
  if (states.has('revoked')) return "its holder's certificate was revoked";
  return states.has('removed') ? 'its user or node was removed' : undefined;
}

const KEY_IDENTIFIERS: string[] = [EXTENSION.subjectKeyId, EXTENSION.authorityKeyId];

export const withoutKeyIdentifiers = ({ extensions }: Certificate): Certificate['extensions'] =>
  extensions.filter(({ oid }) => !KEY_IDENTIFIERS.includes(oid));

export const certificateLifetime = (dated: {
  notBefore: Date | string;
  notAfter: Date | string;
}): number => +new Date(dated.notAfter) - +new Date(dated.notBefore);

const recordedCAExpiries = memoized(({ record }: Tree) =>
  [...record.values()].flatMap(({ certificate }) =>
    certificate?.isCA ? new Date(certificate.notAfter) : [],
  ),
);

const wantedLifetimes = memoized(
  (cluster: Cluster) =>
    new Map(
      wantedCredentials(cluster).flatMap(({ destinations, lifetime }) =>
        destinations.flatMap(destinationFiles).map((path) => [path, lifetime] as const),
      ),
    ),
);

/**
 * For a certificate that was backdated, or cut short by its CA's expiry, the lifetime that it was
 * meant to have.
 */
export function intendedLifetime(tree: Tree, found: FoundCertificate): number | undefined {
  const { certificate } = found;
  const issuerExpiries = findSigningCAs(tree, certificate).map((ca) => ca.certificate.notAfter);
  const expiresWithCA = (dated: { notAfter: Date | string }): boolean =>
    [...issuerExpiries, ...recordedCAExpiries(tree)].some(
      (end) => +end === +new Date(dated.notAfter),
    );
  const backdated = isBackdated(tree.inventory, certificate, tree.now);
  if (!backdated && !expiresWithCA(certificate)) return undefined;

  const cluster = openTreeCluster(tree);
  const configured = cluster && wantedLifetimes(cluster).get(pathsInCluster(tree, found)[0]!);
  if (backdated) return configured ?? YEAR;
  const earlier = subjectHistory(tree, certificate)
    .flatMap((entry) => entry.certificate ?? [])
    .findLast((issued) => !expiresWithCA(issued));
  const lifetime =
    configured ?? (earlier ? certificateLifetime(earlier) : (cluster?.config.expiry ?? YEAR));
  return configured || lifetime - certificateLifetime(certificate) >= SECOND ? lifetime : undefined;
}
