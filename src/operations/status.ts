import { dirname, join } from 'node:path';
import { chainOf, issuerOf } from '../inventory/chains.ts';
import { dueDate, type ExpiryOptions, type ExpiryState, expiryState } from '../inventory/expiry.ts';
import { readInventory } from '../inventory/inventory.ts';
import { type Place, timestamp } from '../inventory/items.ts';
import { fingerprintMatcher, serialMatcher } from '../inventory/lookup.ts';
import {
  type CertificateCopy,
  fieldOf,
  type FoundCertificate,
  inScope,
  type Inventory,
  mainCopy,
  type Problem,
} from '../inventory/model.ts';
import {
  type FileProblem,
  plainProblem,
  type UnfinishedChange,
  unfinishedChanges,
} from '../inventory/notices.ts';
import { authoritiesOf, isSelfRotating, isSuperseded, rolesOf } from '../inventory/roles.ts';
import type { Authority, Role } from '../inventory/settings.ts';
import { readRecord, type RecordEntry, type RecordState } from '../store/record.ts';
import { parseDuration } from '../support/duration.ts';
import { at, PkiError } from '../support/errors.ts';
import { abridge } from '../support/text.ts';
import { type CertificateSummary, summarizeCertificate } from '../x509/certificate.ts';
import { keyFingerprint } from '../x509/keys.ts';
import { formatName } from '../x509/name.ts';
import { type PathOptions, pathsOrDefault } from './paths.ts';

export interface StatusOptions extends PathOptions {
  /** A duration such as `30d`: what ends within it is due, in place of the default rule. */
  within?: string;
  /** Report only the certificate with this serial, in decimal or hex; also from the issuance record. */
  serial?: string;
  /** Likewise, by its SHA-256 fingerprint or the start of that. */
  fingerprint?: string;
  now?: Date;
}

export interface CertificateStatus extends Place, CertificateSummary {
  kind: 'certificate';
  /** An issuer that has expired, or is not yet valid, passes its state on. */
  state: ExpiryState;
  /** When it stops working: the earliest end in its chain. */
  expires: string;
  /** The issuer's subject, if that is whose end it is. */
  limitedBy: string | undefined;
  /** When it is, or was, due. */
  dueAt: string;
  roles: Role[];
  authorities: Authority[];
  /** The cluster folder's node that holds it, unless there are several. */
  node: string | undefined;
  /** The kubelet replaces it by itself. */
  selfRotating: boolean;
  /** Every place that holds it; none if only the issuance record knows it. */
  copies: Place[];
  /** In a search: what the issuance record says became of it. */
  record?: { state: RecordState; when: string };
}

export interface StatusReport {
  /** Nothing is due, expired or not yet valid, no certificate is out of reach, and a search has a match. */
  ok: boolean;
  now: string;
  /** One for each distinct certificate, the first to end first. */
  certificates: CertificateStatus[];
  counts: Record<ExpiryState, number>;
  /** Certificates left out because a kubelet has replaced them. */
  superseded: number;
  problems: FileProblem[];
  unfinished: UnfinishedChange[];
}

type Matcher = ReturnType<typeof serialMatcher>;

/**
 * Says when each certificate in the files expires, embedded ones too. Writes nothing.
 *
 * @throws {PkiError} `NOT_FOUND` if the paths hold no certificate and no file that might be one.
 */
export async function status(options: StatusOptions = {}): Promise<StatusReport> {
  const now = options.now ?? new Date();
  const within =
    options.within === undefined ? undefined : at('--within', () => parseDuration(options.within!));
  const matches = matcherFor(options);
  const paths = pathsOrDefault(options);
  const inventory = await readInventory(paths, { rootfs: options.rootfs });
  const rule = { now, within };

  const present = inventory.certificates.filter(({ copies }) =>
    copies.some(({ file }) => inScope(file)),
  );
  const current = present.filter(({ copies }) =>
    copies.some(({ file }) => inScope(file) && (file.named || !isSuperseded(file))),
  );
  const certificates = matches
    ? search(inventory, present, matches, rule)
    : [...withFailingIssuers(inventory, current, rule)].map((found) =>
        statusOf(inventory, found, rule),
      );
  const blindSpots = inventory.problems.filter(mayHideCertificate);
  if (!matches && certificates.length + blindSpots.length === 0) {
    throw new PkiError('NOT_FOUND', `${abridge(paths)}: no certificate found`);
  }

  certificates.sort((a, b) => compare(a.expires, b.expires) || compare(a.path, b.path));
  const counts = { valid: 0, due: 0, expired: 0, 'not-yet-valid': 0 };
  for (const { state } of certificates) counts[state]++;
  return {
    ok:
      counts.valid === certificates.length &&
      (matches ? certificates.length > 0 : blindSpots.length === 0),
    now: timestamp(now),
    certificates,
    counts,
    superseded: matches ? 0 : present.length - current.length,
    problems: blindSpots.map(plainProblem),
    unfinished: unfinishedChanges(inventory),
  };
}

