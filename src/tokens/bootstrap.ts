import { randomInt } from 'node:crypto';
import { isRecord, unique } from '../support/collections.ts';
import { formatDate, timestamp } from '../support/duration.ts';

const BOOTSTRAP_SECRET_TYPE = 'bootstrap.kubernetes.io/token';
export const BOOTSTRAP_GROUP = 'system:bootstrappers';
export const BOOTSTRAP_USAGES = ['authentication', 'signing'] as const;
export type BootstrapUsage = (typeof BOOTSTRAP_USAGES)[number];

/** The token is `id.secret`; the ID is public. */
export interface BootstrapToken {
  id: string;
  secret: string;
  description: string | undefined;
  /** `undefined` if it never expires. The API server treats an unreadable time as already past. */
  expires: Date | undefined;
  usages: BootstrapUsage[];
  extraGroups: string[];
}

/** A token as read from its Secret. */
export interface BootstrapSecret extends BootstrapToken {
  username: string;
  /** Without `system:authenticated`. */
  groups: string[];
  /** Why the API server would refuse the token whatever the time. */
  defect: string | undefined;
}

const ALPHABET = 'abcdefghijklmnopqrstuvwxyz0123456789';
const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

export const isBootstrapGroup = (group: string): boolean =>
  /^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$/.test(group);

export const bootstrapSecretName = (id: string): string => `bootstrap-token-${id}`;

export function splitBootstrapToken(token: string): { id: string; secret: string } | undefined {
  const [, id, secret] = /^([a-z0-9]{6})\.([a-z0-9]{16})$/.exec(token) ?? [];
  return id && secret ? { id, secret } : undefined;
}

export function randomBootstrapToken(): { id: string; secret: string } {
  const word = (length: number): string =>
    Array.from({ length }, () => ALPHABET[randomInt(ALPHABET.length)]).join('');
  return { id: word(6), secret: word(16) };
}

/** The Secret that makes the API server accept `token`. */
export function bootstrapSecret(token: BootstrapToken): object {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: bootstrapSecretName(token.id), namespace: 'kube-system' },
    type: BOOTSTRAP_SECRET_TYPE,
    stringData: {
      description: token.description,
      'token-id': token.id,
      'token-secret': token.secret,
      expiration: token.expires && timestamp(token.expires),
      ...Object.fromEntries(token.usages.map((usage) => [`usage-bootstrap-${usage}`, 'true'])),
      'auth-extra-groups': token.extraGroups.join(',') || undefined,
    },
  };
}

/** The token in a parsed manifest; `undefined` if that is no bootstrap token's Secret. */
export function readBootstrapSecret(manifest: unknown): BootstrapSecret | undefined {
  if (!isRecord(manifest) || manifest.type !== BOOTSTRAP_SECRET_TYPE) return undefined;
  const field = (key: string): string => secretField(manifest, key);
  const [id, secret, expiration] = [field('token-id'), field('token-secret'), field('expiration')];
  const extraGroups = field('auth-extra-groups') ? field('auth-extra-groups').split(',') : [];
  const usages = BOOTSTRAP_USAGES.filter((usage) => field(`usage-bootstrap-${usage}`) === 'true');
  const expiresAt = RFC_3339.test(expiration) ? Date.parse(expiration) : NaN;
  const { name, namespace = 'kube-system' } = isRecord(manifest.metadata) ? manifest.metadata : {};
  const defects: [boolean, string][] = [
    [!splitBootstrapToken(`${id}.${secret}`), 'is not 6 and 16 lowercase letters or digits'],
    [name !== bootstrapSecretName(id), 'is in a Secret that is not named bootstrap-token-ID'],
    [namespace !== 'kube-system', 'is in a Secret outside kube-system'],
    [
      expiration !== '' && Number.isNaN(expiresAt),
      'has an expiration that is not an RFC 3339 time',
    ],
    [!usages.includes('authentication'), 'lacks usage-bootstrap-authentication: "true"'],
    [!extraGroups.every(isBootstrapGroup), `has an extra group outside ${BOOTSTRAP_GROUP}:`],
  ];
  const defect = defects.find(([applies]) => applies)?.[1];
  return {
    id,
    secret,
    description: field('description') || undefined,
    expires: expiration === '' ? undefined : new Date(expiresAt || 0),
    usages,
    extraGroups,
    username: `system:bootstrap:${id}`,
    groups: unique([BOOTSTRAP_GROUP, ...extraGroups]).toSorted(),
    defect: defect && `the bootstrap token ${defect}`,
  };
}

/** Why the API server would refuse the token at `now`, if it would. */
export function bootstrapRefusal(token: BootstrapSecret, now: Date): string | undefined {
  if (token.defect || !token.expires || token.expires >= now) return token.defect;
  return `the bootstrap token expired on ${formatDate(token.expires)}`;
}

function secretField({ stringData, data }: Record<string, unknown>, key: string): string {
  const plain = isRecord(stringData) ? stringData[key] : undefined;
  if (typeof plain === 'string') return plain;
  const encoded = isRecord(data) ? data[key] : undefined;
  return typeof encoded === 'string' ? Buffer.from(encoded, 'base64').toString() : '';
}
