import { dirname, join } from 'node:path';
import { readRecord, type RecordEntry, type RecordState } from '../store/record.ts';
import { timestamp } from '../support/duration.ts';
import { memoized } from '../support/memoized.ts';
import {
  type Certificate,
  type CertificateSummary,
  summarizeCertificate,
} from '../x509/certificate.ts';
import { keyFingerprint } from '../x509/keys.ts';
import { formatName } from '../x509/name.ts';
import { findChain, possibleIssuers } from '../inventory/chains.ts';
import { dueDate, type ExpiryOptions, type ExpiryState, expiryState } from '../inventory/expiry.ts';
import { type ItemLocation } from './items.ts';
import type { Matcher } from '../inventory/lookup.ts';
import {
  type CertificateCopy,
  embeddedFieldLabel,
  type FoundCertificate,
  inScope,
  type Inventory,
  mainCopy,
} from '../inventory/model.ts';
import { findAuthorityNames, isSelfRotating, certificateRoles } from '../inventory/roles.ts';
import type { CredentialRole } from '../kubernetes/credentials.ts';
import type { AuthorityName } from '../kubernetes/trust-domains.ts';
import { effectiveDates } from '../inventory/backdated.ts';

export interface CertificateStatus extends ItemLocation, CertificateSummary {
  kind: 'certificate';
  /** An issuer that has expired, or is not yet valid, passes its state on. */
  state: ExpiryState;
  /** When it stops working: the earliest expiry in its chain. */
  expires: string;
  /** The subject of the issuer that expires first, if one expires before this certificate. */
  limitedBy: string | undefined;
  /** When it is, or was, due. */
  dueAt: string;
  roles: CredentialRole[];
  authorities: AuthorityName[];
  /** The cluster folder's node that holds it, unless there are several. */
  node: string | undefined;
  /** The kubelet replaces it by itself. */
  selfRotating: boolean;
  /** Every place that holds it; none if only the issuance record knows it. */
  copies: ItemLocation[];
  /** In a search: what the issuance record says became of it. */
  record?: { state: RecordState; when: string };
}

const copyLocation = ({ file, container }: CertificateCopy): ItemLocation => ({
  path: file.path,
  field: embeddedFieldLabel(container),
});

const validityOfAllCAs = memoized((inventory: Inventory) =>
  possibleIssuers(inventory).reduce(
    ({ start, end }, { certificate }) => ({
      start: Math.max(start, +certificate.notBefore),
      end: Math.min(end, +certificate.notAfter),
    }),
    { start: -Infinity, end: Infinity },
  ),
);

/**
 * Building a chain is slow, and is not needed if every CA is valid and expires after the
 * certificate.
 */
function mayBeLimited(inventory: Inventory, certificate: Certificate, now: Date): boolean {
  const { start, end } = validityOfAllCAs(inventory);
  return +now < start || Math.max(+now, +certificate.notAfter) > end;
}

export function certificateStatus(
  inventory: Inventory,
  found: FoundCertificate,
  rule: ExpiryOptions,
): CertificateStatus {
  const { certificate } = found;
  const chain = mayBeLimited(inventory, certificate, rule.now)
    ? findChain(inventory, certificate)
    : [certificate];
  const firstToExpire = chain.reduce((first, link) =>
    link.notAfter < first.notAfter ? link : first,
  );
  const states = chain.map((link) => expiryState(link, rule));
  // By default only its own life makes a certificate due: renewing it would not help its CA.
  const judged =
    rule.within === undefined ? effectiveDates(inventory, certificate, rule.now) : firstToExpire;
  const main = mainCopy(found);
  const copies = found.copies.filter((copy) => copy === main || inScope(copy.file));
  const { node } = main.file;
  return {
    kind: 'certificate',
    ...copyLocation(main),
    ...summarizeCertificate(certificate),
    state:
      (['expired', 'not-yet-valid'] as const).find((state) => states.includes(state)) ??
      expiryState(judged, rule),
    expires: timestamp(firstToExpire.notAfter),
    limitedBy: firstToExpire === certificate ? undefined : formatName(firstToExpire.subject),
    dueAt: timestamp(dueDate(judged, rule.within)),
    roles: certificateRoles(found),
    authorities: findAuthorityNames(found),
    node:
      node?.clusterDir && copies.every(({ file }) => file.node === node) ? node.name : undefined,
    selfRotating: copies.every(({ file }) => isSelfRotating(file)),
    copies: copies.map(copyLocation),
  };
}

/** The matches among `present`, and in the issuance record. */
export function searchCertificates(
  inventory: Inventory,
  present: FoundCertificate[],
  matches: Matcher,
  rule: ExpiryOptions,
): CertificateStatus[] {
  const results = new Map(
    present
      .filter(({ certificate }) => matches(certificate))
      .map((found) => [found.certificate.sha256, certificateStatus(inventory, found, rule)]),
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
    extendedUsages: facts.extendedUsages ?? [],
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
