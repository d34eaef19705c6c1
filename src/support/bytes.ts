const toBytes = (content: string | Uint8Array): Uint8Array =>
  typeof content === 'string' ? Buffer.from(content) : content;

/** Text counts as its UTF-8. */
export function sameBytes(a: string | Uint8Array, b: string | Uint8Array): boolean {
  return Buffer.compare(toBytes(a), toBytes(b)) === 0;
}
