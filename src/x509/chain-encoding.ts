import { isUtf8 } from 'node:buffer';
import { errorReason } from '../support/errors.ts';
import type { Certificate } from './certificate.ts';
import { readPolicyRules } from './chain-policies.ts';
import { decodeOid, Element, requireElement, TAG } from './der.ts';
import { EXTENSION, type Extension } from './extensions.ts';
import { isValidDomain, readNameConstraints, uriHost } from './name-constraints.ts';
import type { Name } from './name.ts';
import type { San } from './san.ts';

// Repeats the checks of Go's strict parser. Ours is lenient, so that a bad certificate can be shown
// and repaired.

const AUTHORITY_INFO_ACCESS = '1.3.6.1.5.5.7.1.1';
const NEVER_CRITICAL: string[] = [
  EXTENSION.subjectKeyId,
  EXTENSION.authorityKeyId,
  AUTHORITY_INFO_ACCESS,
];
/** The standard extensions that Go reads, with the type of each one's value. */
const VALUE_TAGS = new Map<string, number>([
  [EXTENSION.subjectKeyId, TAG.octetString],
  [EXTENSION.keyUsage, TAG.bitString],
  [EXTENSION.subjectAltName, TAG.sequence],
  [EXTENSION.basicConstraints, TAG.sequence],
  [EXTENSION.nameConstraints, TAG.sequence],
  [EXTENSION.crlDistributionPoints, TAG.sequence],
  [EXTENSION.certificatePolicies, TAG.sequence],
  [EXTENSION.policyMappings, TAG.sequence],
  [EXTENSION.authorityKeyId, TAG.sequence],
  [EXTENSION.policyConstraints, TAG.sequence],
  [EXTENSION.extendedKeyUsage, TAG.sequence],
  [EXTENSION.inhibitAnyPolicy, TAG.integer],
  [AUTHORITY_INFO_ACCESS, TAG.sequence],
]);

/** The fields of the signed part, from the serial number on. */
function bodyFields({ body }: Certificate): Element[] {
  const fields = new Element(body).children();
  return fields[0]!.tag === TAG.explicit ? fields.slice(1) : fields;
}

export function serialProblem(certificate: Certificate): string | undefined {
  if (certificate.serial.startsWith('-')) return 'has a negative serial number';
  const { content } = bodyFields(certificate)[0]!;
  return content[0] === 0 && content[1]! < 0x80 ? 'has a padded serial number' : undefined;
}

/** Why Go's parser refuses the certificate, its serial number aside. */
export function encodingProblem(certificate: Certificate): string | undefined {
  try {
    checkEncoding(certificate);
    return undefined;
  } catch (error) {
    return `cannot be read by Kubernetes: ${errorReason(error)}`;
  }
}

function ensure(condition: unknown, message: string): void {
  if (!condition) throw new Error(message);
}

function checkEncoding(certificate: Certificate): void {
  const { der, version, subject, issuer, extensions, sans } = certificate;
  ensure(version <= 3, `there is no version ${version}`);
  const outerAlgorithm = new Element(der).children()[1]!;
  ensure(
    bodyFields(certificate)[1]!.der.equals(outerAlgorithm.der),
    'it names two signature algorithms',
  );
  checkName(subject);
  checkName(issuer);
  checkPublicKey(certificate.publicKey);
  const seen = new Set<string>();
  for (const extension of extensions) {
    ensure(!seen.has(extension.oid), `it has the extension ${extension.oid} twice`);
    seen.add(extension.oid);
    checkExtension(extension);
  }
  for (const san of sans) ensure(isReadable(san), `the name "${san.value}" is malformed`);
  readNameConstraints(certificate);
  readPolicyRules(certificate);
}

const NUMERIC_STRING = 0x12;
const ASCII = /^\p{ASCII}*$/u;

/** The string types that Go takes in a name, each with the test of its content. */
const STRING_TESTS: Record<number, (value: Element) => boolean> = {
  [TAG.utf8String]: ({ content }) => isUtf8(content),
  // Go lets `*` and `&` pass, since real CAs have used them.
  [TAG.printableString]: (value) => /^[A-Za-z0-9 '()+,./:=?*&-]*$/.test(value.text('latin1')),
  [TAG.ia5String]: (value) => ASCII.test(value.text('latin1')),
  [NUMERIC_STRING]: (value) => /^[0-9 ]*$/.test(value.text('latin1')),
  [TAG.teletexString]: () => true,
  [TAG.bmpString]: ({ content }) => content.length % 2 === 0,
};

function checkName({ der }: Name): void {
  for (const pair of new Element(der).children().flatMap((rdn) => rdn.children())) {
    const value = pair.children()[1]!;
    const isValid = STRING_TESTS[value.tag]?.(value);
    ensure(isValid, 'its subject or issuer has text that does not fit its string type');
  }
}

const RSA_KEY = '1.2.840.113549.1.1.1';
const EC_KEY = '1.2.840.10045.2.1';
/** P-224, P-256, P-384 and P-521. */
const CURVES = ['1.3.132.0.33', '1.2.840.10045.3.1.7', '1.3.132.0.34', '1.3.132.0.35'];
const UNCOMPRESSED_POINT = 4;

function checkPublicKey(publicKey: Buffer): void {
  const [algorithm, bits] = new Element(publicKey).children();
  const [type, parameter] = algorithm!.children();
  const oid = decodeOid(type);
  if (oid === RSA_KEY) ensure(parameter?.tag === TAG.null, 'its RSA key lacks the NULL parameter');
  if (oid !== EC_KEY) return;
  ensure(parameter?.tag === TAG.oid, 'its key spells out its curve, and does not name it');
  ensure(CURVES.includes(decodeOid(parameter)), 'its key is not on a NIST curve');
  ensure(requireElement(bits).content[1] === UNCOMPRESSED_POINT, 'its key is in compressed form');
}

function checkExtension({ oid, critical, value }: Extension): void {
  ensure(!critical || !NEVER_CRITICAL.includes(oid), `the extension ${oid} must not be critical`);
  const tag = VALUE_TAGS.get(oid);
  if (tag === undefined) return;
  ensure(value[0] === tag, `the extension ${oid} is malformed`);
  if (oid !== EXTENSION.basicConstraints) return;
  for (const field of new Element(value).children()) {
    const isValid = field.tag === TAG.boolean ? /^(00|ff)$/ : /^[0-7]/;
    ensure(isValid.test(field.text('hex')), 'its basic constraints are malformed');
  }
}

function isReadable({ type, value }: San): boolean {
  if (!ASCII.test(value)) return false;
  if (type !== 'uri') return true;
  const host = uriHost(value);
  return host !== undefined && isValidDomain(host);
}

/** Go refuses a certificate with a critical extension that it does not act on in full. */
export function criticalExtensionProblem(certificate: Certificate): string | undefined {
  for (const { oid } of certificate.extensions.filter(({ critical }) => critical)) {
    if (!VALUE_TAGS.has(oid)) return `has the unknown critical extension ${oid}`;
    if (oid === EXTENSION.subjectAltName && certificate.sans.every(({ type }) => type === 'other'))
      return 'has critical alternative names, none of a kind that Kubernetes knows';
    if (
      oid === EXTENSION.nameConstraints &&
      !encodingProblem(certificate) &&
      readNameConstraints(certificate)!.hasOtherKinds
    ) {
      return 'has critical name constraints of a kind that Kubernetes cannot check, such as dirName';
    }
  }
  return undefined;
}
