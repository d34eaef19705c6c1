import fc from 'fast-check';
import { expect, it } from 'vitest';
import { encode, encodeOid, sequence, TAG } from '../../src/x509/der.ts';
import { generateKey, readPrivateKey } from '../../src/x509/keys.ts';
import { buildGroupedName, buildName, parseName } from '../../src/x509/name.ts';
import { createRequest, parseRequest, readRequest } from '../../src/x509/request.ts';

const key = readPrivateKey((await generateKey('ecdsa-p256')).pem);
const SEEDED = { seed: 12, numRuns: 40 };

const attribute = fc.record({
  type: fc.constantFrom('CN', 'O', 'emailAddress', '1.2.3.4'),
  value: fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('a\\,b "q"', '#414243', '\uFEFFadmin', ''),
  ),
});
const extension = fc.record({
  oid: fc.bigInt(0n, 2n ** 128n).map((arc) => `2.25.${arc}`),
  critical: fc.boolean(),
  value: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
});

it('keeps the bytes of any subject, key and extensions', async () => {
  const subject = fc.oneof(
    fc.array(attribute).map(buildName),
    fc.array(fc.array(attribute, { minLength: 1 }), { maxLength: 3 }).map(buildGroupedName),
  );
  const roundTrip = async (name, extensions) => {
    const request = readRequest(await createRequest(name, extensions, key));
    expect(request.subject).toEqual(name);
    expect(request.extensions).toEqual(extensions);
    expect(request.publicKey).toEqual(key.publicKey);
  };
  await fc.assert(fc.asyncProperty(subject, fc.array(extension), roundTrip), SEEDED);
});

it.each([
  ['a T61String', TAG.teletexString, '5a6feb'],
  ['a BMPString', TAG.bmpString, '005a00eb'],
  ['a UTF8String that is not UTF-8', TAG.utf8String, '5aff'],
])("keeps another program's name in %s", async (_, tag, hex) => {
  const pair = sequence(encodeOid('2.5.4.3'), encode(tag, Buffer.from(hex, 'hex')));
  const name = parseName(sequence(encode(TAG.set, pair)));
  expect(readRequest(await createRequest(name, [], key)).subject.der).toEqual(name.der);
});

it('refuses a request with any one byte changed', async () => {
  const { der } = readRequest(
    await createRequest(buildName([{ type: 'CN', value: 'a' }]), [], key),
  );
  const { body } = parseRequest(der);
  for (let i = 0; i < body.length; i++) {
    const damaged = Buffer.from(der);
    damaged[der.indexOf(body) + i] ^= 1;
    expect(() => readRequest(damaged)).toThrow(
      expect.objectContaining({ code: 'INVALID_REQUEST' }),
    );
  }
});
