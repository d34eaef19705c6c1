import { hash, randomBytes } from 'node:crypto';
import { formatDate, MINUTE } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { type Certificate, parseCertificate } from './certificate.ts';
import { encode, encodeInteger, encodeTime, sequence, TAG } from './der.ts';
import { encodeExtensions, EXTENSION, type Extension } from './extensions.ts';
import { keyBits, type PrivateKey } from './keys.ts';
import { formatName, type Name } from './name.ts';
import { checkNameConstraints } from './name-constraints.ts';
import { signEnvelope } from './signature.ts';

/** So that a machine with a slower clock takes a new certificate at once. */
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

/** Who signs. Without a certificate, the key signs for itself. */
export interface Signer {
  key: PrivateKey;
  certificate?: Certificate;
}

export interface ChainedSigner extends Signer {
  /** The CAs above it, whose name constraints bind it too. */
  above?: readonly Certificate[];
}

export interface SignedCertificate {
  certificate: Certificate;
  /** The issuer ends before the lifetime does. */
  cutShort: boolean;
}

const VERSION_3 = encode(TAG.explicit, encodeInteger(2n));

/** Signs every certificate that this package makes. */
export function signCertificate(
  spec: CertificateSpec,
  signer: ChainedSigner,
  now: Date,
): SignedCertificate {
  const issuer = signer.certificate;
  checkSigner(signer, spec, now);
  const wantedEnd = now.getTime() + spec.lifetime;
  const end = Math.min(wantedEnd, issuer?.notAfter.getTime() ?? Infinity);
  const notBefore = spec.notBefore ?? new Date(now.getTime() - BACKDATE);
  const der = signEnvelope(signer.key, (algorithm) =>
    sequence(
      VERSION_3,
      encodeInteger(BigInt(`0x${spec.serial ?? randomSerial()}`)),
      algorithm,
      (issuer ?? spec).subject.der,
      sequence(encodeTime(notBefore), encodeTime(new Date(end))),
      spec.subject.der,
      spec.publicKey,
      encode(TAG.explicit + 3, encodeExtensions(withKeyIdentifiers(spec, issuer))),
    ),
  );
  const certificate = parseCertificate(der);
  if (issuer) checkNameConstraints(certificate.sans, [issuer, ...(signer.above ?? [])]);
  // A CA and its leaf, made in one run with one lifetime, differ by the rounding to seconds.
  return { certificate, cutShort: wantedEnd - end >= 1000 };
}

function checkSigner({ key, certificate }: Signer, spec: CertificateSpec, now: Date): void {
  if (!key.publicKey.equals((certificate ?? spec).publicKey)) {
    throw new PkiError('KEY_MISMATCH', 'the signing key does not belong to the CA certificate');
  }
  if (!certificate) return;
  // Go takes a version 1 root, which cannot say that it is a CA.
  const maySign = certificate.keyUsages?.includes('cert sign') ?? true;
  if ((!certificate.isCA && certificate.version === 3) || !maySign) {
    throw new PkiError('CA_INVALID', `"${formatName(certificate.subject)}" is not a CA`);
  }
  if (certificate.notAfter <= now) {
    const [name, end] = [formatName(certificate.subject), formatDate(certificate.notAfter)];
    throw new PkiError('CA_EXPIRED', `the CA "${name}" expired on ${end}`, {
      hint: 'extend it on its own key: pki renew --include-ca',
    });
  }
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
