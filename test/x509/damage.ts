import { createPrivateKey } from 'node:crypto';
import * as fs from 'node:fs';
import { readPemBlocks, toPem } from '../../src/x509/pem.ts';

/** The key with one bit changed in the number that a JWK calls `field`. It still loads. */
export function damagedKey(pem, field = 'd') {
  const [{ label, der }] = readPemBlocks(pem);
  const number = Buffer.from(createPrivateKey(pem).export({ format: 'jwk' })[field], 'base64url');
  der[der.indexOf(number) + 9] ^= 4;
  return toPem(label, der);
}

export const damageKeyFile = (path) =>
  fs.writeFileSync(path, damagedKey(fs.readFileSync(path, 'utf8')));
