import { PkiError } from '../support/errors.ts';

export type Matcher = (certificate: { serial?: string | undefined; sha256: string }) => boolean;

const normalizeHex = (text: string): string => text.replace(/[\s:]/g, '').toLowerCase();
const trimZeros = (hex: string): string => hex.replace(/^(-?)0+(?=.)/, '$1');

/** Matches a serial as logs and openssl print it. Digits alone may be decimal or hex, so both match. */
export function serialMatcher(typed: string): Matcher {
  const [, sign, prefix, digits] =
    /^(?:serial=)?(-?)(0x)?([\da-f]{1,200})$/.exec(normalizeHex(typed)) ?? [];
  if (!digits) throw new PkiError('USAGE', `"${typed}" is not a serial number, in decimal or hex`);
  const mayBeDecimal = !prefix && !typed.includes(':') && /^\d+$/.test(digits);
  const readings = [digits, ...(mayBeDecimal ? [BigInt(digits).toString(16)] : [])];
  const wanted = readings.map((hex) => trimZeros(sign + hex));
  return ({ serial }) => serial !== undefined && wanted.includes(trimZeros(serial));
}

/** Matches a SHA-256 fingerprint, or its start, as openssl or an audit log's credential ID has it. */
export function fingerprintMatcher(typed: string): Matcher {
  const hex = normalizeHex(typed).replace(/^(x509sha256=|sha256(fingerprint)?=?)/, '');
  if (!/^[\da-f]{8,64}$/.test(hex)) {
    throw new PkiError('USAGE', `"${typed}" is not a SHA-256 fingerprint: give 8 to 64 hex digits`);
  }
  return ({ sha256 }) => sha256.startsWith(hex);
}
