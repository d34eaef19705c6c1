import { findChain, findIssuer, isTrustBundle } from '../../inventory/chains.ts';
import { type ExpiryOptions, expiryState } from '../../inventory/expiry.ts';
import type { FoundCertificate } from '../../inventory/model.ts';
import { certificatesFor } from '../../inventory/pairing.ts';
import { formatDate } from '../../support/duration.ts';
import { PkiError } from '../../support/errors.ts';
import { isOutsideClusterFolder, option, suggest } from '../../support/wording.ts';
import { type Certificate, isSelfSigned } from '../../x509/certificate.ts';
import { buildExtensions, type Extension } from '../../x509/extensions.ts';
import { type Issuer, prepareCertificate, signPrepared } from '../../x509/sign.ts';
import { recordIssued, certificateKeyId } from '../reissue/record-events.ts';
import { type Reissue, successorValidity } from '../reissue/reissue.ts';
import { findSuccessor } from '../reissue/successor.ts';
import { listCAs, isActiveCopy } from '../reissue/tree.ts';
import { refuseStray } from '../reissue/strays.ts';

export interface AuthorityOptions extends ExpiryOptions {
  /** If false, CAs that are due are only reported. */
  extend: boolean;
  /** Milliseconds from now. Default: each CA's own. */
  lifetime?: number;
  /** The keys of CAs that a rotation is about to drop. */
  retiringKeyIds: { has(keyId: string): boolean };
}

/** Reissues each due CA with its existing key, so that everything it signed stays valid. */
export async function reissueAuthorities(
  reissue: Reissue,
  options: AuthorityOptions,
): Promise<void> {
  const { tree } = reissue;
  const isDue = ({ certificate }: FoundCertificate): boolean =>
    ['due', 'expired'].includes(expiryState(certificate, options));
  const isSelected = ({ copies }: FoundCertificate): boolean =>
    copies.some(
      (copy) => tree.isSelected(copy.file) && isActiveCopy(copy) && isTrustBundle(copy.container),
    );
  const depth = (ca: FoundCertificate): number => findChain(tree.inventory, ca.certificate).length;
  const stale = new Map<FoundCertificate, FoundCertificate>();

  for (const ca of listCAs(tree.inventory).toSorted((a, b) => depth(a) - depth(b))) {
    const isInRefreshOnlyFile = ca.copies.some(({ file }) => tree.refreshOnlyFiles.has(file));
    if (!isInRefreshOnlyFile && !(isDue(ca) && isSelected(ca))) continue;
    const successor = findSuccessor(tree, ca, false);
    if (successor && (options.extend || !isSelected(ca))) stale.set(ca, successor);
    else if (!isDue(ca) || !isSelected(ca)) continue;
    else if (options.extend) await reissue.attempt(ca, () => extendCA(reissue, ca, options));
    else if (!options.retiringKeyIds.has(certificateKeyId(ca.certificate)))
      reportDueCA(reissue, ca);
  }
  for (const [ca, successor] of stale) reissue.supersede(ca, reissue.latestCertificate(successor));
}

function reportDueCA(reissue: Reissue, ca: FoundCertificate): void {
  const { notAfter } = ca.certificate;
  const fix = isSelfSigned(ca.certificate)
    ? `extend the CA on its own key: ${suggest('renew', '--include-ca')}`
    : externalCAHint();
  if (notAfter < reissue.tree.now) reissue.skip(ca, 'this CA has expired', fix);
  else
    reissue.notes.push(
      `${reissue.displayLocation(ca)}: this CA ends on ${formatDate(notAfter)}; ${fix}`,
    );
}

const externalCAHint = (): string =>
  isOutsideClusterFolder()
    ? 'have its issuer certify the same key again, and put that certificate in its place'
    : `have its issuer extend it: ${suggest('ca request', '--extend')}, then ${suggest('ca import', 'FILE...')}`;

async function extendCA(
  reissue: Reissue,
  ca: FoundCertificate,
  options: AuthorityOptions,
): Promise<void> {
  refuseStray(reissue.tree, ca);
  const { inventory, now, record } = reissue.tree;
  const { certificate: old } = ca;
  const signer = isSelfSigned(old)
    ? { key: (await reissue.loadSigner(ca)).key }
    : await loadParentSigner(reissue, old);
  // Keep the serial if a certificate's authority key identifier names it, or OpenSSL would ignore
  // the new CA.
  const isSerialReferenced = inventory.certificates.some(
    ({ certificate }) => certificate.authoritySerial === old.serial,
  );
  const spec = {
    ...successorValidity(old, now, options.lifetime),
    subject: old.subject,
    publicKey: old.publicKey,
    // A version 1 root has no extensions, but its successor must say that it is a CA.
    extensions: old.isCA ? old.extensions : standardCAExtensions(old),
    serial: isSerialReferenced && !old.serial.startsWith('-') ? old.serial : undefined,
  };
  const prepared = prepareCertificate(spec, signer, now);
  const { fields, cutShort } = prepared;
  if (fields.notAfter < old.notAfter || (cutShort && +fields.notAfter === +old.notAfter)) {
    throw new PkiError('ISSUANCE_REFUSED', 'renewing this CA would not extend it', {
      hint: cutShort ? 'extend the CA above it' : `give a longer ${option('caExpiry')}`,
    });
  }
  const certificate = await signPrepared(prepared, signer.key);
  const issuer = signer.certificate ?? certificate;
  // Record the old CA: its expiry later shows which certificates it cut short.
  if (!record.has(old.sha256)) recordIssued(reissue.tree.draft, old, issuer);
  reissue.supersede(ca, certificate, { issuer, cutShort, everywhere: true });
  // Whatever an earlier certificate of this CA signed is now signed under the new one.
  for (const sameKeyCA of certificatesFor(inventory, old.publicKey)) {
    if (
      sameKeyCA.certificate.subject.der.equals(old.subject.der) &&
      !reissue.successors.has(sameKeyCA)
    )
      reissue.successors.set(sameKeyCA, certificate);
  }
}

async function loadParentSigner(reissue: Reissue, ca: Certificate): Promise<Issuer> {
  const issuer = findIssuer(reissue.tree.inventory, ca);
  const externalCAError = new PkiError('KEY_MISSING', 'an outside CA signed this one', {
    hint: externalCAHint(),
  });
  if (!issuer) throw externalCAError;
  return reissue.loadSigner(issuer).catch((error: unknown) => {
    throw error instanceof PkiError && error.code === 'KEY_MISSING' ? externalCAError : error;
  });
}

/** What every client expects of a CA. */
export function standardCAExtensions({ pathLength }: Certificate): Extension[] {
  const usages = ['digital signature', 'cert sign', 'crl sign'] as const;
  return buildExtensions({ usages, sans: [], isCA: true, pathLength });
}
