import { hash } from 'node:crypto';
import { getOrAdd } from '../support/collections.ts';
import { timestamp } from '../support/duration.ts';
import { at, PkiError, errorReason } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { memoized } from '../support/memoized.ts';
import { decodeTime, Element, requireElement, TAG } from './der.ts';
import {
  decodeBasicConstraints,
  decodeExtendedUsages,
  decodeExtensions,
  decodeKeyUsages,
  EXTENSION,
  type Extension,
  type KeyUsage,
} from './extensions.ts';
import { readKeyAlgorithm } from './keys.ts';
import { decodeName, formatName, kubernetesGroups, type Name, kubernetesUser } from './name.ts';
import { isDer, readPemBlocks, toPem } from './pem.ts';
import { isUnsigned } from './placeholder.ts';
import { decodeSans, formatSan, type San } from './san.ts';
import { formatSerial } from './serial.ts';
import { decodeEnvelope, type Signed, verifySignature } from './signature.ts';

export interface Certificate extends Signed {
  der: Buffer;
  /** The SHA-256 of `der`, in lowercase hex. */
  sha256: string;
  version: number;
  /** Lowercase hex in whole bytes, as openssl prints it; with a `-` if negative. */
  serial: string;
  subject: Name;
  issuer: Name;
  notBefore: Date;
  notAfter: Date;
  publicKey: Buffer;
  keyAlgorithm: string;
  extensions: Extension[];
  isCA: boolean;
  pathLength: number | undefined;
  /** `undefined` without the extension, which allows every use. */
  keyUsages: KeyUsage[] | undefined;
  extendedUsages: string[] | undefined;
  sans: San[];
  subjectKeyId: Buffer | undefined;
  authorityKeyId: Buffer | undefined;
  /** The issuer's own serial, where the authority key identifier names it too. */
  authoritySerial: string | undefined;
}

/** All that a certificate says before it is signed. */
export type CertificateFields = Omit<Certificate, 'der' | 'sha256' | 'signature'>;

/** Decodes one certificate from DER. Checks no signature and no date. */
export function parseCertificate(der: Buffer): Certificate {
  return decodeOrRefuse(() => {
    const { body, signatureAlgorithm, signature } = decodeEnvelope(der);
    return withSignature(decodeBody(body, signatureAlgorithm), der, signature);
  });
}

/** Decodes the part of a certificate that is to be signed. */
export function parseCertificateBody(body: Buffer, signatureAlgorithm: string): CertificateFields {
  return decodeOrRefuse(() => decodeBody(body, signatureAlgorithm));
}

export function withSignature(
  fields: CertificateFields,
  der: Buffer,
  signature: Buffer,
): Certificate {
  return { ...fields, der, signature, sha256: hash('sha256', der) };
}

function decodeOrRefuse<T>(decode: () => T): T {
  try {
    return decode();
  } catch (cause) {
    throw new PkiError('INVALID_CERTIFICATE', `not a valid certificate: ${errorReason(cause)}`, {
      cause,
    });
  }
}

