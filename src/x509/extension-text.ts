// @peculiar/x509 needs this loaded first.
import 'reflect-metadata';
import { AsnConvert } from '@peculiar/asn1-schema';
import {
  AuthorityKeyIdentifier,
  type GeneralName,
  NameConstraints,
  SubjectAlternativeName,
  SubjectKeyIdentifier,
} from '@peculiar/asn1-x509';
import { ExtensionFactory } from '@peculiar/x509';
import * as asn1js from 'asn1js';
import { serialize, toSchemaExtension } from './asn1.ts';
import {
  decodeBasicConstraints,
  decodeExtendedUsages,
  decodeKeyUsages,
  EXTENSION,
  type Extension,
} from './extensions.ts';
import { formatName, parseName } from './name.ts';

export interface ExtensionSummary {
  oid: string;
  /** The extension's name, or its OID if we know no name. */
  name: string;
  critical: boolean;
  value: string;
}

const ISSUER_ALT_NAME = '2.5.29.18';
const AUTHORITY_INFO_ACCESS = '1.3.6.1.5.5.7.1.1';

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
  '1.3.6.1.4.1.11129.2.4.2': 'signedCertificateTimestamps',
  '2.16.840.1.113730.1.1': 'netscapeCertType',
  '2.16.840.1.113730.1.13': 'netscapeComment',
};

const READERS: Record<string, (extension: Extension) => string[]> = {
  [EXTENSION.keyUsage]: ({ value }) => decodeKeyUsages(value),
  [EXTENSION.extendedKeyUsage]: ({ value }) => decodeExtendedUsages(value),
  [EXTENSION.basicConstraints]: ({ value }) => {
    const { isCA, pathLength } = decodeBasicConstraints(value);
    return [
      isCA ? 'CA' : 'not a CA',
      ...(pathLength === undefined ? [] : [`path length ${pathLength}`]),
    ];
  },
  [EXTENSION.subjectKeyId]: ({ value }) => [
    hex(AsnConvert.parse(value, SubjectKeyIdentifier).buffer),
  ],
  [EXTENSION.authorityKeyId]: ({ value }) => {
    const authority = AsnConvert.parse(value, AuthorityKeyIdentifier);
    const { keyIdentifier, authorityCertIssuer = [], authorityCertSerialNumber } = authority;
    return [
      ...(keyIdentifier ? [hex(keyIdentifier.buffer)] : []),
      ...authorityCertIssuer.map((name) => describeName(name).text),
      ...(authorityCertSerialNumber ? [hex(authorityCertSerialNumber)] : []),
    ];
  },
  [EXTENSION.subjectAltName]: ({ value }) =>
    Array.from(AsnConvert.parse(value, SubjectAlternativeName), describeName).map(
      ({ type, text }) => `${type}:${text}`,
    ),
  [EXTENSION.nameConstraints]: ({ value }) => {
    const { permittedSubtrees, excludedSubtrees } = AsnConvert.parse(value, NameConstraints);
    return [
      ...Array.from(permittedSubtrees ?? [], ({ base }) => `permits ${describeName(base).text}`),
      ...Array.from(excludedSubtrees ?? [], ({ base }) => `excludes ${describeName(base).text}`),
    ];
  },
  [ISSUER_ALT_NAME]: libraryText,
  [AUTHORITY_INFO_ACCESS]: libraryText,
  [EXTENSION.crlDistributionPoints]: libraryText,
};

/** An extension in words; in hex if it cannot be decoded. */
export function summarizeExtension(extension: Extension): ExtensionSummary {
  const { oid, critical, value } = extension;
  let words: string[];
  try {
    words = READERS[oid]?.(extension) ?? plainValues(value);
  } catch {
    words = [value.toString('hex')];
  }
  return { oid, name: NAMES[oid] ?? oid, critical, value: words.join(', ') };
}

const hex = (bytes: ArrayBuffer): string => Buffer.from(bytes).toString('hex');

/** What @peculiar/x509 prints, without its headings. */
function libraryText(extension: Extension): string[] {
  const der = AsnConvert.serialize(toSchemaExtension(extension));
  const [, ...lines] = ExtensionFactory.create(der).toString('text').split('\n');
  return lines.map((line) => line.trim()).filter((line) => !line.endsWith(':'));
}

function describeName(name: GeneralName): { type: string; text: string } {
  const { dNSName, iPAddress, rfc822Name, uniformResourceIdentifier: uri, directoryName } = name;
  if (dNSName !== undefined) return { type: 'dns', text: dNSName };
  if (iPAddress !== undefined) return { type: 'ip', text: iPAddress };
  if (rfc822Name !== undefined) return { type: 'email', text: rfc822Name };
  if (uri !== undefined) return { type: 'uri', text: uri };
  const text = directoryName
    ? formatName(parseName(serialize(directoryName)))
    : (name.registeredID ?? plainValues(serialize(name)).join(' '));
  return { type: 'other', text };
}

/** The plain values in a structure whose schema we need not know. */
function plainValues(der: Buffer): string[] {
  const { offset, result } = asn1js.fromBER(der);
  if (offset !== der.length) throw new Error('it is not one ASN.1 value');
  return valuesUnder(result);
}

function valuesUnder(node: asn1js.AsnType): string[] {
  if (node instanceof asn1js.Constructed) return node.valueBlock.value.flatMap(valuesUnder);
  if (node instanceof asn1js.Null) return [];
  if (node instanceof asn1js.ObjectIdentifier) return [NAMES[node.getValue()] ?? node.getValue()];
  if (node instanceof asn1js.BaseStringBlock) return [node.getValue()];
  const headerLength = node.idBlock.blockLength + node.lenBlock.blockLength;
  const content = Buffer.from(node.valueBeforeDecodeView.subarray(headerLength));
  const isText = !(node instanceof asn1js.Integer) && /^[ -~]+$/.test(content.toString('latin1'));
  return [content.toString(isText ? 'latin1' : 'hex')];
}
