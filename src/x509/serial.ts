import type { Certificate } from './certificate.ts';
import { Element, required, TAG } from './der.ts';

/** Whether the serial number starts with a needless zero byte, which `Certificate.serial` hides. */
export function hasPaddedSerial({ body }: Certificate): boolean {
  const serial = new Element(body).children().find(({ tag }) => tag === TAG.integer);
  const [first, second] = required(serial).content;
  return first === 0 && second !== undefined && second < 0x80;
}
