import { relative } from 'node:path';
import { type Cluster, openCluster } from '../../cluster/cluster.ts';
import { Draft } from '../../cluster/draft.ts';
import { placeFiles, wantedCredentials } from '../../cluster/wanted/credentials.ts';
import { BUILT_IN_USERS, splitNodeFile, userFile } from '../../cluster/layout.ts';
import type { FoundCertificate } from '../../inventory/model.ts';
import type { RecordEntry, RecordState } from '../../store/record.ts';
import { groupBy } from '../../support/collections.ts';
import { SECOND, YEAR } from '../../support/duration.ts';
import { memoized } from '../../support/memoized.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { EXTENSION } from '../../x509/extensions.ts';
import { formatName } from '../../x509/name.ts';
import { signersOf, type Tree } from './tree.ts';

// What the record and cluster.yaml say of a certificate that was found in the files.

export const stateOf = (
  { record }: Pick<Tree, 'record'>,
  { sha256 }: Certificate,
): RecordState | undefined => record.get(sha256)?.state;

export const clusterOf = memoized(({ clusterDir, shown, keyring }: Tree): Cluster | undefined =>
  clusterDir === undefined ? undefined : openCluster(new Draft(shown(clusterDir), keyring)),
);

const entriesBySubject = memoized(({ record }: Tree) =>
  groupBy(record.values(), ({ certificate }) => certificate?.subject),
);
const historyOf = (tree: Tree, { subject }: Certificate): RecordEntry[] =>
  entriesBySubject(tree).get(formatName(subject)) ?? [];

function pathsInCluster({ clusterDir }: Tree, { copies }: FoundCertificate): string[] {
  if (clusterDir === undefined) return [];
  return copies.map(({ file: { names } }) =>
    names[0]!.startsWith(`${clusterDir}/`)
      ? names[0]!.slice(clusterDir.length + 1)
      : relative(clusterDir, names[0]!),
  );
}

/** Tells the files that the next `apply` would delete with their node or user. */
const unlisted = memoized(({ config, applied }: Cluster): ((path: string) => boolean) => {
  const nodes = new Set(config.nodes.map(({ name }) => name));
  const users = new Set([...BUILT_IN_USERS, ...config.users.map(({ name }) => name)].map(userFile));
  const isGone = (path: string): boolean => {
    const node = splitNodeFile(path)?.node;
    return node ? !nodes.has(node) : /^users\/.*\.conf$/.test(path) && !users.has(path);
  };
  const gone = new Set(applied.files.filter(isGone));
  return (path) => gone.has(path);
});

/** Why a certificate must not get a successor, if it must not. */
export function barOf(tree: Tree, found: FoundCertificate): string | undefined {
  const state = stateOf(tree, found.certificate);
  if (state === 'revoked') return 'it was revoked';
  if (state === 'removed') return 'its user or node was removed';
  const cluster = clusterOf(tree);
  if (cluster && pathsInCluster(tree, found).every(unlisted(cluster)))
    return 'its user or node is no longer in cluster.yaml';
  if (state === 'current') return undefined;

  // Only a holder's latest certificate is marked, which leaves earlier ones, and a kubelet's own.
  const states = new Set(historyOf(tree, found.certificate).map((entry) => entry.state));
  if (state === undefined && states.has('current')) return undefined;
  if (states.has('revoked')) return "its holder's certificate was revoked";
  return states.has('removed') ? 'its user or node was removed' : undefined;
}

const KEY_IDENTIFIERS: string[] = [EXTENSION.subjectKeyId, EXTENSION.authorityKeyId];

export const withoutKeyIdentifiers = ({ extensions }: Certificate): Certificate['extensions'] =>
  extensions.filter(({ oid }) => !KEY_IDENTIFIERS.includes(oid));

export const lengthOf = (dated: { notBefore: Date | string; notAfter: Date | string }): number =>
  +new Date(dated.notAfter) - +new Date(dated.notBefore);

const recordedCAEnds = memoized(({ record }: Tree) =>
  [...record.values()].flatMap(({ certificate }) =>
    certificate?.isCA ? new Date(certificate.notAfter) : [],
  ),
);

const wantedLifetimes = memoized(
  (cluster: Cluster) =>
    new Map(
      wantedCredentials(cluster).flatMap(({ places, lifetime }) =>
        places.flatMap(placeFiles).map((path) => [path, lifetime] as const),
      ),
    ),
);

/** For a certificate that ends with its CA, the lifetime that it was meant to have. */
export function intendedLifetime(tree: Tree, found: FoundCertificate): number | undefined {
  const { certificate } = found;
  const issuers = signersOf(tree, certificate).map((ca) => ca.certificate.notAfter);
  const endsWithCA = (of: { notAfter: Date | string }): boolean =>
    [...issuers, ...recordedCAEnds(tree)].some((end) => +end === +new Date(of.notAfter));
  if (!endsWithCA(certificate)) return undefined;

  const cluster = clusterOf(tree);
  const stated = cluster && wantedLifetimes(cluster).get(pathsInCluster(tree, found)[0]!);
  const earlier = historyOf(tree, certificate)
    .flatMap((entry) => entry.certificate ?? [])
    .findLast((issued) => !endsWithCA(issued));
  const lifetime = stated ?? (earlier ? lengthOf(earlier) : (cluster?.config.expiry ?? YEAR));
  return stated || lifetime - lengthOf(certificate) >= SECOND ? lifetime : undefined;
}
