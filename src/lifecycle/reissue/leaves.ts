import { pathsAbove } from '../../inventory/issuer-paths.ts';
import type { FoundCertificate } from '../../inventory/model.ts';
import { keyBeside, keysFor } from '../../inventory/pairing.ts';
import { prepareThenSign } from '../../signers/sign-all.ts';
import { getOrAdd, groupBy } from '../../support/collections.ts';
import { PkiError } from '../../support/errors.ts';
import { abridge } from '../../support/text.ts';
import { isSelfSigned, type Certificate } from '../../x509/certificate.ts';
import { EXTENSION } from '../../x509/extensions.ts';
import { type KeyPair, privateKeyPem } from '../../x509/keys.ts';
import { formatName } from '../../x509/name.ts';
import { type Issuer, prepareCertificate } from '../../x509/sign.ts';
import { certificateKeyId } from './record-events.ts';
import { replacementAlgorithm, findReplaceableKeyCopies, loadSigningKey } from './keys.ts';
import { checkRenewable } from './renewable.ts';
import { type Reissue, successorValidity } from './reissue.ts';
import { reasonNotToRenew, intendedLifetime } from './recorded-facts.ts';
import { isActiveCopy, findSigningCAs } from './tree.ts';
import { checkpoint } from '../../support/abort.ts';
import { refuseStray } from './strays.ts';

export interface LeafOptions {
  /** Milliseconds from now. Default: each certificate's own. */
  lifetime?: number;
  rekey?: boolean;
  /** A further reason why `rekey` must leave a certificate's key. */
  reasonToKeepKey?(found: FoundCertificate): string | undefined;
  /** The CA that signs now, by the key ID of the CA that it replaces. */
  movedTo: Map<string, FoundCertificate>;
  /** Maps each stale certificate to the newer one that its copies must be updated to. */
  stale: Map<FoundCertificate, FoundCertificate>;
  /**
   * Whether to renew a certificate although its successor, expiring at `end`, would last no longer.
   * `isCapped` means that the CA's expiry is the limit.
   */
  renewIfNotExtended(found: FoundCertificate, end: Date, isCapped: boolean): boolean;
}

/**
 * Reissues `leaves` and updates their copies. Those that cannot be reissued are listed as skipped.
 */
export async function reissueLeaves(
  reissue: Reissue,
  leaves: FoundCertificate[],
  options: LeafOptions,
): Promise<void> {
  const { tree } = reissue;
  const jobs = new Map<FoundCertificate, LeafJob>();
  for (const found of leaves) {
    await checkpoint();
    const job = await reissue.attempt(found, () => planLeafJob(reissue, found, options));
    if (job) jobs.set(found, job);
  }

  const keys = new NewKeys(
    reissue,
    (other) => jobs.has(options.stale.get(other) ?? other),
    options.reasonToKeepKey,
  );
  let [rekeyed, done] = [0, 0];
  await prepareThenSign([...jobs], async ([found, { signer, validity }]) => {
    const { subject, publicKey, extensions } = found.certificate;
    // Clients trust a self-signed certificate by its key, so that key must stay.
    const key = options.rekey && signer.certificate ? await keys.replace(found) : undefined;
    const spec = {
      ...validity,
      subject,
      publicKey: key?.publicKey ?? publicKey,
      extensions: extensions.filter(({ oid }) => !key || oid !== EXTENSION.subjectKeyId),
    };
    const prepared = prepareCertificate(spec, signer, tree.now);
    const onSigned = (certificate: Certificate): void => {
      const [issuer, { cutShort }] = [signer.certificate ?? certificate, prepared];
      reissue.supersede(found, certificate, { issuer, cutShort, everywhere: key !== undefined });
      tree.onProgress?.('Certificates', ++done, jobs.size);
    };
    if (key) tree.onProgress?.('Keys', ++rekeyed, jobs.size);
    return { prepared, signer: signer.key, onSigned };
  });
  keys.noteKeptKeys();
  for (const [found, successor] of options.stale)
    refreshStaleCopies(reissue, found, successor, keys);
}

interface LeafJob {
  signer: Issuer;
  validity: ReturnType<typeof successorValidity>;
}

