import { dirname } from 'node:path';
import { isTrustBundle } from '../../../inventory/chains.ts';
import type {
  FoundCertificate,
  Inventory,
  KeyCopy,
  PemContainer,
} from '../../../inventory/model.ts';
import { certificatesFor, filesByName, keysFor } from '../../../inventory/pairing.ts';
import { findAuthorityNames } from '../../../inventory/roles.ts';
import { authorityNames, domainsServedBy } from '../../../kubernetes/trust-domains.ts';
import { isSelfSigned } from '../../../x509/certificate.ts';
import { keyFingerprint } from '../../../x509/keys.ts';
import { isCA } from '../../reissue/tree.ts';
import { isSignerOnly, isStandbyFile } from '../state.ts';
import {
  encryptedCAKeys,
  type Evidence,
  isInClusterFolder,
  isKeptIn,
  findPublicKey,
  type SigningKey,
  signingKeysFor,
  knownPublicKey,
  nearestToKey,
  type Site,
  stageWhileOldSigns,
  standbyKeyAt,
} from './site.ts';

/** A CA that may be on standby beside the one that signs. */
interface Candidate {
  publicKey: Buffer;
  /** Whether it is the older of the two. */
  isPrevious: boolean;
  file?: Site['standby'];
  key?: KeyCopy;
}

/** The rotation of the CA whose key is at `stem`: a CA on standby beside it is trusted too. */
export function findCASite(evidence: Evidence, stem: string): Site | undefined {
  const { inventory } = evidence;
  for (const key of signingKeysFor(evidence, stem)) {
    const signing = knownPublicKey(evidence, key.signer);
    if (!signing || authoritiesFor(inventory, signing).length === 0) continue;
    const candidates = [
      ...candidateInFiles(evidence, stem, 'next'),
      ...candidateInFiles(evidence, stem, 'previous'),
      ...candidatesInNotes(evidence, stem, keyFingerprint(signing)),
    ];
    for (const candidate of candidates.filter(({ publicKey }) => !publicKey.equals(signing))) {
      const site = confirmSite(evidence, { ...key, stem, signing }, candidate);
      if (site) return site;
    }
  }
  return undefined;
}

const authoritiesFor = (inventory: Inventory, publicKey: Buffer): FoundCertificate[] =>
  certificatesFor(inventory, publicKey).filter(isCA);

function candidateInFiles(
  evidence: Evidence,
  stem: string,
  suffix: 'next' | 'previous',
): Candidate[] {
  const certificateFile = filesByName(evidence.inventory).get(`${stem}-${suffix}.crt`);
  const key = standbyKeyAt(evidence.inventory, `${stem}-${suffix}.key`);
  const keyPublic = key && knownPublicKey(evidence, key);
  const publicKey =
    certificateFile?.containers[0]?.certificates[0]?.certificate.publicKey ?? keyPublic;
  if (!publicKey) return [];
  return [
    {
      publicKey,
      isPrevious: suffix === 'previous',
      file: certificateFile ?? key!.file,
      key: keyPublic?.equals(publicKey) ? key : undefined,
    },
  ];
}

/** If the standby files are gone, a note that lies with the key still names the other CA. */
function candidatesInNotes(
  { inventory, savedKeys }: Evidence,
  stem: string,
  signing: string,
): Candidate[] {
  return savedKeys
    .filter((saved) => saved.stem === stem && saved.liesWithKey)
    .filter(({ from, to }) => from === signing || to === signing)
    .flatMap(({ from, to }) => {
      const isPrevious = to === signing;
      const publicKey = findPublicKey(inventory, isPrevious ? from : to);
      return publicKey ? { publicKey, isPrevious } : [];
    });
}

function confirmSite(
  evidence: Evidence,
  { stem, signer, folder, signing }: SigningKey & { stem: string; signing: Buffer },
  standby: Candidate,
): Site | undefined {
  const { inventory } = evidence;
  const [old, next] = standby.isPrevious
    ? [standby.publicKey, signing]
    : [signing, standby.publicKey];
  const [from, to] = [keyFingerprint(old), keyFingerprint(next)];
  const saved = evidence.savedKeys.find((each) => each.from === from && each.to === to);
  const cas = [old, next].flatMap((publicKey) => authoritiesFor(inventory, publicKey));
  // If this node's own bundle was restored, the note still vouches for a new CA in another's.
  const isNoted = saved?.liesWithKey && standby.key && !standby.isPrevious;
  const allBundles = trustBundlesHolding(cas);
  const bundles = isNoted ? allBundles : nearestToKey(allBundles, { signer, folder });
  const isTrusted = bundles.some(({ certificates }) =>
    certificates.some(({ certificate }) => certificate.publicKey.equals(standby.publicKey)),
  );
  // Where no file can hold two CAs, as with DER, a waiting successor looks like a started rotation.
  if (bundles.length > 0 ? !isTrusted : !saved && !standby.isPrevious) return undefined;

  // Security: a rotation counts only where its keys are. Otherwise a worker's files could fake
  // one, and make the real CA trust another, or reissue the certificates that another signed.
  const keptElsewhere = (publicKey: Buffer): KeyCopy[] =>
    isInClusterFolder(inventory, stem)
      ? []
      : keyCopies(inventory, publicKey).filter(({ file }) => !isKeptIn(file, dirname(stem)));
  if (!standby.key && keptElsewhere(standby.publicKey).length > 0) return undefined;
  const unproven = [
    { copy: signer, presumed: signing },
    ...(standby.key ? [{ copy: standby.key, presumed: standby.publicKey }] : []),
  ].filter(
    ({ copy, presumed }) =>
      copy.key.encrypted &&
      keptElsewhere(presumed).some(({ key }) => !key.der.equals(copy.key.der)),
  );

  const named = authorityNames(domainsServedBy(...cas.flatMap(findAuthorityNames)));
  const isOutsideCA = authoritiesFor(inventory, next).some(
    ({ certificate }) => !isSelfSigned(certificate),
  );
  return {
    kind: 'ca',
    stage: standby.isPrevious ? 'switched' : stageWhileOldSigns(standby.file, saved),
    authorities: saved?.authorities ?? (named.length > 0 ? named : ['cluster']),
    from,
    to,
    stem,
    supplied: saved?.supplied || isOutsideCA || undefined,
    signer,
    standby: standby.file,
    saved,
    unproven,
  };
}

/** The bundles in use that hold any of `cas`, and have room for more than one CA. */
export function trustBundlesHolding(cas: FoundCertificate[]): PemContainer[] {
  return [...new Set(cas.flatMap(({ copies }) => copies.map(({ container }) => container)))].filter(
    (container) =>
      isTrustBundle(container) &&
      !isSignerOnly(container) &&
      !isStandbyFile(container.file.names[0]!),
  );
}

function keyCopies(inventory: Inventory, publicKey: Buffer): KeyCopy[] {
  const encrypted = [...encryptedCAKeys(inventory)].filter(([, owner]) => owner.equals(publicKey));
  return [...keysFor(inventory, publicKey), ...encrypted.map(([copy]) => copy)];
}
