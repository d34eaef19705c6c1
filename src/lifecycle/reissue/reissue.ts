import { findIssuer } from '../../inventory/chains.ts';
import {
  type CertificateCopy,
  embeddedFieldLabel,
  type FoundCertificate,
  type InventoryFile,
  containerLabel,
} from '../../inventory/model.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { getOrAdd } from '../../support/collections.ts';
import { SECOND, timestamp } from '../../support/duration.ts';
import { PkiError } from '../../support/errors.ts';
import {
  type Certificate,
  certificatePem,
  type CertificateSummary,
  summarizeCertificate,
} from '../../x509/certificate.ts';
import { formatName } from '../../x509/name.ts';
import { BACKDATE, type CertificateSpec } from '../../x509/sign.ts';
import { endedEvent, recordIssued, certificateKeyId } from './record-events.ts';
import { primaryCopy, loadSigningKey } from './keys.ts';
import { InPlaceEditor } from './in-place-editor.ts';
import { certificateLifetime, recordedState } from './recorded-facts.ts';
import { isActiveCopy, recordedPath, type Tree } from './tree.ts';

/** A certificate that takes another's place. */
export interface RenewedCertificate extends CertificateSummary {
  /** The file of the first of its copies, and the field if it is embedded. */
  path: string;
  field: string | undefined;
  copies: number;
  /** `refreshed`: a stale copy got a certificate that was already in the files. */
  action: 'renewed' | 'refreshed';
  rekeyed: boolean;
  /** Its lifetime was shortened, because its CA expires first. */
  cutShort: boolean;
  replaces: Pick<CertificateSummary, 'serial' | 'sha256' | 'notAfter'>;
}

/** Something that should have been renewed, and was not. */
export interface SkippedCertificate {
  path: string;
  /** None for a file that could not be read. */
  subject?: string;
  notAfter?: string;
  reason: string;
  /** The next step. */
  fix?: string;
}

/**
 * Dates for a successor: `lifetime` from now, or by default the old certificate's total lifetime.
 */
export function successorValidity(
  old: Certificate,
  now: Date,
  lifetime?: number,
): Pick<CertificateSpec, 'lifetime' | 'notBefore'> {
  if (lifetime !== undefined) return { lifetime };
  const length = Math.max(certificateLifetime(old), SECOND);
  // Limit the backdating, or a short-lived certificate would be due for renewal at once.
  const backdate = Math.min(BACKDATE, Math.floor(length / 3 / SECOND) * SECOND);
  return { lifetime: length - backdate, notBefore: new Date(+now - backdate) };
}

/** Collects one change to a tree: the reissued certificates, their copies, and what was skipped. */
export class Reissue {
  readonly tree: Tree;
  readonly editor: InPlaceEditor = new InPlaceEditor();
  readonly renewed: RenewedCertificate[] = [];
  readonly skipped: SkippedCertificate[] = [];
  readonly notes: string[] = [];
  /** The successor of each certificate that this change replaces. */
  readonly successors: Map<FoundCertificate, Certificate> = new Map();
  /** The CAs whose keys this change has opened. */
  readonly signers: FoundCertificate[] = [];
  /** Whether copies in a file may be rewritten. */
  readonly mayWrite: (file: InventoryFile) => boolean;
  readonly #keys = new Map<string, Promise<OpenKey>>();

  constructor(tree: Tree, mayWrite: (file: InventoryFile) => boolean) {
    this.tree = tree;
    this.mayWrite = mayWrite;
  }

  /** A CA as it is after this change. */
  latestCertificate(ca: FoundCertificate): Certificate {
    return this.successors.get(ca) ?? ca.certificate;
  }

  async loadSigner(ca: FoundCertificate): Promise<{ key: OpenKey; certificate: Certificate }> {
    const load = async (): Promise<OpenKey> => {
      const opened = await loadSigningKey(this.tree, ca);
      this.signers.push(ca);
      return opened;
    };
    const key = await getOrAdd(this.#keys, certificateKeyId(ca.certificate), load);
    return { key, certificate: this.latestCertificate(ca) };
  }

  /**
   * Runs `work`. A PkiError marks `found` as skipped, but a wrong passphrase stops the whole run.
   */
  async attempt<T>(found: FoundCertificate, work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof PkiError) || error.code === 'WRONG_PASSPHRASE') throw error;
      return void this.skip(found, error.message, error.hint);
    }
  }

  skip(found: FoundCertificate, reason: string, fix?: string): void {
    const { notAfter } = summarizeCertificate(found.certificate);
    const subject = formatName(found.certificate.subject);
    this.skipped.push({ path: this.displayLocation(found), subject, notAfter, reason, fix });
  }

  displayLocation({ copies }: FoundCertificate): string {
    const { file, container } =
      copies.find((copy) => this.tree.isSelected(copy.file)) ?? copies[0]!;
    // The field matters only where a file holds several credentials.
    return file.containers.length > 3 ? containerLabel(container) : file.path;
  }

  /** Puts `next` in each copy of `found`. It is recorded as issued if its `issuer` is given. */
  supersede(
    found: FoundCertificate,
    next: Certificate,
    how: { issuer?: Certificate; cutShort?: boolean; everywhere?: boolean } = {},
  ): void {
    const { certificate: old } = found;
    const copies = found.copies.filter(
      (copy) => isActiveCopy(copy) && (how.everywhere || this.mayWrite(copy.file)),
    );
    const [pem, action] = [certificatePem(next), how.issuer ? 'renewed' : 'refreshed'] as const;
    for (const copy of copies) {
      // If a stale bundle already holds the successor, only delete the old certificate.
      const hasSuccessor =
        !how.issuer && copy.container.certificates.some(({ certificate }) => certificate === next);
      this.editor.replace(copy, hasSuccessor ? '' : pem, action);
    }
    if (how.issuer) this.#replaceIssuerInChains(found, copies, how.issuer);
    this.successors.set(found, next);

    const summary = summarizeCertificate(next);
    const first = primaryCopy(copies);
    const path = recordedPath(this.tree, first.file.names[0]!);
    if (how.issuer) recordIssued(this.tree.draft, next, how.issuer, path);
    if (recordedState(this.tree, old) !== 'superseded')
      this.tree.draft.events.push(endedEvent('superseded', old));
    const notAfter = timestamp(old.notAfter);
    this.renewed.push({
      ...summary,
      path: first.file.path,
      field: embeddedFieldLabel(first.container),
      copies: copies.length,
      action,
      rekeyed: !next.publicKey.equals(old.publicKey),
      cutShort: how.cutShort ?? false,
      replaces: { serial: old.serial, sha256: old.sha256, notAfter },
    });
  }

  /** When a certificate moves to another CA, replaces the old CA that follows it in chain files. */
  #replaceIssuerInChains(
    found: FoundCertificate,
    copies: CertificateCopy[],
    issuer: Certificate,
  ): void {
    for (const { container } of copies) {
      const [first, second] = container.certificates;
      if (!second || first!.found !== found) continue;
      const old = findIssuer(this.tree.inventory, found.certificate)?.certificate.publicKey;
      if (old?.equals(second.certificate.publicKey) && !old.equals(issuer.publicKey))
        this.editor.replace(second, certificatePem(issuer), 'renewed');
    }
  }
}