async function planLeafJob(
  reissue: Reissue,
  found: FoundCertificate,
  options: LeafOptions,
): Promise<LeafJob | undefined> {
  const { tree } = reissue;
  const { certificate: old } = found;
  const [issuer] = findSigningCAs(tree, old);
  if (!issuer) {
    if (!isSelfSigned(old)) {
      // The signer may be among the files but not be a valid CA. Then report that as the cause.
      const [path] = pathsAbove(tree.inventory, old);
      if (path) checkRenewable(reissue, old, path.cas[0]!);
      throw unknownIssuer(found);
    }
    refuseStray(tree, found);
    const signer = { key: await loadSigningKey(tree, found) };
    return { signer, validity: successorValidity(old, tree.now, options.lifetime) };
  }
  const refusal = reasonNotToRenew(tree, found);
  if (refusal) throw new PkiError('ISSUANCE_REFUSED', refusal, { hint: 'delete this copy' });
  refuseStray(tree, found);

  const replacementCA = options.movedTo.get(certificateKeyId(issuer.certificate));
  checkRenewable(reissue, old, replacementCA ?? issuer);
  const signer = await reissue.loadSigner(replacementCA ?? issuer);
  const { notAfter } = signer.certificate;
  const validity = successorValidity(
    old,
    tree.now,
    options.lifetime ?? intendedLifetime(tree, found),
  );
  const end = new Date(Math.min(+tree.now + validity.lifetime, +notAfter));
  const shouldRenew =
    replacementCA ||
    end > old.notAfter ||
    options.renewIfNotExtended(found, end, +end === +notAfter);
  return shouldRenew ? { signer, validity } : undefined;
}

function unknownIssuer({ certificate }: FoundCertificate): PkiError {
  return new PkiError(
    'CA_MISSING',
    `no CA at hand signed it ("${formatName(certificate.issuer)}")`,
    {
      hint: 'add the folder that holds that CA and its key as a PATH',
    },
  );
}

/** One new key for each old one, however many certificates share it. */
class NewKeys {
  readonly #reissue: Reissue;
  readonly #isRenewed: (found: FoundCertificate) => boolean;
  readonly #reasonToKeep: LeafOptions['reasonToKeepKey'];
  readonly #pending = new Map<string, Promise<KeyPair | undefined>>();
  readonly #kept: { place: string; why: string }[] = [];
  /** The PEM of each new key, by the old one's fingerprint. */
  readonly pemByOldKeyId = new Map<string, string>();

  constructor(
    reissue: Reissue,
    isRenewed: (found: FoundCertificate) => boolean,
    reasonToKeep: LeafOptions['reasonToKeepKey'],
  ) {
    this.#reasonToKeep = reasonToKeep;
    this.#reissue = reissue;
    this.#isRenewed = isRenewed;
  }

  replace(found: FoundCertificate): Promise<KeyPair | undefined> {
    const id = certificateKeyId(found.certificate);
    return getOrAdd(this.#pending, id, async () => {
      const copies =
        this.#reasonToKeep?.(found) ??
        findReplaceableKeyCopies(this.#reissue.tree, found, this.#isRenewed);
      if (typeof copies === 'string')
        return void this.#kept.push({ place: this.#reissue.displayLocation(found), why: copies });
      const key = await this.#reissue.tree.keyring.generate(
        replacementAlgorithm(found.certificate.keyAlgorithm),
      );
      for (const copy of copies) this.#reissue.editor.replaceKey(copy, key.pem, 'new key');
      this.pemByOldKeyId.set(id, key.pem);
      return key;
    });
  }

  noteKeptKeys(): void {
    for (const [why, kept] of groupBy(this.#kept, ({ why }) => why)) {
      const locations = abridge(kept.map(({ place }) => place));
      this.#reissue.notes.push(`${locations}: the key stays, as ${why}`);
    }
  }
}

/** Replaces a stale certificate with its successor, and also its key if that differs. */
function refreshStaleCopies(
  reissue: Reissue,
  found: FoundCertificate,
  successor: FoundCertificate,
  { pemByOldKeyId }: NewKeys,
): void {
  const { inventory } = reissue.tree;
  const next = reissue.latestCertificate(successor);
  const everywhere = pemByOldKeyId.has(certificateKeyId(found.certificate));
  if (everywhere || next.publicKey.equals(found.certificate.publicKey))
    return reissue.supersede(found, next, { everywhere });

  const [stored] = keysFor(inventory, next.publicKey);
  const pem = stored
    ? privateKeyPem(stored.key.load()!)
    : pemByOldKeyId.get(certificateKeyId(successor.certificate));
  const keyLocations = found.copies
    .filter((copy) => isActiveCopy(copy) && reissue.mayWrite(copy.file))
    .map((copy) => keyBeside(inventory, copy));
  if (!pem || keyLocations.some(({ state }) => state !== 'present')) {
    const reason = `${reissue.displayLocation(successor)} has replaced it, on another key`;
    return reissue.skip(found, reason, 'copy that certificate and its key, or delete this copy');
  }
  for (const key of keyLocations)
    if (key.state === 'present') reissue.editor.replaceKey(key.copy, pem, 'refreshed');
  reissue.supersede(found, next);
}
