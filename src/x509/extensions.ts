import {
  bitString,
  decodeOid,
  Element,
  encode,
  encodeInteger,
  encodeList,
  encodeOid,
  NULL,
  requireElement,
  sequence,
  TAG,
  TRUE,
} from './der.ts';
import { encodeSans, type San } from './san.ts';

export interface Extension {
  oid: string;
  critical: boolean;
  /** The DER inside the extension's OCTET STRING. */
  value: Buffer;
}

export const EXTENSION = {
  subjectKeyId: '2.5.29.14',
  keyUsage: '2.5.29.15',
  subjectAltName: '2.5.29.17',
  basicConstraints: '2.5.29.19',
  nameConstraints: '2.5.29.30',
  crlDistributionPoints: '2.5.29.31',
  authorityKeyId: '2.5.29.35',
  extendedKeyUsage: '2.5.29.37',
  certificatePolicies: '2.5.29.32',
  policyMappings: '2.5.29.33',
  policyConstraints: '2.5.29.36',
  inhibitAnyPolicy: '2.5.29.54',
  ocspNoCheck: '1.3.6.1.5.5.7.48.1.5',
  delegationUsage: '1.3.6.1.4.1.44363.44',
} as const;

/** In the order of their bits (RFC 5280, 4.2.1.3), under cfssl's names. */
const KEY_USAGES = [
  'digital signature',
  'content commitment',
  'key encipherment',
  'data encipherment',
  'key agreement',
  'cert sign',
  'crl sign',
  'encipher only',
  'decipher only',
] as const;

const EXTENDED_USAGES = {
  any: '2.5.29.37.0',
  'server auth': '1.3.6.1.5.5.7.3.1',
  'client auth': '1.3.6.1.5.5.7.3.2',
  'code signing': '1.3.6.1.5.5.7.3.3',
  'email protection': '1.3.6.1.5.5.7.3.4',
  'ipsec end system': '1.3.6.1.5.5.7.3.5',
  'ipsec tunnel': '1.3.6.1.5.5.7.3.6',
  'ipsec user': '1.3.6.1.5.5.7.3.7',
  timestamping: '1.3.6.1.5.5.7.3.8',
  'ocsp signing': '1.3.6.1.5.5.7.3.9',
  'microsoft sgc': '1.3.6.1.4.1.311.10.3.3',
  'netscape sgc': '2.16.840.1.113730.4.1',
} as const;
const EXTENDED_NAMES = new Map<string, string>(
  Object.entries(EXTENDED_USAGES).map(([name, oid]) => [oid, name]),
);

export type KeyUsage = (typeof KEY_USAGES)[number];
export type ExtendedUsage = keyof typeof EXTENDED_USAGES;
export type Usage = KeyUsage | ExtendedUsage;
export const USAGES = [...KEY_USAGES, ...Object.keys(EXTENDED_USAGES)] as readonly Usage[];

const isExtendedUsage = (usage: string): usage is ExtendedUsage =>
  Object.hasOwn(EXTENDED_USAGES, usage);

export interface CertificatePurpose {
  usages: readonly Usage[];
  sans: readonly San[];
  isCA: boolean;
  pathLength?: number;
  /** RFC 5280 requires the SAN extension to be critical when the subject is empty. */
  emptySubject?: boolean;
}

/** The extensions that say what a certificate is for. Signing adds the key identifiers. */
export function buildExtensions(purpose: CertificatePurpose): Extension[] {
  const { usages, sans, isCA, pathLength, emptySubject = false } = purpose;
  const extensions: Extension[] = [];
  const add = (oid: string, critical: boolean, value: Buffer): number =>
    extensions.push({ oid, critical, value });

  const bits = KEY_USAGES.reduce(
    (sum, usage, i) => sum | (usages.includes(usage) ? 0x8000 >> i : 0),
    0,
  );
  if (bits) {
    const bytes = bits & 0xff ? [bits >> 8, bits & 0xff] : [bits >> 8];
    const last = bytes.at(-1)!;
    // DER counts the zero bits after the last bit that is set as unused.
    const unusedBits = Math.log2(last & -last);
    add(EXTENSION.keyUsage, true, bitString(Uint8Array.from(bytes), unusedBits));
  }
  const extended = usages.filter(isExtendedUsage).map((usage) => encodeOid(EXTENDED_USAGES[usage]));
  if (extended.length > 0) add(EXTENSION.extendedKeyUsage, false, sequence(...extended));
  const limit = pathLength === undefined ? [] : [encodeInteger(BigInt(pathLength))];
  add(EXTENSION.basicConstraints, true, isCA ? sequence(TRUE, ...limit) : sequence());
  if (sans.length > 0) add(EXTENSION.subjectAltName, emptySubject, encodeSans(sans));
  return extensions;
}

/** An extension that has no value: only its presence matters. */
export const markerExtension = (oid: string): Extension => ({ oid, critical: false, value: NULL });

export function crlDistributionPoint(url: string): Extension {
  const name = encode(TAG.explicit, encode(TAG.explicit, encodeSanList(url)));
  return { oid: EXTENSION.crlDistributionPoints, critical: false, value: sequence(sequence(name)) };
}

const encodeSanList = (url: string): Buffer =>
  new Element(encodeSans([{ type: 'uri', value: url }])).content;

export function encodeExtensions(extensions: readonly Extension[]): Buffer {
  const encoded = extensions.map(({ oid, critical, value }) =>
    sequence(encodeOid(oid), ...(critical ? [TRUE] : []), encode(TAG.octetString, value)),
  );
  return encodeList(TAG.sequence, encoded);
}

export function decodeExtensions(list: Element | undefined): Extension[] {
  return (list?.children() ?? []).map((extension) => {
    const fields = extension.children();
    const value = requireElement(fields.at(-1), TAG.octetString).content;
    return { oid: decodeOid(fields[0]), critical: isTrue(fields[1]), value };
  });
}

const isTrue = (element: Element | undefined): boolean =>
  element?.tag === TAG.boolean && element.content[0] !== 0;

export function decodeKeyUsages(der: Buffer): KeyUsage[] {
  const [, high = 0, low = 0] = requireElement(new Element(der), TAG.bitString).content;
  return KEY_USAGES.filter((_, i) => ((high << 8) | low) & (0x8000 >> i));
}

/** Returns each usage's name, or its OID if we know no name. */
export function decodeExtendedUsages(der: Buffer): string[] {
  const oids = new Element(der).children().map(decodeOid);
  return oids.map((oid) => EXTENDED_NAMES.get(oid) ?? oid);
}

export function decodeBasicConstraints(der: Buffer): { isCA: boolean; pathLength?: number } {
  const fields = new Element(der).children();
  const limit = fields.find(({ tag }) => tag === TAG.integer);
  return { isCA: isTrue(fields[0]), pathLength: limit && Number.parseInt(limit.text('hex'), 16) };
}
