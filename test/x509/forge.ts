import { constants, createPublicKey, generateKeyPairSync, sign } from 'node:crypto';
import { DAY } from '../../src/support/duration.ts';
import {
  bitString,
  encode,
  encodeInteger,
  encodeOid,
  encodeTime,
  NULL,
  sequence,
  TAG,
  TRUE,
} from '../../src/x509/der.ts';
import { toPem } from '../../src/x509/pem.ts';

// Makes the certificates that the program refuses to make.

const KEY_TYPES = {
  p224: ['ec', { namedCurve: 'P-224' }],
  p256: ['ec', { namedCurve: 'P-256' }],
  p384: ['ec', { namedCurve: 'P-384' }],
  p521: ['ec', { namedCurve: 'P-521' }],
  secp256k1: ['ec', { namedCurve: 'secp256k1' }],
  explicit: ['ec', { namedCurve: 'P-256', paramEncoding: 'explicit' }],
  ed25519: ['ed25519'],
  ed448: ['ed448'],
  rsa768: ['rsa', { modulusLength: 768 }],
  rsa1024: ['rsa', { modulusLength: 1024 }],
  rsa2048: ['rsa', { modulusLength: 2048 }],
};
const keys = new Map();

/** One key for each type and slot, since making them takes longer than all else. */
export function sharedKey(type, slot) {
  const id = `${type} ${slot}`;
  if (!keys.has(id)) keys.set(id, generateKeyPairSync(...KEY_TYPES[type]).privateKey);
  return keys.get(id);
}

const bytes = (...values) => Buffer.from(values);
const integer = (value) => encodeInteger(BigInt(value));
const SIGNATURES = {
  rsa: { md5: 4, sha1: 5, sha256: 11, sha384: 12, sha512: 13, sha224: 14 },
  ec: { sha1: '1', sha224: '3.1', sha256: '3.2', sha384: '3.3', sha512: '3.4' },
};
const PSS_HASHES = { sha256: 1, sha384: 2 };

/** The algorithm identifier and the signing function. An option that the key cannot use is dropped. */
function scheme(key, { hash = 'sha256', salt }) {
  const type = key.asymmetricKeyType;
  if (type.startsWith('ed')) {
    const oid = encodeOid(type === 'ed25519' ? '1.3.101.112' : '1.3.101.113');
    return [sequence(oid), (body) => sign(null, body, key)];
  }
  if (type === 'ec') {
    const used = hash in SIGNATURES.ec ? hash : 'sha1';
    const oid = encodeOid(`1.2.840.10045.4.${SIGNATURES.ec[used]}`);
    return [sequence(oid), (body) => sign(used, body, key)];
  }
  if (
    salt === undefined ||
    !(hash in PSS_HASHES) ||
    key.asymmetricKeyDetails.modulusLength < 1024
  ) {
    const oid = encodeOid(`1.2.840.113549.1.1.${SIGNATURES.rsa[hash]}`);
    return [sequence(oid, NULL), (body) => sign(hash, body, key)];
  }
  const hashId = sequence(encodeOid(`2.16.840.1.101.3.4.2.${PSS_HASHES[hash]}`), NULL);
  const parameters = sequence(
    encode(TAG.explicit, hashId),
    encode(TAG.explicit + 1, sequence(encodeOid('1.2.840.113549.1.1.8'), hashId)),
    encode(TAG.explicit + 2, integer(salt)),
  );
  const padded = { key, padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: salt };
  return [
    sequence(encodeOid('1.2.840.113549.1.1.10'), parameters),
    (body) => sign(hash, body, padded),
  ];
}

export const commonName = (text, tag = TAG.utf8String) =>
  sequence(encode(TAG.set, sequence(encodeOid('2.5.4.3'), encode(tag, Buffer.from(text)))));

export const extension = (oid, value, critical = false) =>
  sequence(encodeOid(oid), ...(critical ? [TRUE] : []), encode(TAG.octetString, value));

