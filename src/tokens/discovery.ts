import { unique } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { option } from '../support/wording.ts';
import { publicKeyObject } from '../x509/keys.ts';
import { jwtAlgorithmForKey, jwtKeyId } from './jwt.ts';

// Both documents have their keys in the API server's order, so that they are equal byte for byte.

export const JWKS_PATH = 'openid/v1/jwks';
export const DISCOVERY_PATH = '.well-known/openid-configuration';

export interface Jwks {
  keys: Record<string, string | undefined>[];
}

export interface DiscoveryDocument {
  issuer: string;
  jwks_uri: string;
  response_types_supported: string[];
  subject_types_supported: string[];
  id_token_signing_alg_values_supported: string[];
}

export function buildJwks(publicKeys: readonly Buffer[]): Jwks {
  const keys = publicKeys.map((publicKey) => {
    const { kty, crv, n, e, x, y } = publicKeyObject(publicKey).export({ format: 'jwk' });
    const [kid, alg] = [jwtKeyId(publicKey), jwtAlgorithmForKey(publicKey)];
    return { use: 'sig', kty, kid, ...(kty === 'RSA' ? { alg, n, e } : { crv, alg, x, y }) };
  });
  return { keys };
}

/** The API server serves discovery only for an https:// issuer with no query or fragment. */
export const isDiscoverable = (issuer: string): boolean =>
  /^https:\/\/[^?#]+$/.test(issuer) && URL.canParse(issuer);

export const defaultJwksUri = (issuer: string): string =>
  `${issuer.replace(/\/$/, '')}/${JWKS_PATH}`;

export function discoveryDocument(
  { keys }: Jwks,
  issuer: string,
  jwksUri: string = defaultJwksUri(issuer),
): DiscoveryDocument {
  if (!isDiscoverable(issuer)) {
    throw new PkiError('INVALID_CONFIG', `the issuer "${issuer}" can have no discovery document`, {
      hint: 'OpenID Connect needs an https:// issuer without a query or a fragment',
    });
  }
  if (!jwksUri.startsWith('https://') || !URL.canParse(jwksUri)) {
    throw new PkiError('USAGE', `${option('jwksUri')}: "${jwksUri}" is not an https:// URL`);
  }
  return {
    issuer,
    jwks_uri: jwksUri,
    response_types_supported: ['id_token'],
    subject_types_supported: ['public'],
    id_token_signing_alg_values_supported: unique(keys.map(({ alg }) => alg!)).toSorted(),
  };
}
