import { chainOf, issuerOf, isTrustBundle } from '../../inventory/chains.ts';
import { type ExpiryOptions, expiryState } from '../../inventory/expiry.ts';
import type { FoundCertificate } from '../../inventory/model.ts';
import { certificatesFor } from '../../inventory/pairing.ts';
import { formatDate } from '../../support/duration.ts';
import { PkiError } from '../../support/errors.ts';
import { option, suggest } from '../../support/wording.ts';
import { type Certificate, isSelfSigned, summarizeCertificate } from '../../x509/certificate.ts';
import { buildExtensions, type Extension } from '../../x509/extensions.ts';
import { type Issuer, prepareCertificate, signPrepared } from '../../x509/sign.ts';
import { issuedEvent, keyIdOf } from '../reissue/issuance.ts';
import { type Reissue, validityOf } from '../reissue/reissue.ts';
import { successorOf } from '../reissue/successor.ts';
import { casOf, isLive } from '../reissue/tree.ts';

export interface AuthorityOptions extends ExpiryOptions {
  /** Without it, CAs that are due are only named. */
  extend: boolean;
  /** Milliseconds from now. Default: each CA's own. */
  lifetime?: number;
  /** The keys of CAs that a rotation is about to drop. */
  leaving: { has(keyId: string): boolean };
}

/** Reissues each CA that is due on its own key, so that all that it signed stays valid. */
export async function reissueAuthorities(
  reissue: Reissue,
  options: AuthorityOptions,
): Promise<void> {
  const { tree } = reissue;
  const isDue = ({ certificate }: FoundCertificate): boolean =>
    ['due', 'expired'].includes(expiryState(certificate, options));
  const isAsked = ({ copies }: FoundCertificate): boolean =>
    copies.some((copy) => tree.isAsked(copy.file) && isLive(copy) && isTrustBundle(copy.holder));
  const depth = (ca: FoundCertificate): number => chainOf(tree.inventory, ca.certificate).length;
  const stale = new Map<FoundCertificate, FoundCertificate>();

  for (const ca of casOf(tree.inventory).toSorted((a, b) => depth(a) - depth(b))) {
    const follows = ca.copies.some(({ file }) => tree.followers.has(file));
    if (!follows && !(isDue(ca) && isAsked(ca))) continue;
    const successor = successorOf(tree, ca, false);
    if (successor && (options.extend || !isAsked(ca))) stale.set(ca, successor);
    else if (!isDue(ca) || !isAsked(ca)) continue;
    else if (options.extend) await reissue.attempt(ca, () => extend(reissue, ca, options));
    else if (!options.leaving.has(keyIdOf(ca.certificate))) mention(reissue, ca);
  }
  for (const [ca, successor] of stale) reissue.supersede(ca, reissue.current(successor));
}

function mention(reissue: Reissue, ca: FoundCertificate): void {
  const { notAfter } = ca.certificate;
  const fix = isSelfSigned(ca.certificate)
    ? `extend the CA on its own key: ${suggest('renew', '--include-ca')}`
    : outsideHint();
  if (notAfter < reissue.tree.now) reissue.skip(ca, 'this CA has expired', fix);
  else
    reissue.notes.push(`${reissue.placeOf(ca)}: this CA ends on ${formatDate(notAfter)}; ${fix}`);
}

const outsideHint = (): string =>
  `have its issuer extend it: ${suggest('ca request', '--extend')}, then ${suggest('ca import', 'FILE...')}`;

async function extend(
  reissue: Reissue,
  ca: FoundCertificate,
  options: AuthorityOptions,
): Promise<void> {
  const { inventory, now, record } = reissue.tree;
  const { certificate: old } = ca;
  const signer = isSelfSigned(old)
    ? { key: (await reissue.signer(ca)).key }
    : await outsideSigner(reissue, old);
  // OpenSSL passes over a CA whose serial is not the one that a key identifier names.
  const isNamed = inventory.certificates.some(
    ({ certificate }) => certificate.authoritySerial === old.serial,
  );
  const spec = {
    ...validityOf(old, now, options.lifetime),
    subject: old.subject,
    publicKey: old.publicKey,
    // A root of version 1 has none, and its successor must say that it is a CA.
    extensions: old.isCA ? old.extensions : soundExtensions(old),
    serial: isNamed && !old.serial.startsWith('-') ? old.serial : undefined,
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
  // The old end tells, later, which certificates were cut short by it.
  if (!record.has(old.sha256))
    reissue.tree.draft.events.push(issuedEvent(summarizeCertificate(old), issuer));
  reissue.supersede(ca, certificate, { issuer, cutShort, everywhere: true });
  // Whatever an earlier certificate of this CA signed is now signed under the new one.
  for (const twin of certificatesFor(inventory, old.publicKey)) {
    if (twin.certificate.subject.der.equals(old.subject.der) && !reissue.successors.has(twin))
      reissue.successors.set(twin, certificate);
  }
}

async function outsideSigner(reissue: Reissue, ca: Certificate): Promise<Issuer> {
  const issuer = issuerOf(reissue.tree.inventory, ca);
  const outside = new PkiError('KEY_MISSING', 'an outside CA signed this one', {
    hint: outsideHint(),
  });
  if (!issuer) throw outside;
  return reissue.signer(issuer).catch((error: unknown) => {
    throw error instanceof PkiError && error.code === 'KEY_MISSING' ? outside : error;
  });
}

/** What every client expects of a CA. */
export function soundExtensions({ pathLength }: Certificate): Extension[] {
  const usages = ['digital signature', 'cert sign', 'crl sign'] as const;
  return buildExtensions({ usages, sans: [], isCA: true, pathLength });
}
