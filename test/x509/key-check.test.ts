import { generateKeyPairSync } from 'node:crypto';
import { expect, it } from 'vitest';
import { readPrivateKey } from '../../src/x509/keys.ts';
import { damagedKey } from './damage.ts';

const curves = ['P-256', 'P-384', 'P-521'].map((namedCurve) => [
  namedCurve,
  'ec',
  { namedCurve },
  ['sec1', 'pkcs8'],
  ['d'],
]);
const rsaNumbers = ['n', 'd', 'p', 'q', 'dp', 'dq', 'qi'];

it.each([...curves, ['RSA', 'rsa', { modulusLength: 1024 }, ['pkcs1', 'pkcs8'], rsaNumbers]])(
  'takes an intact %s key, and none with a changed number',
  (_, family, options, types, fields) => {
    for (const type of types) {
      const { privateKey, publicKey } = generateKeyPairSync(family, {
        ...options,
        publicKeyEncoding: { type: 'spki', format: 'der' },
        privateKeyEncoding: { type, format: 'pem' },
      });
      expect(readPrivateKey(privateKey).publicKey).toEqual(publicKey);
      for (const field of fields)
        expect(() => readPrivateKey(damagedKey(privateKey, field))).toThrow(
          /secret does not match/,
        );
    }
  },
);
