// @peculiar/x509 needs this loaded first.
import 'reflect-metadata';
import { ExtensionFactory } from '@peculiar/x509';
import { decodeOid, Element, TAG } from './der.ts';
import {
  decodeBasicConstraints,
  decodeExtendedUsages,
  decodeKeyUsages,
  encodeExtensions,
  EXTENSION,
  type Extension,
} from './extensions.ts';
import { decodeName, formatName } from './name.ts';
import { decodeSans } from './san.ts';

export interface ExtensionSummary {
  oid: string;
  /** The OID, where we know no name. */
  name: string;
  critical: boolean;
  value: string;
}

const [ISSUER_ALT_NAME, AUTHORITY_INFO_ACCESS] = ['2.5.29.18', '1.3.6.1.5.5.7.1.1'];
/** These say where to find things, and nothing but `--verbose` reads them. */
const LOCATIONS: string[] = [
  ISSUER_ALT_NAME,
  AUTHORITY_INFO_ACCESS,
  EXTENSION.crlDistributionPoints,
];

const NAMES: Record<string, string> = {
  ...Object.fromEntries(Object.entries(EXTENSION).map(([name, oid]) => [oid, name])),
  '2.5.29.16': 'privateKeyUsagePeriod',
  [ISSUER_ALT_NAME]: 'issuerAltName',
  '2.5.29.32': 'certificatePolicies',
  '2.5.29.32.0': 'anyPolicy',
  '2.5.29.36': 'policyConstraints',
  '2.5.29.54': 'inhibitAnyPolicy',
  [AUTHORITY_INFO_ACCESS]: 'authorityInfoAccess',
  '1.3.6.1.5.5.7.2.1': 'CPS',
  '1.3.6.1.5.5.7.2.2': 'notice',
  '1.3.6.1.5.5.7.48.1.5': 'ocspNoCheck',
  '1.3.6.1.4.1.11129.2.4.2': 'signedCertificateTimestamps',
  '2.16.840.1.113730.1.1': 'netscapeCertType',
  '2.16.840.1.113730.1.13': 'netscapeComment',
};
const [DIRECTORY_NAME, IP_ADDRESS, CONSTRUCTED, MAX_DEPTH] = [0xa4, 0x87, 0x20, 12];

const READERS: Record<string, (value: Buffer) => string[]> = {
  [EXTENSION.keyUsage]: decodeKeyUsages,
  [EXTENSION.extendedKeyUsage]: decodeExtendedUsages,
  [EXTENSION.subjectKeyId]: (value) => [new Element(value).text('hex')],
  [EXTENSION.basicConstraints]: (value) => {
    const { isCA, pathLength } = decodeBasicConstraints(value);
    return [
      isCA ? 'CA' : 'not a CA',
      ...(pathLength === undefined ? [] : [`path length ${pathLength}`]),
    ];
  },
  [EXTENSION.subjectAltName]: (value) =>
    decodeSans(value).map((san) =>
      san.type === 'other'
        ? `other:${valuesIn(new Element(Buffer.from(san.value, 'hex'))).join(' ')}`
        : `${san.type}:${san.value}`,
    ),
  [EXTENSION.nameConstraints]: (value) =>
    new Element(value)
      .children()
      .flatMap((list) =>
        valuesIn(list).map(
          (name) => `${list.tag === TAG.explicit ? 'permits' : 'excludes'} ${name}`,
        ),
      ),
};

/** An extension in words; in hex if it cannot be decoded. */
export function summarizeExtension(extension: Extension): ExtensionSummary {
  const { oid, critical, value } = extension;
  let words: string[];
  try {
    words = LOCATIONS.includes(oid)
      ? locationsIn(extension)
      : (READERS[oid]?.(value) ?? valuesIn(new Element(value)));
  } catch {
    words = [value.toString('hex')];
  }
  return { oid, name: NAMES[oid] ?? oid, critical, value: words.join(', ') };
}

function locationsIn(extension: Extension): string[] {
  const der = Uint8Array.from(new Element(encodeExtensions([extension])).content);
  const [, ...lines] = ExtensionFactory.create(der).toString('text').split('\n');
  return lines.map((line) => line.trim()).filter((line) => !line.endsWith(':'));
}

/** The plain values in a structure whose schema we need not know. */
function valuesIn(element: Element, depth: number = 0): string[] {
  const { tag, content } = element;
  if (tag === DIRECTORY_NAME) return [formatName(decodeName(element.children()[0]))];
  if (tag & CONSTRUCTED && depth < MAX_DEPTH)
    return element.children().flatMap((child) => valuesIn(child, depth + 1));
  if (tag === TAG.oid) return [NAMES[decodeOid(element)] ?? decodeOid(element)];
  if (tag === TAG.bmpString) return [Buffer.from(content).swap16().toString('utf16le')];
  if (tag === IP_ADDRESS && content.length === 8)
    return [`${content.subarray(0, 4).join('.')}/${content.subarray(4).join('.')}`];
  const isText =
    tag === TAG.utf8String || (tag !== TAG.integer && /^[ -~]+$/.test(element.text('latin1')));
  return tag === TAG.null ? [] : [element.text(isText ? 'utf8' : 'hex')];
}
