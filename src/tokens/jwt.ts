import { type KeyObject, verify } from 'node:crypto';
import { isRecord } from '../support/collections.ts';
import { formatDate, MINUTE, SECOND } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { readKeyAlgorithm, keyFingerprint, publicKeyObject } from '../x509/keys.ts';

/** A decoded token. Its signature and its times have not been checked. */
export interface Jwt {
  algorithm: string;
  keyId: string | undefined;
  issuer: string | undefined;
  subject: string | undefined;
  audiences: string[];
  issuedAt: Date | undefined;
  notBefore: Date | undefined;
  expires: Date | undefined;
  claims: Record<string, unknown>;
  signed: Buffer;
  signature: Buffer;
}

/** The API server allows this much clock skew when it checks a token's times. */
const CLOCK_LEEWAY = MINUTE;
/** This is more than a server accepts in a header. */
const MAX_TOKEN_LENGTH = 1024 * 1024;
const JWT_PATTERN = /^(e[wy][\w-]+)\.([\w-]+)\.([\w-]*)$/;

export const looksLikeJwt = (text: string): boolean => JWT_PATTERN.test(text.trim());

export const textClaim = (value: unknown): string | undefined =>
  typeof value === 'string' && value !== '' ? value : undefined;

/** Decodes a token, and checks no signature and no time. Errors never quote it. */
export function decodeJwt(text: string): Jwt {
  if (text.length > MAX_TOKEN_LENGTH) {
    throw new PkiError('INPUT_TOO_LARGE', 'the token is over the limit of 1 MiB');
  }
  const [, headerPart, claimsPart, signature] = JWT_PATTERN.exec(text.trim()) ?? [];
  if (signature === undefined) {
    throw new PkiError('INVALID_TOKEN', 'not a JWT: three base64url parts, joined by dots');
  }
  const header = decodePart(headerPart!, 'header');
  const claims = decodePart(claimsPart!, 'payload');
  return {
    algorithm: textClaim(header.alg) ?? 'none',
    keyId: textClaim(header.kid),
    issuer: textClaim(claims.iss),
    subject: textClaim(claims.sub),
    audiences: [claims.aud].flat().filter((audience) => typeof audience === 'string'),
    issuedAt: timeClaim(claims, 'iat'),
    notBefore: timeClaim(claims, 'nbf'),
    expires: timeClaim(claims, 'exp'),
    claims,
    signed: Buffer.from(`${headerPart}.${claimsPart}`),
    signature: Buffer.from(signature, 'base64url'),
  };
}

function decodePart(part: string, name: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(Buffer.from(part, 'base64url').toString());
    if (isRecord(value)) return value;
  } catch {
    // The parser's error is dropped because it quotes the token.
  }
  throw new PkiError('INVALID_TOKEN', `the token's ${name} is not a JSON object`);
}

function timeClaim(claims: Record<string, unknown>, name: string): Date | undefined {
  const seconds = claims[name] ?? undefined;
  if (seconds === undefined) return undefined;
  const date = new Date(typeof seconds === 'number' ? seconds * SECOND : NaN);
  if (!Number.isNaN(date.getTime())) return date;
  throw new PkiError('INVALID_TOKEN', `the token's "${name}" is not a time in seconds`);
}

const CURVE_ALGORITHMS: Record<string, string> = {
  'ecdsa-p256': 'ES256',
  'ecdsa-p384': 'ES384',
  'ecdsa-p521': 'ES512',
};

/**
 * The algorithm that Kubernetes uses with this key, or `undefined` if it does not support the key.
 */
export function jwtAlgorithmForKey(publicKey: Buffer): string | undefined {
  const algorithm = readKeyAlgorithm(publicKey);
  return algorithm.startsWith('rsa-') ? 'RS256' : CURVE_ALGORITHMS[algorithm];
}

export const jwtKeyId = (publicKey: Buffer): string => keyFingerprint(publicKey, 'base64url');

/** Finds the key that signed the token, even if the header names another key ID. */
export function findSigner<K extends { publicKey: Buffer }>(
  jwt: Jwt,
  keys: readonly K[],
): K | undefined {
  const named = keys.filter(({ publicKey }) => jwtKeyId(publicKey) === jwt.keyId);
  return [...named, ...keys].find(
    ({ publicKey }) =>
      jwtAlgorithmForKey(publicKey) === jwt.algorithm &&
      isSignedBy(jwt, publicKeyObject(publicKey)),
  );
}

function isSignedBy({ algorithm, signed, signature }: Jwt, key: KeyObject): boolean {
  return verify(`sha${algorithm.slice(2)}`, signed, { key, dsaEncoding: 'ieee-p1363' }, signature);
}

export interface JwtExpectations<K> {
  keys: readonly K[];
  now: Date;
  /** The token must match one value of each list. An absent or empty list is not checked. */
  issuers?: readonly string[] | undefined;
  audiences?: readonly string[] | undefined;
}

export interface JwtProblem {
  check: 'signature' | 'time' | 'issuer' | 'audience';
  message: string;
}

/** The key that signed the token, and each reason that the API server would have to refuse it. */
export function verifyJwt<K extends { publicKey: Buffer; keyId?: string | undefined }>(
  jwt: Jwt,
  { keys, now, issuers, audiences }: JwtExpectations<K>,
): { key: K | undefined; problems: JwtProblem[] } {
  const key = findSigner(jwt, keys);
  const problems: JwtProblem[] = [];
  const refuse = (check: JwtProblem['check'], message: string): number =>
    problems.push({ check, message });
  const matchesKeyId = (candidate: K): boolean =>
    (candidate.keyId ?? jwtKeyId(candidate.publicKey)) === jwt.keyId;

  if (!key) {
    const cause = keys.some(matchesKeyId) ? 'does not match its content' : 'is by none of the keys';
    refuse('signature', `the token's signature ${cause}`);
  } else if (jwt.keyId !== undefined && !matchesKeyId(key)) {
    refuse('signature', `the token's key ID is not that of the key that signed it`);
  }
  if (jwt.expires && now.getTime() - CLOCK_LEEWAY > jwt.expires.getTime()) {
    refuse('time', `the token expired on ${formatDate(jwt.expires)}`);
  }
  const start = [jwt.notBefore, jwt.issuedAt].find(
    (date) => date && date.getTime() > now.getTime() + CLOCK_LEEWAY,
  );
  if (start) refuse('time', `the token is not valid before ${formatDate(start)}`);
  if (issuers?.length && !issuers.includes(jwt.issuer ?? '')) {
    refuse('issuer', `the token's issuer is "${jwt.issuer ?? ''}", not ${issuers.join(' or ')}`);
  }
  if (audiences?.length && !jwt.audiences.some((audience) => audiences.includes(audience))) {
    const actual = jwt.audiences.join(', ') || 'no audience';
    refuse('audience', `the token is for ${actual}, not ${audiences.join(' or ')}`);
  }
  return { key, problems };
}
