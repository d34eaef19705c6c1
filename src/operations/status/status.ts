import {
  type CertificateStatus,
  searchCertificates,
  certificateStatus,
} from '../../inspect/certificate-status.ts';
import type { ExpiryState } from '../../inventory/expiry.ts';
import { readInventory } from '../../inventory/inventory.ts';
import { fingerprintMatcher, type Matcher, serialMatcher } from '../../inventory/lookup.ts';
import { inScope } from '../../inventory/model.ts';
import {
  type FileProblem,
  plainProblem,
  type UnfinishedChange,
  unfinishedChanges,
} from '../../inspect/notices.ts';
import { addPkcs7Certificates } from '../../inventory/scan/pkcs7-bundles.ts';
import { isSuperseded } from '../../inventory/roles.ts';
import { parseDuration, timestamp } from '../../support/duration.ts';
import { at, PkiError } from '../../support/errors.ts';
import type { Progress } from '../../support/progress.ts';
import { abridge } from '../../support/text.ts';
import { option } from '../../support/wording.ts';
import { type PathOptions, pathsOrDefault } from '../../transaction/paths.ts';
import { mayHideCertificate, withFailingIssuers } from '../../inspect/status-scope.ts';
import {
  type RotationInProgress,
  findRotationsInProgress,
} from '../../lifecycle/rotate/in-progress.ts';
import type { Abortable } from '../../support/abort.ts';
import { withoutSecrets } from '../../support/secrets.ts';

export interface StatusOptions extends PathOptions, Abortable {
  /** A duration such as `30d`: what ends within it is due, in place of the default rule. */
  within?: string;
  /** Report only the certificate with this serial, in decimal or hex; also from the issuance record. */
  serial?: string;
  /** Likewise, by its SHA-256 fingerprint or the start of that. */
  fingerprint?: string;
  now?: Date;
  onProgress?: Progress;
}

export interface StatusReport {
  /**
   * True if every certificate is valid and not due, and either the search found a match or, without
   * a search, no file that may hold a certificate was unreadable.
   */
  ok: boolean;
  now: string;
  /** One for each distinct certificate, the soonest to expire first. */
  certificates: CertificateStatus[];
  counts: Record<ExpiryState, number>;
  /** Certificates left out because a kubelet has replaced them. */
  superseded: number;
  problems: FileProblem[];
  unfinished: UnfinishedChange[];
  rotations: RotationInProgress[];
}

/**
 * Says when each certificate in the files expires, embedded ones too. Writes nothing.
 *
 * @throws {PkiError} `NOT_FOUND` if the paths hold no certificate and no file that might be one.
 */
export async function status(options: StatusOptions = {}): Promise<StatusReport> {
  const now = options.now ?? new Date();
  const within =
    options.within === undefined
      ? undefined
      : at(option('within'), () => parseDuration(options.within!));
  const matches = matcherFor(options);
  const paths = pathsOrDefault(options);
  const inventory = await readInventory(paths, {
    rootfs: options.rootfs,
    onProgress: options.onProgress,
  });
  await addPkcs7Certificates(inventory);
  const rule = { now, within };

  const present = inventory.certificates.filter(({ copies }) =>
    copies.some(({ file }) => inScope(file)),
  );
  const current = present.filter(({ copies }) =>
    copies.some(({ file }) => inScope(file) && (file.named || !isSuperseded(file))),
  );
  const certificates = matches
    ? searchCertificates(inventory, present, matches, rule)
    : [...withFailingIssuers(inventory, current, rule)].map((found) =>
        certificateStatus(inventory, found, rule),
      );
  const unreadableFiles = inventory.problems.filter(mayHideCertificate);
  if (!matches && certificates.length + unreadableFiles.length === 0) {
    throw new PkiError('NOT_FOUND', `${abridge(paths)}: no certificate found`);
  }

  certificates.sort((a, b) => compare(a.expires, b.expires) || compare(a.path, b.path));
  const counts = { valid: 0, due: 0, expired: 0, 'not-yet-valid': 0 };
  for (const { state } of certificates) counts[state]++;
  return {
    ok:
      counts.valid === certificates.length &&
      (matches ? certificates.length > 0 : unreadableFiles.length === 0),
    now: timestamp(now),
    certificates,
    counts,
    superseded: matches ? 0 : present.length - current.length,
    problems: withoutSecrets(unreadableFiles.map(plainProblem)),
    unfinished: unfinishedChanges(inventory),
    rotations: findRotationsInProgress(inventory),
  };
}

const compare = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

function matcherFor({ serial, fingerprint }: StatusOptions): Matcher | undefined {
  if (serial !== undefined && fingerprint !== undefined) {
    throw new PkiError('USAGE', `give ${option('serial')} or ${option('fingerprint')}, not both`);
  }
  if (serial !== undefined) return serialMatcher(serial);
  return fingerprint === undefined ? undefined : fingerprintMatcher(fingerprint);
}
