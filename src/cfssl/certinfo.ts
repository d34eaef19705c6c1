import { at, PkiError } from '../support/errors.ts';
import { printable } from '../support/text.ts';
import { type Certificate, certificatePem, summarizeCertificate } from '../x509/certificate.ts';
import { keyBits, publicKeyObject } from '../x509/keys.ts';
import { attributeOid, type Name } from '../x509/name.ts';
import { type CertificateRequest, readRequest } from '../x509/request.ts';
import type { San } from '../x509/san.ts';
import {
  type CfsslCall,
  loadCertificates,
  requireOperands,
  inputDisplayName,
  readReference,
} from './call.ts';

/** cfssl's name for each signature algorithm, and Go's number. */
const SIGNATURES: Record<string, [name: string, number: number]> = {
  'rsa-md5': ['MD5WithRSA', 2],
  'rsa-sha1': ['SHA1WithRSA', 3],
  'rsa-sha256': ['SHA256WithRSA', 4],
  'rsa-sha384': ['SHA384WithRSA', 5],
  'rsa-sha512': ['SHA512WithRSA', 6],
  'ecdsa-sha1': ['ECDSAWithSHA1', 9],
  'ecdsa-sha256': ['ECDSAWithSHA256', 10],
  'ecdsa-sha384': ['ECDSAWithSHA384', 11],
  'ecdsa-sha512': ['ECDSAWithSHA512', 12],
  ed25519: ['Ed25519', 16],
};

export async function certinfo(call: CfsslCall): Promise<string> {
  requireOperands(call, '');
  const [cert, csr, domain] = ['cert', 'csr', 'domain'].map((name) => call.flags.get(name));
  if (cert) {
    const [first, ...rest] = loadCertificates(call, cert);
    if (rest.length > 0)
      call.warn(`${inputDisplayName(cert)}: only its first certificate is shown`);
    return formatGoJson(describeCertificate(first));
  }
  if (domain && !csr) {
    const { probeTls } = await import('../remote/tls.ts');
    return formatGoJson(
      describeCertificate(
        (await probeTls(`https://${domain.replace(/^https:\/\//, '')}`)).certificates[0],
      ),
    );
  }
  if (!csr) throw new PkiError('USAGE', 'certinfo needs -cert, -csr or -domain');
  const bytes = readReference(call, csr);
  return formatGoJson(at(inputDisplayName(csr), () => describeRequest(readRequest(bytes))));
}

/** Go prints a key's big integers as JSON numbers, so their quotes are removed. */
function formatGoJson(value: object): string {
  const text = JSON.stringify(value, (_, item) => (typeof item === 'bigint' ? `${item}` : item), 2);
  const lines = text.split('\n').map((line) => line.replace(/^( +"[NXY]": )"(\d+)"/, '$1$2'));
  return `${lines.map(printable).join('\n')}\n`;
}

const valuesWithType = (
  items: readonly { type: string; value: string }[],
  wanted: string,
): string[] => items.filter(({ type }) => type === wanted).map(({ value }) => value);
const orNull = <T>(items: T[]): T[] | null => (items.length > 0 ? items : null);
const colonHex = (bytes?: Buffer): string =>
  bytes?.toString('hex').toUpperCase().match(/../g)?.join(':') ?? '';

function describeCertificate(certificate: Certificate): object {
  const { serial, sans } = certificate;
  const { notBefore, notAfter } = summarizeCertificate(certificate);
  return {
    subject: describeName(certificate.subject),
    issuer: describeName(certificate.issuer),
    serial_number: serial.replace(/\w+/, (hex) => `${BigInt(`0x${hex}`)}`),
    sans: orNull([...valuesWithType(sans, 'dns'), ...valuesWithType(sans, 'ip')]) ?? undefined,
    not_before: notBefore,
    not_after: notAfter,
    sigalg: SIGNATURES[certificate.signatureAlgorithm]?.[0] ?? 'Unknown Signature',
    authority_key_id: colonHex(certificate.authorityKeyId),
    subject_key_id: colonHex(certificate.subjectKeyId),
    pem: certificatePem(certificate),
  };
}

function describeName({ attributes }: Name): object {
  const joined = (type: string): string | undefined =>
    valuesWithType(attributes, type).join(',') || undefined;
  return {
    common_name: valuesWithType(attributes, 'CN').at(-1) || undefined,
    serial_number: valuesWithType(attributes, 'serialNumber').at(-1) || undefined,
    country: joined('C'),
    organization: joined('O'),
    organizational_unit: joined('OU'),
    locality: joined('L'),
    province: joined('ST'),
    street_address: joined('street'),
    postal_code: joined('postalCode'),
    names: orNull(attributes.map(({ value }) => value)) ?? undefined,
  };
}

/** cfssl prints Go's `x509.CertificateRequest`. Its deprecated `Attributes` are left out. */
function describeRequest(request: CertificateRequest): object {
  const { attributes } = request.subject;
  const arcs = (oid: string): number[] => oid.split('.').map(Number);
  const names = (type: string): string[] | null => orNull(valuesWithType(attributes, type));
  const sans = (type: San['type']): string[] | null => orNull(valuesWithType(request.sans, type));
  return {
    Raw: request.der.toString('base64'),
    RawTBSCertificateRequest: request.body.toString('base64'),
    RawSubjectPublicKeyInfo: request.publicKey.toString('base64'),
    RawSubject: request.subject.der.toString('base64'),
    Version: 0,
    Signature: request.signature.toString('base64'),
    SignatureAlgorithm: SIGNATURES[request.signatureAlgorithm]?.[1] ?? 0,
    ...describeKey(request.publicKey),
    Subject: {
      Country: names('C'),
      Organization: names('O'),
      OrganizationalUnit: names('OU'),
      Locality: names('L'),
      Province: names('ST'),
      StreetAddress: names('street'),
      PostalCode: names('postalCode'),
      SerialNumber: names('serialNumber')?.at(-1) ?? '',
      CommonName: names('CN')?.at(-1) ?? '',
      Names: orNull(
        attributes.map(({ type, value }) => ({ Type: arcs(attributeOid(type)), Value: value })),
      ),
      ExtraNames: null,
    },
    Extensions: orNull(
      request.extensions.map(({ oid, critical, value }) => ({
        Id: arcs(oid),
        Critical: critical,
        Value: value.toString('base64'),
      })),
    ),
    ExtraExtensions: null,
    DNSNames: sans('dns'),
    EmailAddresses: sans('email'),
    IPAddresses: sans('ip'),
    URIs: sans('uri'),
  };
}

function describeKey(publicKey: Buffer): { PublicKeyAlgorithm: number; PublicKey: unknown } {
  const { kty, n, e, x, y } = publicKeyObject(publicKey).export({ format: 'jwk' });
  const number = (text?: string): bigint =>
    BigInt(`0x${Buffer.from(text!, 'base64url').toString('hex')}`);
  if (kty === 'RSA')
    return { PublicKeyAlgorithm: 1, PublicKey: { N: number(n), E: Number(number(e)) } };
  if (kty === 'EC')
    return { PublicKeyAlgorithm: 3, PublicKey: { Curve: {}, X: number(x), Y: number(y) } };
  return { PublicKeyAlgorithm: 4, PublicKey: keyBits(publicKey).toString('base64') };
}