const compare = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

function matcherFor({ serial, fingerprint }: StatusOptions): Matcher | undefined {
  if (serial !== undefined && fingerprint !== undefined) {
    throw new PkiError('USAGE', 'give --serial or --fingerprint, not both');
  }
  if (serial !== undefined) return serialMatcher(serial);
  return fingerprint === undefined ? undefined : fingerprintMatcher(fingerprint);
}

/** Keys and tokens have no dates, so an account that may not read them misses nothing. */
function mayHideCertificate({ path, use }: Problem): boolean {
  if (use)
    return ['serving', 'client', 'peer', 'signer', 'trust', 'kubeconfig'].includes(use.purpose);
  return !/(\.key|[-_.]key\.pem|\.csv|\.pub)$/.test(path);
}

/** A CA outside the paths is listed too when it is about to take their certificates with it. */
function withFailingIssuers(
  inventory: Inventory,
  listed: FoundCertificate[],
  rule: ExpiryOptions,
): Set<FoundCertificate> {
  const all = new Set(listed);
  const reached = new Set(listed);
  for (const { certificate } of reached) {
    const issuer = issuerOf(inventory, certificate);
    if (!issuer) continue;
    reached.add(issuer);
    if (expiryState(issuer.certificate, rule) !== 'valid') all.add(issuer);
  }
  return all;
}

const placeOfCopy = ({ file, holder }: CertificateCopy): Place => ({
  path: file.path,
  field: fieldOf(holder),
});

function statusOf(
  inventory: Inventory,
  found: FoundCertificate,
  rule: ExpiryOptions,
): CertificateStatus {
  const { certificate } = found;
  const chain = chainOf(inventory, certificate);
  const firstToEnd = chain.reduce((first, link) => (link.notAfter < first.notAfter ? link : first));
  const states = chain.map((link) => expiryState(link, rule));
  // By default only its own life makes a certificate due: renewing it would not help its CA.
  const judged = rule.within === undefined ? certificate : firstToEnd;
  const main = mainCopy(found);
  const copies = found.copies.filter((copy) => copy === main || inScope(copy.file));
  const { node } = main.file;
  return {
    kind: 'certificate',
    ...placeOfCopy(main),
    ...summarizeCertificate(certificate),
    state:
      (['expired', 'not-yet-valid'] as const).find((state) => states.includes(state)) ??
      expiryState(judged, rule),
    expires: timestamp(firstToEnd.notAfter),
    limitedBy: firstToEnd === certificate ? undefined : formatName(firstToEnd.subject),
    dueAt: timestamp(dueDate(judged, rule.within)),
    roles: rolesOf(found),
    authorities: authoritiesOf(found),
    node:
      node?.clusterDir && copies.every(({ file }) => file.node === node) ? node.name : undefined,
    selfRotating: copies.every(({ file }) => isSelfRotating(file)),
    copies: copies.map(placeOfCopy),
  };
}

function search(
  inventory: Inventory,
  present: FoundCertificate[],
  matches: Matcher,
  rule: ExpiryOptions,
): CertificateStatus[] {
  const results = new Map(
    present
      .filter(({ certificate }) => matches(certificate))
      .map((found) => [found.certificate.sha256, statusOf(inventory, found, rule)]),
  );
  for (const stateDir of inventory.stateDirs) {
    for (const entry of readRecord(stateDir).values()) {
      if (!matches(entry)) continue;
      const result =
        results.get(entry.sha256) ?? recordedStatus(inventory, entry, dirname(stateDir), rule);
      if (result)
        results.set(entry.sha256, { ...result, record: { state: entry.state, when: entry.when } });
    }
  }
  return [...results.values()];
}

function recordedStatus(
  inventory: Inventory,
  { certificate }: RecordEntry,
  folder: string,
  rule: ExpiryOptions,
): CertificateStatus | undefined {
  if (!certificate) return undefined;
  const { issuerKeyId, path = '', ...facts } = certificate;
  const dates = {
    ...facts,
    notBefore: new Date(facts.notBefore),
    notAfter: new Date(facts.notAfter),
  };
  const issuer = inventory.certificates.find(
    (ca) => ca.certificate.isCA && keyFingerprint(ca.certificate.publicKey) === issuerKeyId,
  );
  return {
    kind: 'certificate',
    path: join(folder, path),
    ...facts,
    issuer: issuer ? formatName(issuer.certificate.subject) : `the key sha256:${issuerKeyId}`,
    state: expiryState(dates, rule),
    expires: facts.notAfter,
    limitedBy: undefined,
    dueAt: timestamp(dueDate(dates, rule.within)),
    roles: [],
    authorities: [],
    node: undefined,
    selfRotating: false,
    copies: [],
  };
}
