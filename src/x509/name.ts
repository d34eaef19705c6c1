import { PkiError } from '../support/errors.ts';
import {
  decodeOid,
  Element,
  encode,
  encodeList,
  encodeOid,
  requireElement,
  sequence,
  TAG,
} from './der.ts';

/** `type` is a short name such as `CN` or `O`, or else a dotted OID. */
export interface NameAttribute {
  type: string;
  value: string;
}

export interface Name {
  der: Buffer;
  /** In encoded order, with multi-valued RDNs flattened, as Go reads them. */
  attributes: NameAttribute[];
}

const OIDS: Record<string, string> = {
  CN: '2.5.4.3',
  serialNumber: '2.5.4.5',
  C: '2.5.4.6',
  L: '2.5.4.7',
  ST: '2.5.4.8',
  street: '2.5.4.9',
  O: '2.5.4.10',
  OU: '2.5.4.11',
  postalCode: '2.5.4.17',
  organizationIdentifier: '2.5.4.97',
  emailAddress: '1.2.840.113549.1.9.1',
  UID: '0.9.2342.19200300.100.1.1',
  DC: '0.9.2342.19200300.100.1.25',
};
const SHORT_NAMES = new Map(Object.entries(OIDS).map(([name, oid]) => [oid, name]));
const PRINTABLE = /^[A-Za-z0-9 '()+,./:=?-]*$/;

export const attributeOid = (type: string): string => OIDS[type] ?? type;
export const attributeType = (oid: string): string => SHORT_NAMES.get(oid) ?? oid;

/** Gives each attribute its own RDN, because DER would reorder the groups within a shared one. */
export function buildName(attributes: NameAttribute[]): Name {
  const rdns = attributes.map((attribute) => encode(TAG.set, encodeAttribute(attribute)));
  return { der: encodeList(TAG.sequence, rdns), attributes };
}

/** One RDN for each list, with its attributes sorted as DER asks. */
export function buildGroupedName(lists: readonly NameAttribute[][]): Name {
  const rdns = lists.map((list) =>
    encodeList(TAG.set, list.map(encodeAttribute).sort(Buffer.compare)),
  );
  return parseName(encodeList(TAG.sequence, rdns));
}

function encodeAttribute({ type, value }: NameAttribute): Buffer {
  // UTF-8 would turn half a surrogate pair into U+FFFD, and so into another name.
  if (/\p{Surrogate}/u.test(value)) {
    throw new PkiError('INVALID_NAME', `${type} "${value}" is not valid Unicode`);
  }
  const text = encode(stringTag(type, value), Buffer.from(value));
  return sequence(encodeOid(attributeOid(type)), text);
}

function stringTag(type: string, value: string): number {
  if ((type === 'emailAddress' || type === 'DC') && /^[ -~]*$/.test(value)) return TAG.ia5String;
  return PRINTABLE.test(value) ? TAG.printableString : TAG.utf8String;
}

export const parseName = (der: Buffer): Name => decodeName(new Element(der));

export function decodeName(element: Element | undefined): Name {
  const name = requireElement(element, TAG.sequence);
  const attributes = name.children().flatMap((rdn) =>
    rdn.children().map((pair) => {
      const [oid, value] = pair.children();
      return { type: attributeType(decodeOid(oid)), value: decodeString(requireElement(value)) };
    }),
  );
  return { der: name.der, attributes };
}

function decodeString(element: Element): string {
  if (element.tag === TAG.utf8String) return element.text('utf8');
  if (element.tag === TAG.bmpString)
    return Buffer.from(element.content).swap16().toString('utf16le');
  const isText = element.tag >= 0x12 && element.tag <= 0x1b;
  return isText ? element.text('latin1') : `#${element.der.toString('hex')}`;
}

/** `O=dev, CN=dodo`, in encoded order, with RFC 4514's escapes. For people: never parse it. */
export function formatName({ attributes }: Pick<Name, 'attributes'>): string {
  const escape = (value: string): string => value.replace(/[,+"\\<>;]|^[ #]| $/g, '\\$&');
  return attributes.map(({ type, value }) => `${type}=${escape(value)}`).join(', ');
}

/** The Kubernetes user: the last CN, unless that is empty. */
export function kubernetesUser({ attributes }: Pick<Name, 'attributes'>): string | undefined {
  return attributes.findLast(({ type }) => type === 'CN')?.value || undefined;
}

/** The Kubernetes groups: every O. */
export function kubernetesGroups({ attributes }: Pick<Name, 'attributes'>): string[] {
  return attributes.filter(({ type }) => type === 'O').map(({ value }) => value);
}
