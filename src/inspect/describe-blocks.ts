import { unique } from '../support/collections.ts';
import { timestamp } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { memoized } from '../support/memoized.ts';
import { option } from '../support/wording.ts';
import { type Certificate, isSelfSigned, summarizeCertificate } from '../x509/certificate.ts';
import type { summarizeExtension } from '../x509/extension-text.ts';
import { type Passphrase, unlockKey } from '../x509/key-files.ts';
import { readKeyAlgorithm, keyFingerprint } from '../x509/keys.ts';
import { formatName, kubernetesGroups, kubernetesUser } from '../x509/name.ts';
import { formatSan } from '../x509/san.ts';
import { verifySignature } from '../x509/signature.ts';
import type { Block } from '../inventory/scan/blocks.ts';
import { findIssuer } from '../inventory/chains.ts';
import { expiryState } from '../inventory/expiry.ts';
import {
  type CertificateItem,
  type CrlItem,
  type Item,
  type KeyItem,
  type ItemLocation,
  type RequestItem,
} from './items.ts';
import {
  type CertificateCopy,
  type FoundCertificate,
  type PemContainer,
  type Inventory,
  mainCopy,
  containerLabel,
  type Use,
} from '../inventory/model.ts';
import { certificatesFor, keyBeside, tokenKeys } from '../inventory/pairing.ts';
import { findAuthorityNames, certificateRoles } from '../inventory/roles.ts';
import { effectiveDates } from '../inventory/backdated.ts';

/** What every function that describes an item needs. */
export interface DescribeContext {
  inventory: Inventory;
  now: Date;
  /** Set only if extensions are wanted, because it is slow to load. */
  summarize: typeof summarizeExtension | undefined;
  passphrase: Passphrase | undefined;
}

export function usedBy(uses: readonly Use[]): string[] {
  // Flags that were guessed from file names are not facts to report.
  return unique(
    uses.flatMap(({ component, flag }) => (component?.source ? `${component.name} --${flag}` : [])),
  );
}

const copiesByStart = memoized(
  ({ certificates }: PemContainer) => new Map(certificates.map((copy) => [copy.start, copy])),
);
const certificateLocation = (found: FoundCertificate | undefined): string | undefined =>
  found && containerLabel(mainCopy(found).container);

export async function describeBlock(
  block: Block,
  container: PemContainer,
  location: ItemLocation,
  context: DescribeContext,
): Promise<Item[]> {
  switch (block.kind) {
    case 'certificate':
      return [
        describeCertificate(
          block.certificate,
          location,
          context,
          copiesByStart(container).get(block.start),
        ),
      ];
    case 'public-key':
      return [describeKey('public-key', block.publicKey, location, context, container.uses)];
    case 'private-key': {
      const { format, encrypted, source } = block.key;
      const key =
        block.key.load() ??
        (await unlockKey(source, `line ${block.line}`, context.passphrase).catch(unlessEncrypted));
      return [
        {
          ...describeKey('private-key', key?.publicKey, location, context, container.uses),
          format,
          encrypted,
        },
      ];
    }
    case 'request':
      return [await describeRequest(block.der, location, context)];
    case 'crl':
      return [await describeCrl(block.der, location, context)];
    case 'pkcs7': {
      const { certificates, crls } = (await import('../x509/pkcs7.ts')).readPkcs7(block.der);
      const lists = await Promise.all(crls.map((der) => describeCrl(der, location, context)));
      return [
        ...certificates.map((certificate) => describeCertificate(certificate, location, context)),
        ...lists,
      ];
    }
    case 'pkcs12':
      return describePkcs12(block.der, location, context);
    case 'unknown':
      return block.label === 'EC PARAMETERS'
        ? []
        : [{ kind: 'other', ...location, description: `a PEM block of type ${block.label}` }];
  }
}

function unlessEncrypted(error: unknown): undefined {
  if (error instanceof PkiError && error.code === 'KEY_ENCRYPTED') return undefined;
  throw error;
}

