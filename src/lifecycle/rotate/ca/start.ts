import { dirname } from 'node:path';
import type { FoundCertificate, KeyCopy } from '../../../inventory/model.ts';
import {
  type AuthorityName,
  domainsServedBy,
  servesAs,
  usualAuthority,
} from '../../../kubernetes/trust-domains.ts';
import { buildCertificateSpec } from '../../../profiles/identity.ts';
import type { OpenKey } from '../../../signers/keyring.ts';
import { newKey } from '../../../signers/protect.ts';
import { formatDate } from '../../../support/duration.ts';
import { PkiError } from '../../../support/errors.ts';
import { suggest } from '../../../support/wording.ts';
import { type Certificate, certificatePem, isSelfSigned } from '../../../x509/certificate.ts';
import { EXTENSION, type Extension } from '../../../x509/extensions.ts';
import { type CertificateSpec, signCertificate } from '../../../x509/sign.ts';
import { recordIssued, certificateKeyId } from '../../reissue/record-events.ts';
import { newAuthorityKey } from '../../apply/new-authorities.ts';
import { standardCAExtensions } from '../../renew/authorities.ts';
import {
  replacementAlgorithm,
  findCAKeyCopies,
  primaryPath,
  loadSigningKey,
} from '../../reissue/keys.ts';
import { type Reissue, successorValidity } from '../../reissue/reissue.ts';
import {
  openTreeCluster,
  recordedState,
  withoutKeyIdentifiers,
} from '../../reissue/recorded-facts.ts';
import { fileAt, recordedPath, type Tree } from '../../reissue/tree.ts';
import { chooseAuthorities, type OutgoingCA, refuseIfSignsTokens } from './choice.ts';
import { refuseIfStartedElsewhere } from './earlier.ts';
import {
  draftNewFile,
  type FlagChange,
  sortPrimaryFirst,
  readKeyAt,
  protectLikeCopies,
} from '../files.ts';
import { isStandbyFile, keyFileStem, type RotatedKey } from '../state.ts';
import { updateTrustBundles, useSeparateSignerFile, writeSignerFile } from './trust.ts';
import { findDamagedCAKeys, refuseDamagedKeys } from '../../../inventory/damaged-keys.ts';

export interface StartOptions {
  issuer?: AuthorityName;
  /** Of the new CAs, in milliseconds. */
  lifetime?: number;
  force?: boolean;
}

/** Makes a successor for each chosen CA, and has every bundle trust both. */
export async function startCARotation(
  reissue: Reissue,
  options: StartOptions,
): Promise<{ keys: RotatedKey[]; incoming: Certificate[]; flags: FlagChange[] }> {
  const { tree } = reissue;
  const chosen = chooseAuthorities(reissue, options.issuer);
  for (const { ca } of chosen) {
    refuseIfSignsTokens(tree, ca);
    await loadSigningKey(tree, ca);
    if (!options.force) refuseIfStartedElsewhere(tree, ca);
  }
  const started = await Promise.all(
    chosen.map((each) => startAuthorityRotation(reissue, each, options)),
  );
  return {
    keys: started.map(({ key }) => key),
    incoming: started.map(({ next }) => next),
    flags: started.flatMap(({ flags }) => flags),
  };
}

async function startAuthorityRotation(
  reissue: Reissue,
  outgoing: OutgoingCA,
  { lifetime }: StartOptions,
): Promise<{ key: RotatedKey; next: Certificate; flags: FlagChange[] }> {
  const { tree } = reissue;
  const { ca, authorities } = outgoing;
  const stem = keyFileStem(activeKeyCopies(tree, ca)[0]!.file.names[0]!);
  const supplied = await suppliedSuccessor(tree, ca, stem);
  const next = supplied ?? (await makeSuccessor(reissue, outgoing, stem, lifetime));
  const key = {
    authorities,
    from: certificateKeyId(ca.certificate),
    to: certificateKeyId(next),
    stem,
    otherStems: [],
    supplied: supplied && true,
  };
  updateTrustBundles(reissue, key, [ca.certificate, next], 'trusts the new CA too');
  return {
    key,
    next,
    flags: [
      ...useSeparateSignerFile(reissue, key, ca.certificate),
      ...addSignerFileIfUnknown(reissue, key, ca.certificate, dirname(stem)),
    ],
  };
}

/** The copies of a CA's key, except those in standby files. The primary copy comes first. */
export function activeKeyCopies(tree: Tree, ca: FoundCertificate): KeyCopy[] {
  // A damaged copy would be left behind when the others are replaced.
  refuseDamagedKeys(tree.inventory, findDamagedCAKeys(tree.inventory, ca));
  const copies = findCAKeyCopies(tree.inventory, ca).filter(
    ({ file }) => !isStandbyFile(file.names[0]!),
  );
  return sortPrimaryFirst(tree, copies);
}

