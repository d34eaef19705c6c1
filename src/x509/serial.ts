/** An ASN.1 integer's bytes, as openssl prints a serial number: in hex, with a `-` if negative. */
export function formatSerial(bytes: Buffer): string {
  const hex = bytes.toString('hex');
  if (hex < '8') return hex.replace(/^(00)+(?=.)/, '');
  const magnitude = (-BigInt.asIntN(hex.length * 4, BigInt(`0x${hex}`))).toString(16);
  return `-${magnitude.length % 2 ? '0' : ''}${magnitude}`;
}
