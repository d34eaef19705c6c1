import { getOrAdd } from '../support/collections.ts';
import { timestamp } from '../support/duration.ts';

// Splits and joins DER elements without rebuilding them. Names, keys and extensions must pass from
// one certificate to the next byte for byte, which decoding and encoding them does not promise.

export const TAG = {
  boolean: 0x01,
  integer: 0x02,
  bitString: 0x03,
  octetString: 0x04,
  null: 0x05,
  oid: 0x06,
  utf8String: 0x0c,
  printableString: 0x13,
  teletexString: 0x14,
  ia5String: 0x16,
  utcTime: 0x17,
  generalizedTime: 0x18,
  bmpString: 0x1e,
  sequence: 0x30,
  set: 0x31,
  /** Add the field's number to these two. */
  implicit: 0x80,
  explicit: 0xa0,
} as const;

/** More than the number of entries in any real revocation list. */
const MAX_CHILDREN = 500_000;

export class Element {
  readonly tag: number;
  readonly end: number;
  readonly #source: Buffer;
  readonly #start: number;
  readonly #contentStart: number;

  /**
   * Reads the element at `start`. Throws a plain `Error`, to which the caller adds what it was
   * reading.
   */
  constructor(source: Buffer, start: number = 0, limit: number = source.length) {
    const first = source[start + 1] ?? 0;
    const lengthBytes = first < 0x80 ? 0 : first - 0x80;
    this.#contentStart = start + 2 + lengthBytes;
    if (this.#contentStart > limit) throw new Error('it is cut short');
    if (first === 0x80 || lengthBytes > 4) throw new Error('a length is not in DER form');
    this.end =
      this.#contentStart + (lengthBytes ? source.readUIntBE(start + 2, lengthBytes) : first);
    if (this.end > limit) throw new Error('it is cut short');
    this.tag = source[start]!;
    this.#source = source;
    this.#start = start;
  }

  /** The whole element, with its tag and length. */
  get der(): Buffer {
    return this.#source.subarray(this.#start, this.end);
  }

  get content(): Buffer {
    return this.#source.subarray(this.#contentStart, this.end);
  }

  text(encoding: BufferEncoding): string {
    return this.#source.toString(encoding, this.#contentStart, this.end);
  }

  children(): Element[] {
    const children: Element[] = [];
    for (let offset = this.#contentStart; offset < this.end; offset = children.at(-1)!.end) {
      if (children.length === MAX_CHILDREN)
        throw new Error(`a list has over ${MAX_CHILDREN} items`);
      children.push(new Element(this.#source, offset, this.end));
    }
    return children;
  }
}

/** An element that must be there, with this tag if one is given. */
export function requireElement(element: Element | undefined, tag?: number): Element {
  if (!element || element.tag !== (tag ?? element.tag)) {
    throw new Error('a field is missing or of the wrong type');
  }
  return element;
}

/** Returns `undefined` if decoding fails. Use it where other code reports the malformed input. */
export function unlessMalformed<T>(decode: () => T): T | undefined {
  try {
    return decode();
  } catch {
    return undefined;
  }
}

export function encode(tag: number, ...parts: Uint8Array[]): Buffer {
  return encodeList(tag, parts);
}

export function encodeList(tag: number, parts: readonly Uint8Array[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const lengthBytes = length < 0x80 ? 0 : Math.ceil((32 - Math.clz32(length)) / 8);
  const der = Buffer.allocUnsafe(2 + lengthBytes + length);
  der[0] = tag;
  der[1] = lengthBytes ? 0x80 + lengthBytes : length;
  if (lengthBytes) der.writeUIntBE(length, 2, lengthBytes);
  let offset = 2 + lengthBytes;
  for (const part of parts) {
    der.set(part, offset);
    offset += part.length;
  }
  return der;
}

export const sequence = (...parts: Uint8Array[]): Buffer => encodeList(TAG.sequence, parts);
export const TRUE: Buffer = encode(TAG.boolean, Uint8Array.of(0xff));
export const NULL: Buffer = encode(TAG.null);

export function bitString(bytes: Uint8Array, unusedBits: number = 0): Buffer {
  return encode(TAG.bitString, Uint8Array.of(unusedBits), bytes);
}

/** A positive integer in its shortest form: Go refuses a negative serial, OpenSSL a padded one. */
export function encodeInteger(value: bigint): Buffer {
  const hex = value.toString(16);
  const padding = hex.length % 2 ? '0' : hex >= '8' ? '00' : '';
  return encode(TAG.integer, Buffer.from(padding + hex, 'hex'));
}

const encodedOids = new Map<string, Buffer>();
const decodedOids = new Map<string, string>();
const MAX_OID_BYTES = 128;

export function encodeOid(oid: string): Buffer {
  return getOrAdd(encodedOids, oid, () => {
    const [first, second, ...rest] = oid.split('.').map(BigInt);
    const bytes = [first! * 40n + second!, ...rest].flatMap((arc) => {
      const septets = [Number(arc & 0x7fn)];
      while ((arc >>= 7n) > 0n) septets.unshift(Number(arc & 0x7fn) | 0x80);
      return septets;
    });
    return encode(TAG.oid, Uint8Array.from(bytes));
  });
}

export function decodeOid(element: Element | undefined): string {
  return getOrAdd(decodedOids, requireElement(element, TAG.oid).text('latin1'), () => {
    const { content } = element!;
    if (content.length > MAX_OID_BYTES) throw new Error('an object identifier is too long');
    const arcs: bigint[] = [];
    let arc = 0n;
    for (const byte of content) {
      arc = (arc << 7n) | BigInt(byte & 0x7f);
      if (byte >= 0x80) continue;
      arcs.push(arc);
      arc = 0n;
    }
    const [head = 0n, ...rest] = arcs;
    const first = head < 80n ? head / 40n : 2n;
    return [first, head - first * 40n, ...rest].join('.');
  });
}

/** RFC 5280, 4.1.2.5: two-digit years through 2049, four-digit ones after. */
export function encodeTime(date: Date): Buffer {
  const digits = timestamp(date).replace(/\D/g, '');
  return digits >= '1950' && digits < '2050'
    ? encode(TAG.utcTime, Buffer.from(`${digits.slice(2)}Z`))
    : encode(TAG.generalizedTime, Buffer.from(`${digits}Z`));
}

export function decodeTime(element: Element | undefined): Date {
  const text = requireElement(element).text('latin1');
  const century = element!.tag === TAG.utcTime ? (text < '50' ? '20' : '19') : '';
  const parts = /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)?(Z|[+-]\d{4})$/.exec(century + text);
  const [, year, month, day, hour, minute, second = '00', zone] = parts ?? [];
  const date = new Date(`${year}-${month}-${day}T${hour}:${minute}:${second}${zone}`);
  if (!parts || Number.isNaN(date.getTime())) throw new Error('a date is malformed');
  return date;
}