function decodeBody(body: Buffer, signatureAlgorithm: string): CertificateFields {
  const fields = new Element(body).children();
  const version = fields[0]?.tag === TAG.explicit ? (fields.shift()!.content[2] ?? 0) + 1 : 1;
  const [serial, , issuer, validity, subject, key, ...optional] = fields;
  const [notBefore, notAfter] = requireElement(validity, TAG.sequence).children();
  const publicKey = requireElement(key, TAG.sequence).der;
  // Go ignores extensions in a certificate before version 3, where they do not belong.
  const extensions = decodeExtensions(
    version < 3 ? undefined : optional.find(({ tag }) => tag === TAG.explicit + 3)?.children()[0],
  );
  const read = <T>(oid: string, decode: (value: Buffer) => T): T | undefined => {
    const extension = extensions.find((candidate) => candidate.oid === oid);
    return extension && decode(extension.value);
  };
  const constraints = read(EXTENSION.basicConstraints, decodeBasicConstraints);
  const authority = read(EXTENSION.authorityKeyId, (value) => new Element(value).children());
  const authoritySerial = authority?.find(({ tag }) => tag === TAG.implicit + 2);
  return {
    body,
    signatureAlgorithm,
    version,
    serial: formatSerial(requireElement(serial, TAG.integer).content),
    subject: decodeName(subject),
    issuer: decodeName(issuer),
    notBefore: decodeTime(notBefore),
    notAfter: decodeTime(notAfter),
    publicKey,
    keyAlgorithm: readKeyAlgorithm(publicKey),
    extensions,
    isCA: constraints?.isCA ?? false,
    pathLength: constraints?.pathLength,
    keyUsages: read(EXTENSION.keyUsage, decodeKeyUsages),
    extendedUsages: read(EXTENSION.extendedKeyUsage, decodeExtendedUsages),
    sans: read(EXTENSION.subjectAltName, decodeSans) ?? [],
    subjectKeyId: read(EXTENSION.subjectKeyId, (value) => new Element(value).content),
    authorityKeyId: authority?.find(({ tag }) => tag === TAG.implicit)?.content,
    authoritySerial: authoritySerial && formatSerial(authoritySerial.content),
  };
}

/** The certificates in PEM text, in order, or the one in DER. At least one. */
export function readCertificates(input: string | Buffer): [Certificate, ...Certificate[]] {
  if (typeof input !== 'string' && isDer(input)) return [parseCertificate(input)];
  const [first, ...rest] = readPemBlocks(typeof input === 'string' ? input : decodeText(input))
    .filter(({ label }) => label === 'CERTIFICATE')
    .map(({ der, line }) => at(`line ${line}`, () => parseCertificate(der)));
  if (!first) throw new PkiError('INVALID_CERTIFICATE', 'holds no certificate');
  return [first, ...rest];
}

export function certificatePem(...certificates: Pick<Certificate, 'der'>[]): string {
  return certificates.map(({ der }) => toPem('CERTIFICATE', der)).join('');
}

/** For each certificate, whether each key that was tried made its signature. */
const signatureResults = memoized<Certificate, Map<string, boolean>>(() => new Map());
const keyText = memoized(({ publicKey }: Certificate) => publicKey.toString('latin1'));

/** Checks the signature as well as the name, since two CAs may share a name. Results are cached. */
export function isIssuedBy(certificate: Certificate, issuer: Certificate): boolean {
  return (
    certificate.issuer.der.equals(issuer.subject.der) &&
    getOrAdd(signatureResults(certificate), keyText(issuer), () =>
      verifySignature(certificate, issuer.publicKey),
    )
  );
}

export const isSelfSigned = (certificate: Certificate): boolean =>
  isIssuedBy(certificate, certificate);

export function allowsUsage(
  { extendedUsages }: { extendedUsages?: string[] | undefined },
  usage: 'client auth' | 'server auth',
): boolean {
  return (
    !extendedUsages?.length || extendedUsages.includes(usage) || extendedUsages.includes('any')
  );
}

/** A certificate as plain data: the keys that every `--json` gives for one. */
export interface CertificateSummary {
  subject: string;
  issuer: string;
  user: string | undefined;
  groups: string[];
  sans: string[];
  /** Empty, as is `sha256`, for a certificate that a dry run would issue. */
  serial: string;
  notBefore: string;
  notAfter: string;
  sha256: string;
  isCA: boolean;
  /** Such as `client auth`. None means any. */
  extendedUsages: string[];
}

export function summarizeCertificate(certificate: Certificate): CertificateSummary {
  const { serial, sha256 } = isUnsigned(certificate) ? { serial: '', sha256: '' } : certificate;
  return {
    subject: formatName(certificate.subject),
    issuer: formatName(certificate.issuer),
    user: kubernetesUser(certificate.subject),
    groups: kubernetesGroups(certificate.subject),
    sans: certificate.sans.map(formatSan),
    serial,
    notBefore: timestamp(certificate.notBefore),
    notAfter: timestamp(certificate.notAfter),
    sha256,
    isCA: certificate.isCA,
    extendedUsages: certificate.extendedUsages ?? [],
  };
}