/** A successor that is already there, as `pki ca import` leaves it. */
async function suppliedSuccessor(
  tree: Tree,
  ca: FoundCertificate,
  stem: string,
): Promise<Certificate | undefined> {
  const file = fileAt(tree, `${stem}-next.crt`);
  const next = file?.containers[0]?.certificates[0]?.certificate;
  if (!next) {
    const requested = fileAt(tree, `${stem}-next.key`);
    if (requested) {
      throw new PkiError(
        'ROTATION_REFUSED',
        `${requested.path}: this key waits for its certificate`,
        {
          hint: `${tree.clusterDir ? `run ${suggest('ca import', 'FILE...')}` : `put it in ${tree.displayPath(stem)}-next.crt`}; to withdraw the request, delete the key`,
        },
      );
    }
    if (isSelfSigned(ca.certificate)) return undefined;
    throw new PkiError(
      'ROTATION_REFUSED',
      `${primaryPath(ca)}: an outside CA signed it, and must sign its successor`,
      {
        hint: tree.clusterDir
          ? `get one with ${suggest('ca request')}, then ${suggest('ca import', 'FILE...')}; it belongs in ${tree.displayPath(stem)}-next.crt and .key`
          : `have that CA certify a new key; it belongs in ${tree.displayPath(stem)}-next.crt and .key`,
      },
    );
  }
  // A restored backup can bring back the standby files of a rotation that has ended.
  const hasServed = recordedState(tree, next) === 'superseded';
  const isLeftOver = hasServed || next.publicKey.equals(ca.certificate.publicKey);
  if (isLeftOver && isSelfSigned(ca.certificate)) return undefined;
  const fault =
    (!next.isCA && 'is not a CA') ||
    (next.publicKey.equals(ca.certificate.publicKey) &&
      'has the key of the CA that it is to replace') ||
    (next.notAfter <= tree.now && `expired on ${formatDate(next.notAfter)}`);
  if (fault)
    throw new PkiError('CA_INVALID', `${file!.path}: ${fault}`, {
      hint: 'move it and its key elsewhere',
    });
  await readKeyAt(tree, `${stem}-next.key`, certificateKeyId(next));
  return next;
}

/**
 * Makes the new CA with a new key. A cluster folder uses its profile; elsewhere the old CA is the
 * model.
 */
async function makeSuccessor(
  reissue: Reissue,
  { ca, authorities }: OutgoingCA,
  stem: string,
  lifetime: number | undefined,
): Promise<Certificate> {
  const { tree } = reissue;
  const { certificate: old } = ca;
  const cluster = openTreeCluster(tree);
  let key: OpenKey, spec: CertificateSpec;
  if (cluster) {
    const authority = usualAuthority(domainsServedBy(...authorities)[0]!);
    const made = await newAuthorityKey(cluster, authority);
    const { identity } = made;
    key = made.key;
    spec = buildCertificateSpec(
      identity,
      key.publicKey,
      lifetime ?? identity.lifetime ?? cluster.config.caExpiry,
    );
  } else {
    key = await newKey(tree.keyring, replacementAlgorithm(old.keyAlgorithm));
    const extensions = successorExtensions(old);
    spec = {
      ...successorValidity(old, tree.now, lifetime),
      subject: old.subject,
      publicKey: key.publicKey,
      extensions,
    };
  }
  const { certificate } = await signCertificate(spec, { key }, tree.now);
  draftNewFile(reissue, `${stem}-next.crt`, certificatePem(certificate), 'the new CA');
  draftNewFile(
    reissue,
    `${stem}-next.key`,
    await protectLikeCopies(tree, key, activeKeyCopies(tree, ca)),
    'the new CA',
  );
  recordIssued(tree.draft, certificate, certificate, recordedPath(tree, `${stem}-next.crt`));
  return certificate;
}

/**
 * The old CA's extensions, without those that strict clients reject or that limit its leaves'
 * usages.
 */
function successorExtensions(old: Certificate): Extension[] {
  const standard = standardCAExtensions(old);
  const replaced = [EXTENSION.extendedKeyUsage, ...standard.map(({ oid }) => oid)];
  return [...standard, ...withoutKeyIdentifiers(old).filter(({ oid }) => !replaced.includes(oid))];
}

/**
 * If the files do not show how the controller manager runs, writes its signing certificate anyway,
 * and leaves the flag change to the roll-out.
 */
function addSignerFileIfUnknown(
  reissue: Reissue,
  key: RotatedKey,
  signer: Certificate,
  folder: string,
): FlagChange[] {
  const { inventory, clusterDir } = reissue.tree;
  const component = 'kube-controller-manager';
  const isKnown = inventory.uses.some((use) => use.component?.name === component && use.file);
  if (clusterDir || isKnown || !servesAs(key.authorities, 'cluster-client')) return [];
  const file = writeSignerFile(reissue, folder, key, signer);
  return [{ component, flag: 'cluster-signing-cert-file', file }];
}
