import { domainToASCII } from 'node:url';
import ipaddr from 'ipaddr.js';
import { PkiError } from '../support/errors.ts';
import { Element, encode, encodeList, TAG } from './der.ts';

/** A subject alternative name. An `other` one holds its DER in hex, so that it can be copied. */
export interface San {
  type: 'dns' | 'ip' | 'email' | 'uri' | 'other';
  value: string;
}

const TAGS = { email: 0x81, dns: 0x82, uri: 0x86, ip: 0x87 } as const;
const TYPES = new Map(
  Object.entries(TAGS).map(([type, tag]) => [tag as number, type as San['type']]),
);
export const sanTypeForTag = (tag: number): San['type'] => TYPES.get(tag) ?? 'other';

const DNS_NAME = /^(\*\.)?([a-z0-9_]([\w-]{0,61}[a-z0-9_])?\.)*[a-z0-9_]([\w-]{0,61}[a-z0-9_])?$/;
// Strict, because other parsers read 010 as octal and 10.1 as 10.0.0.1.
const IPV4 = /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/;

/** The usual spelling of an IP address, or `undefined` if `text` is not one. */
export function canonicalAddress(text: string): string | undefined {
  if (IPV4.test(text)) return text;
  if (!text.includes(':') || text.includes('%') || !ipaddr.IPv6.isValid(text)) return undefined;
  return ipaddr.process(text).toString();
}

/** A host as people type it (address, name, e-mail address or URI) in the form that Go accepts. */
export function parseSan(text: string): San {
  const host = text.trim();
  const address = canonicalAddress(host.replace(/^\[(.*)\]$/, '$1'));
  if (address) return { type: 'ip', value: address };
  if (/^[!-~]+$/.test(host)) {
    if (/^([a-z][a-z0-9+.-]*:\/\/|urn:)/i.test(host) && URL.canParse(host)) {
      return { type: 'uri', value: host };
    }
    if (/^[^@:]+@[^@:]+$/.test(host)) return { type: 'email', value: host };
  }
  const name = (/[^ -~]/.test(host) ? domainToASCII(host) : host.toLowerCase()).replace(/\.$/, '');
  if (name.length <= 253 && DNS_NAME.test(name) && !/^[\d.]*\.\d+$/.test(name)) {
    return { type: 'dns', value: name };
  }
  throw new PkiError('INVALID_NAME', `"${text}" is not a host name or an IP address`, {
    hint: /:\d+$/.test(host) ? 'a certificate names no port: leave it out' : undefined,
  });
}

/** Drops empty hosts, which make Go refuse a certificate, and repeated ones. */
export function parseSans(hosts: readonly string[]): San[] {
  const sans = hosts.filter((host) => host.trim() !== '').map(parseSan);
  return [...new Map(sans.map((san) => [san.value, san])).values()];
}

export function encodeSans(sans: readonly San[]): Buffer {
  const names = sans.map(({ type, value }) => {
    if (type === 'other') return Buffer.from(value, 'hex');
    const bytes = type === 'ip' ? ipaddr.parse(value).toByteArray() : Buffer.from(value, 'latin1');
    return encode(TAGS[type], Uint8Array.from(bytes));
  });
  return encodeList(TAG.sequence, names);
}

export function decodeSans(der: Buffer): San[] {
  return new Element(der).children().map((name) => {
    const type = sanTypeForTag(name.tag);
    if (type === 'other') return { type, value: name.der.toString('hex') };
    if (type !== 'ip') return { type, value: name.text('latin1') };
    const bytes = [...name.content];
    return {
      type,
      value: bytes.length === 4 ? bytes.join('.') : ipaddr.fromByteArray(bytes).toString(),
    };
  });
}

export function formatSan({ type, value }: San): string {
  return type === 'other' ? `other:${value}` : value;
}

export const isLoopback = (host: string): boolean => /^(localhost|127\..*|::1)$/.test(host);
