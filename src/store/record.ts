import { copyFileSync, existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { flush, remove, rename, writing } from './disk.ts';
import { giveTo } from './owner.ts';
import { checkFormat, RECORD_FILE, REVOCATIONS_FILE } from './layout.ts';
import { readLines } from './json-lines.ts';
import { pendingJournal } from './unfinished.ts';

export interface IssuedCertificate {
  sha256: string;
  serial: string;
  subject: string;
  user: string | undefined;
  groups: string[];
  sans: string[];
  isCA: boolean;
  extendedUsages?: string[];
  notBefore: string;
  notAfter: string;
  /** The SHA-256 of its SubjectPublicKeyInfo, in hex. Release 0.1.0 did not record it. */
  keyId?: string;
  /** The same hash for its issuer. */
  issuerKeyId: string;
  /** Relative to the folder that holds `.pki`. */
  path?: string;
}

/** All but `issued` may name a certificate that was issued elsewhere. */
export type RecordEvent =
  | ({ event: 'issued' } & IssuedCertificate)
  | ({ event: 'superseded' | 'removed' | 'revoked' | 'reinstated'; sha256: string } & Partial<
      Pick<IssuedCertificate, 'serial' | 'keyId' | 'issuerKeyId'>
    >);

export type RecordState = 'current' | 'superseded' | 'removed' | 'revoked';

export interface RecordEntry {
  sha256: string;
  serial: string | undefined;
  keyId?: string;
  issuerKeyId?: string;
  state: RecordState;
  /** When it entered that state, in ISO 8601. */
  when: string;
  /** Absent if it was issued elsewhere. */
  certificate: IssuedCertificate | undefined;
}

export type StampedEvent = RecordEvent & { time: string };

export function recordPath(stateDir: string): string {
  return join(stateDir, RECORD_FILE);
}

export function recordSize(stateDir: string): number {
  return statSync(recordPath(stateDir), { throwIfNoEntry: false })?.size ?? 0;
}

/**
 * The record is the one file that changes in place. A copy made with `cp -al` shares it with its
 * original, so it is replaced by a file of its own first.
 */
export async function unshareRecord(stateDir: string): Promise<void> {
  const status = statSync(recordPath(stateDir), { throwIfNoEntry: false });
  if (!status || status.nlink === 1) return;
  const path = realpathSync(recordPath(stateDir));
  const copy = `${path}.new`;
  remove(copy);
  writing(path, () => {
    copyFileSync(path, copy);
    giveTo(status, copy);
  });
  await flush([copy]);
  rename(copy, path);
}

/** What has become of each certificate, by SHA-256. Empty if there is no record. */
export function readRecord(stateDir: string): Map<string, RecordEntry> {
  checkFormat(stateDir);
  const size = recordSize(stateDir);
  // Events are appended before their change takes effect, so skip those of an uncommitted change.
  const journal = pendingJournal(stateDir);
  const uncommitted = journal?.phase === 'installing' ? undefined : journal?.header?.recordSize;
  const entries = readRecordUpTo(stateDir, Math.min(size, uncommitted ?? size));
  // A record that was lost, or restored from a backup, must not bring a key back.
  for (const event of readKeptRevocations(dirname(stateDir))) applyEvent(entries, event);
  return entries;
}

/** The revocations that a cluster folder keeps beside its CAs. */
export function readKeptRevocations(dir: string): StampedEvent[] {
  const path = join(dir, REVOCATIONS_FILE);
  return existsSync(path) ? [...readLines<StampedEvent>(path)] : [];
}

/** The record as it stood when it was `size` bytes long. */
export function readRecordUpTo(stateDir: string, size: number): Map<string, RecordEntry> {
  const entries = new Map<string, RecordEntry>();
  if (size === 0) return entries;
  for (const event of readLines<StampedEvent>(recordPath(stateDir), 0, size))
    applyEvent(entries, event);
  return entries;
}

function applyEvent(
  entries: Map<string, RecordEntry>,
  { event, time, ...rest }: StampedEvent,
): void {
  const known = entries.get(rest.sha256);
  const keyId = rest.keyId ?? known?.keyId;
  if (known?.state === 'revoked') {
    known.keyId = keyId;
    return;
  }
  entries.set(rest.sha256, {
    sha256: rest.sha256,
    serial: rest.serial ?? known?.serial,
    keyId,
    issuerKeyId: rest.issuerKeyId || known?.issuerKeyId,
    state: event === 'issued' || event === 'reinstated' ? 'current' : event,
    when: time,
    certificate: event === 'issued' ? (rest as IssuedCertificate) : known?.certificate,
  });
}
