import { hash, randomBytes } from 'node:crypto';
import { MINUTE } from '../support/duration.ts';
import {
  type Certificate,
  type CertificateFields,
  parseCertificateBody,
  withSignature,
} from './certificate.ts';
import { checkIssuance } from './chain-refusal.ts';
import { encode, encodeInteger, encodeTime, sequence, TAG } from './der.ts';
import { encodeExtensions, EXTENSION, type Extension } from './extensions.ts';
import { keyBits } from './keys.ts';
import { type Name } from './name.ts';
import {
  algorithmIdentifier,
  checkSigningKey,
  encodeEnvelope,
  signatureAlgorithmFor,
  signBody,
} from './signature.ts';
import type { Signer } from './signer.ts';

/**
 * A certificate starts this much early, so that a machine whose clock is behind accepts it at once.
 */
export const BACKDATE = 5 * MINUTE;

export interface CertificateSpec {
  subject: Name;
  publicKey: Buffer;
  /** Written as given. Missing key identifiers are added; one that names another CA is replaced. */
  extensions: readonly Extension[];
  /** Milliseconds from `now`. The certificate never outlives its issuer. */
  lifetime: number;
  /** Default: five minutes before `now`. */
  notBefore?: Date;
  /** Hex. Default: 159 random bits. */
  serial?: string;
}

/** The public half of a CA. Without a certificate, the subject signs for itself. */
export interface IssuerChain {
  certificate?: Certificate;
  /** The CAs above it, whose name constraints bind it too. */
  above?: readonly Certificate[];
  /**
   * Set for a CA that no cluster is known to trust directly. Its whole chain must then be valid.
   */
  isTrustUnknown?: boolean;
}

/** A CA that is ready to sign. */
export interface Issuer extends IssuerChain {
  key: Signer;
}

export type ChainedIssuer = Issuer & Required<Pick<IssuerChain, 'certificate' | 'above'>>;

/** A certificate that has passed every check, and lacks only its signature. */
export interface PreparedCertificate {
  fields: CertificateFields;
  /** The public key of whoever must sign it. */
  issuerKey: Buffer;
  /** True if the lifetime was shortened because the issuer expires first. */
  cutShort: boolean;
}

export interface SignedCertificate {
  certificate: Certificate;
  /** True if the lifetime was shortened because the issuer expires first. */
  cutShort: boolean;
}

const VERSION_3 = encode(TAG.explicit, encodeInteger(2n));

/** Builds and checks every certificate that this package makes. It needs no private key. */
export function prepareCertificate(
  spec: CertificateSpec,
  { certificate: issuer, above = [], isTrustUnknown = false }: IssuerChain,
  now: Date,
): PreparedCertificate {
  const wantedEnd = now.getTime() + spec.lifetime;
  const end = Math.min(wantedEnd, issuer?.notAfter.getTime() ?? Infinity);
  const notBefore = spec.notBefore ?? new Date(now.getTime() - BACKDATE);
  const issuerKey = (issuer ?? spec).publicKey;
  const algorithm = algorithmIdentifier(issuerKey);
  const body = sequence(
    VERSION_3,
    encodeInteger(BigInt(`0x${spec.serial ?? randomSerial()}`)),
    algorithm,
    (issuer ?? spec).subject.der,
    sequence(encodeTime(notBefore), encodeTime(new Date(end))),
    spec.subject.der,
    spec.publicKey,
    encode(TAG.explicit + 3, encodeExtensions(withKeyIdentifiers(spec, issuer))),
  );
  const fields = parseCertificateBody(body, signatureAlgorithmFor(issuerKey));
  if (issuer) checkIssuance([issuer, ...above], fields, { now, isSignerTrusted: !isTrustUnknown });
  // A CA and its leaf, made in one run with one lifetime, differ by the rounding to seconds.
  return { fields, issuerKey, cutShort: wantedEnd - end >= 1000 };
}

export async function signPrepared(
  { fields, issuerKey }: PreparedCertificate,
  signer: Signer,
): Promise<Certificate> {
  checkSigningKey(signer, issuerKey);
  const signature = await signBody(signer, fields.body);
  const der = encodeEnvelope(fields.body, algorithmIdentifier(issuerKey), signature);
  return withSignature(fields, der, signature);
}

/** Prepares and signs, for a caller with nothing to check between the two steps. */
export async function signCertificate(
  spec: CertificateSpec,
  issuer: Issuer,
  now: Date,
): Promise<SignedCertificate> {
  const prepared = prepareCertificate(spec, issuer, now);
  return { certificate: await signPrepared(prepared, issuer.key), cutShort: prepared.cutShort };
}

const SERIAL_BYTES = 20;

function randomSerial(): string {
  const serial = randomBytes(SERIAL_BYTES);
  // With its top bit set, the serial would need a 21st byte to stay positive.
  serial[0]! &= 0x7f;
  return serial.toString('hex');
}

const keyIdentifier = (publicKey: Buffer): Buffer => hash('sha1', keyBits(publicKey), 'buffer');

function withKeyIdentifiers(spec: CertificateSpec, issuer: Certificate | undefined): Extension[] {
  const extensions = [...spec.extensions];
  if (!extensions.some(({ oid }) => oid === EXTENSION.subjectKeyId)) {
    const value = encode(TAG.octetString, keyIdentifier(spec.publicKey));
    extensions.push({ oid: EXTENSION.subjectKeyId, critical: false, value });
  }
  if (!issuer) return extensions;

  // The issuer's stored identifier is copied, since it may have been made with another hash.
  const identifier = encode(TAG.implicit, issuer.subjectKeyId ?? keyIdentifier(issuer.publicKey));
  const index = extensions.findIndex(({ oid }) => oid === EXTENSION.authorityKeyId);
  if (extensions[index]?.value.includes(identifier)) return extensions;
  const authority = { oid: EXTENSION.authorityKeyId, critical: false, value: sequence(identifier) };
  return index < 0 ? [...extensions, authority] : extensions.with(index, authority);
}
