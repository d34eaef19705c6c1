import { expect, it } from 'vitest';
import { publicValue, statedPublicValue } from '../../src/x509/key-match.ts';
import { generateKey, readPrivateKey } from '../../src/x509/keys.ts';

const exported = ({ pem }, type) => readPrivateKey(pem).object.export({ type, format: 'der' });

it.each([
  ['ecdsa-p256', 'sec1'],
  ['ecdsa-p521', 'sec1'],
  ['rsa-1024', 'pkcs1'],
])('a %s key states its own public value, as %s and as PKCS#8', async (algorithm, type) => {
  const [key, other] = await Promise.all([generateKey(algorithm), generateKey(algorithm)]);
  expect(statedPublicValue(exported(key, type))).toBe(publicValue(key.publicKey));
  expect(statedPublicValue(exported(key, 'pkcs8'))).toBe(publicValue(key.publicKey));
  expect(publicValue(other.publicKey)).not.toBe(publicValue(key.publicKey));
});

it('an Ed25519 key and a cut key state none', async () => {
  expect(statedPublicValue(exported(await generateKey('ed25519'), 'pkcs8'))).toBeUndefined();
  const cut = exported(await generateKey('ecdsa-p256'), 'sec1').subarray(0, -1);
  expect(statedPublicValue(cut)).toBeUndefined();
});