/** `dns:a.test`, `email:`, `uri:`, `ip:` with its bytes in hex, or `dir:` with a common name. */
function generalName(text) {
  const [, kind, value] = /^(\w+):(.*)$/.exec(text);
  if (kind === 'dir') return encode(0xa4, commonName(value));
  const tag = { email: 0x81, dns: 0x82, uri: 0x86, ip: 0x87 }[kind];
  return encode(tag, Buffer.from(value, kind === 'ip' ? 'hex' : 'utf8'));
}

export const basicConstraints = (isCA, pathLength) =>
  extension(
    '2.5.29.19',
    sequence(...(isCA ? [TRUE] : []), ...(pathLength === undefined ? [] : [integer(pathLength)])),
    true,
  );
export const [SIGNS_DATA, SIGNS_CERTIFICATES] = [0x80, 0x04];
export const keyUsage = (bits) => extension('2.5.29.15', bitString(bytes(bits)), true);
export const [SERVER, CLIENT, ANY] = ['1.3.6.1.5.5.7.3.1', '1.3.6.1.5.5.7.3.2', '2.5.29.37.0'];
export const extendedUsage = (...oids) => extension('2.5.29.37', sequence(...oids.map(encodeOid)));
export const altNames = (names, critical) =>
  extension('2.5.29.17', sequence(...names.map(generalName)), critical);

export function nameConstraints({ permitted = [], excluded = [], critical = true }) {
  const lists = [permitted, excluded].flatMap((names, field) =>
    names.length > 0
      ? [encode(TAG.explicit + field, ...names.map((name) => sequence(generalName(name))))]
      : [],
  );
  return extension('2.5.29.30', sequence(...lists), critical);
}

export const policies = (...oids) =>
  extension('2.5.29.32', sequence(...oids.map((oid) => sequence(encodeOid(oid)))));
export const policyMapping = (from, to) =>
  extension('2.5.29.33', sequence(sequence(encodeOid(from), encodeOid(to))), true);
/** Field 0 requires a policy, and field 1 inhibits mapping, after so many certificates. */
export const policyConstraint = (field, after) =>
  extension('2.5.29.36', sequence(encode(TAG.implicit + field, bytes(after))), true);
export const inhibitAnyPolicy = (after) => extension('2.5.29.54', integer(after), true);

let serials = 0;

/**
 * A certificate for `key` (or only `publicKey`), signed by `issuer` or by itself. `extensions` is
 * an object, so that one can be replaced or dropped by its name. `days` count from now.
 */
export function forge(spec, issuer) {
  const { name, key, version = 3, days = [-1, 300], extensions = {} } = spec;
  const subject = spec.subject ?? commonName(name, spec.nameTag);
  const [algorithm, signBody] = scheme(issuer?.key ?? key, spec);
  const list = Object.values(extensions).filter(Boolean);
  const body = sequence(
    ...(version > 1 ? [encode(TAG.explicit, integer(version - 1))] : []),
    spec.serial ? encode(TAG.integer, Buffer.from(spec.serial, 'hex')) : integer(++serials),
    algorithm,
    spec.issuerTag
      ? commonName(issuer?.name ?? name, spec.issuerTag)
      : (issuer?.subject ?? subject),
    sequence(...days.map((day) => encodeTime(new Date(Date.now() + day * DAY)))),
    subject,
    spec.publicKey ?? createPublicKey(key).export({ type: 'spki', format: 'der' }),
    ...(version > 1 && list.length > 0 ? [encode(TAG.explicit + 3, sequence(...list))] : []),
  );
  const der = sequence(body, algorithm, bitString(signBody(body)));
  const keyPem = key?.export({ type: 'pkcs8', format: 'pem' });
  return { name, subject, key, keyPem, der, pem: toPem('CERTIFICATE', der) };
}

export const CA = { basic: basicConstraints(true), usage: keyUsage(SIGNS_CERTIFICATES) };
export const LEAF = { basic: basicConstraints(false), extended: extendedUsage(CLIENT) };

/** `spec` with each of `changes` laid over it. */
export const changed = (spec, ...changes) =>
  changes.reduce(
    (sum, change) => ({
      ...sum,
      ...change,
      extensions: { ...sum.extensions, ...change?.extensions },
    }),
    spec,
  );
