import { Element, required, TAG } from './der.ts';

/** An ASN.1 integer's bytes, as openssl prints a serial number: in hex, with a `-` if negative. */
export function formatSerial(bytes: Buffer): string {
  const hex = bytes.toString('hex');
  if (hex < '8') return hex.replace(/^(00)+(?=.)/, '');
  const magnitude = (-BigInt.asIntN(hex.length * 4, BigInt(`0x${hex}`))).toString(16);
  return `-${magnitude.length % 2 ? '0' : ''}${magnitude}`;
}

/** Whether a certificate's serial number starts with a needless zero byte, which Go refuses. */
export function hasPaddedSerial({ body }: { body: Buffer }): boolean {
  const serial = new Element(body).children().find(({ tag }) => tag === TAG.integer);
  const [first, second] = required(serial).content;
  return first === 0 && second !== undefined && second < 0x80;
}