/** `copy` is the certificate's entry in the inventory, if it has one. */
export function describeCertificate(
  certificate: Certificate,
  location: ItemLocation,
  { inventory, now, summarize }: DescribeContext,
  copy?: CertificateCopy,
): CertificateItem {
  const found = copy?.found ?? { certificate, copies: [] };
  const key = copy && keyBeside(inventory, copy);
  const issuer = findIssuer(inventory, found.certificate);
  return {
    kind: 'certificate',
    ...location,
    ...summarizeCertificate(certificate),
    state: expiryState(effectiveDates(inventory, certificate, now), { now }),
    roles: certificateRoles(found),
    authorities: findAuthorityNames(found),
    keyAlgorithm: certificate.keyAlgorithm,
    signatureAlgorithm: certificate.signatureAlgorithm,
    publicKeySha256: keyFingerprint(certificate.publicKey),
    selfSigned: !issuer && isSelfSigned(found.certificate),
    issuerPath: issuer && mainCopy(issuer).file.path,
    key:
      !key || key.state === 'absent'
        ? undefined
        : { state: key.state, path: ('copy' in key ? key.copy : key).file.path },
    usedBy: usedBy(copy?.container.uses ?? []),
    extensions: summarize && certificate.extensions.map(summarize),
  };
}

const tokenKeyIds = memoized(
  (inventory: Inventory) =>
    new Set(tokenKeys(inventory).map(({ publicKey }) => keyFingerprint(publicKey))),
);

function describeKey(
  kind: KeyItem['kind'],
  publicKey: Buffer | undefined,
  location: ItemLocation,
  { inventory }: DescribeContext,
  uses: Use[] = [],
): KeyItem {
  const publicKeySha256 = publicKey && keyFingerprint(publicKey);
  const signsTokens = publicKeySha256 !== undefined && tokenKeyIds(inventory).has(publicKeySha256);
  return {
    kind,
    ...location,
    keyAlgorithm: publicKey && readKeyAlgorithm(publicKey),
    publicKeySha256,
    certificatePath: publicKey && certificateLocation(certificatesFor(inventory, publicKey)[0]),
    tokenKeyId: signsTokens ? keyFingerprint(publicKey!, 'base64url') : undefined,
    usedBy: usedBy(uses),
  };
}

async function describeRequest(
  der: Buffer,
  location: ItemLocation,
  { summarize }: DescribeContext,
): Promise<RequestItem> {
  const request = (await import('../x509/request.ts')).parseRequest(der);
  return {
    kind: 'request',
    ...location,
    subject: formatName(request.subject),
    user: kubernetesUser(request.subject),
    groups: kubernetesGroups(request.subject),
    sans: request.sans.map(formatSan),
    keyAlgorithm: request.keyAlgorithm,
    publicKeySha256: keyFingerprint(request.publicKey),
    signatureValid: verifySignature(request, request.publicKey),
    extensions: summarize && request.extensions.map(summarize),
  };
}

async function describeCrl(
  der: Buffer,
  location: ItemLocation,
  { inventory }: DescribeContext,
): Promise<CrlItem> {
  const crl = (await import('../x509/crl.ts')).parseCrl(der);
  const signer = inventory.certificates.find(
    ({ certificate }) =>
      certificate.subject.der.equals(crl.issuer.der) && verifySignature(crl, certificate.publicKey),
  );
  return {
    kind: 'crl',
    ...location,
    issuer: formatName(crl.issuer),
    issuerPath: certificateLocation(signer),
    thisUpdate: timestamp(crl.thisUpdate),
    nextUpdate: crl.nextUpdate && timestamp(crl.nextUpdate),
    revoked: crl.revoked.map(({ serial, revokedAt }) => ({
      serial,
      revokedAt: timestamp(revokedAt),
    })),
  };
}

async function describePkcs12(
  der: Buffer,
  location: ItemLocation,
  context: DescribeContext,
): Promise<Item[]> {
  const { readPkcs12 } = await import('../x509/pkcs12.ts');
  let contents = await readPkcs12(der).catch(unlessEncrypted);
  const { passphrase } = context;
  const password = contents || typeof passphrase !== 'function' ? passphrase : await passphrase();
  if (!contents && typeof password === 'string') contents = await readPkcs12(der, password);
  if (!contents) {
    return [
      {
        kind: 'other',
        ...location,
        description: `a PKCS#12 file; open it with ${option('passphrase')}`,
      },
    ];
  }
  return [
    ...contents.certificates.map((certificate) =>
      describeCertificate(certificate, location, context),
    ),
    ...contents.keys.map(({ publicKey }) =>
      describeKey('private-key', publicKey, location, context),
    ),
  ];
}
