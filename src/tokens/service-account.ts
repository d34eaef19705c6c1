import { isRecord } from '../support/collections.ts';
import { type Jwt, textClaim } from './jwt.ts';

const LEGACY_ISSUER = 'kubernetes/serviceaccount';

export interface TokenObjectReference {
  name: string;
  uid: string | undefined;
}

/** What a service-account token says. The API server also needs each object to exist. */
export interface ServiceAccountToken {
  /** A legacy token lives in a Secret, and its times and audience are not checked. */
  type: 'bound' | 'legacy';
  namespace: string;
  serviceAccount: TokenObjectReference;
  pod: TokenObjectReference | undefined;
  secret: TokenObjectReference | undefined;
  node: TokenObjectReference | undefined;
  username: string;
  uid: string | undefined;
  /** Without `system:authenticated`. */
  groups: string[];
  extra: Record<string, string[]>;
}

export const serviceAccountUser = (namespace: string, name: string): string =>
  `system:serviceaccount:${namespace}:${name}`;

export function parseServiceAccountUser(
  username: string,
): { namespace: string; name: string } | undefined {
  const match = /^system:serviceaccount:([a-z0-9-]+):([a-z0-9.-]+)$/.exec(username);
  return match ? { namespace: match[1]!, name: match[2]! } : undefined;
}

/** `undefined` for any other JWT, such as an OpenID Connect one. */
export function readServiceAccountClaims(jwt: Jwt): ServiceAccountToken | undefined {
  const type = jwt.issuer === LEGACY_ISSUER ? 'legacy' : 'bound';
  const claims = type === 'legacy' ? legacyClaims(jwt) : jwt.claims['kubernetes.io'];
  if (!isRecord(claims)) return undefined;
  const namespace = textClaim(claims.namespace);
  const [serviceAccount, pod, secret, node] = ['serviceaccount', 'pod', 'secret', 'node'].map(
    (key) => readObjectReference(claims[key]),
  );
  if (!namespace || !serviceAccount) return undefined;
  const username = serviceAccountUser(namespace, serviceAccount.name);
  if (type === 'legacy' && (jwt.subject !== username || !secret)) return undefined;

  const id = type === 'bound' ? textClaim(jwt.claims.jti) : undefined;
  const extras = Object.entries({
    'credential-id': id && `JTI=${id}`,
    'node-name': node?.name,
    'node-uid': node?.uid,
    'pod-name': pod?.name,
    'pod-uid': pod?.uid,
  }).flatMap(([key, value]) => (value ? [[`authentication.kubernetes.io/${key}`, [value]]] : []));
  return {
    type,
    namespace,
    serviceAccount,
    pod,
    secret,
    node,
    username,
    uid: serviceAccount.uid,
    groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`],
    extra: Object.fromEntries(extras),
  };
}

/** The flat claims of a legacy token, in the shape of a bound one's. */
function legacyClaims({ claims }: Jwt): object {
  const claim = (name: string): unknown => claims[`kubernetes.io/serviceaccount/${name}`];
  return {
    namespace: claim('namespace'),
    serviceaccount: { name: claim('service-account.name'), uid: claim('service-account.uid') },
    secret: { name: claim('secret.name') },
  };
}

function readObjectReference(claim: unknown): TokenObjectReference | undefined {
  if (!isRecord(claim)) return undefined;
  const name = textClaim(claim.name);
  return name ? { name, uid: textClaim(claim.uid) } : undefined;
}
