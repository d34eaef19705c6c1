import { Element, TAG } from './der.ts';

/** The label that a file of DER would have in PEM, judged by the types of its first fields. */
export function guessPemLabel(der: Buffer): string {
  // PKCS#7 and PKCS#12 may be BER, with lengths left open.
  if (der[1] === 0x80) return der[2] === TAG.oid ? 'PKCS7' : 'PKCS12';
  const [first, second, third] = new Element(der).children();
  if (first?.tag === TAG.oid) return 'PKCS7';
  if (first?.tag === TAG.integer) {
    if (second?.tag === TAG.integer) return third ? 'RSA PRIVATE KEY' : 'RSA PUBLIC KEY';
    if (second?.tag === TAG.octetString) return 'EC PRIVATE KEY';
    return first.content[0] === 3 ? 'PKCS12' : 'PRIVATE KEY';
  }
  if (second?.tag === TAG.bitString) return 'PUBLIC KEY';
  if (second?.tag === TAG.octetString) return 'ENCRYPTED PRIVATE KEY';
  const tags = (first?.children() ?? []).map(({ tag }) => tag);
  if (tags.includes(TAG.utcTime) || tags.includes(TAG.generalizedTime)) return 'X509 CRL';
  return tags.length <= 4 ? 'CERTIFICATE REQUEST' : 'CERTIFICATE';
}
