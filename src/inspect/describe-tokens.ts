import { timestamp } from '../support/duration.ts';
import { memoized } from '../support/memoized.ts';
import { decodeJwt, findSigner } from '../tokens/jwt.ts';
import { readServiceAccountClaims } from '../tokens/service-account.ts';
import { parseTokenFile, shownAccount } from '../tokens/token-file.ts';
import { usedBy } from './describe-blocks.ts';
import { type JwtItem, type ItemLocation, type SecretsFileItem } from './items.ts';
import { type Inventory, type InventoryFile, containerLabel } from '../inventory/model.ts';
import { publicKeysIn, tokenKeys } from '../inventory/pairing.ts';

export interface NamedKey {
  publicKey: Buffer;
  path: string;
}

/** Each key costs a verification for every token that it did not sign. */
const MAX_KEYS_TRIED = 200;

/** The keys that may have signed a token, the service-account keys first. */
export const candidateKeys = memoized((inventory: Inventory): NamedKey[] => {
  const known = tokenKeys(inventory).map(({ publicKey, signs, verifies }) => ({
    publicKey,
    path: containerLabel((verifies[0] ?? signs[0])!),
  }));
  const others = inventory.files
    .flatMap(({ containers }) => containers)
    .slice(0, MAX_KEYS_TRIED)
    .flatMap((container) =>
      publicKeysIn(container).map((publicKey) => ({ publicKey, path: containerLabel(container) })),
    );
  return [...known, ...others].slice(0, MAX_KEYS_TRIED);
});

export async function describeJwt(
  token: string,
  location: ItemLocation,
  keySources: (() => Promise<NamedKey[]>)[],
): Promise<JwtItem> {
  const jwt = decodeJwt(token.trim().replace(/^Bearer /i, ''));
  const account = readServiceAccountClaims(jwt);
  let signer: NamedKey | undefined;
  for (const keys of keySources) signer ??= findSigner(jwt, await keys());
  return {
    kind: 'jwt',
    ...location,
    type: account?.type ?? 'other',
    user: account?.username,
    groups: account?.groups ?? [],
    algorithm: jwt.algorithm,
    keyId: jwt.keyId,
    issuer: jwt.issuer,
    subject: jwt.subject,
    audiences: jwt.audiences,
    boundTo: (['pod', 'node', 'secret'] as const).flatMap((kind) =>
      account?.[kind] ? `${kind} ${account[kind].name}` : [],
    ),
    issuedAt: jwt.issuedAt && timestamp(jwt.issuedAt),
    notBefore: jwt.notBefore && timestamp(jwt.notBefore),
    notAfter: jwt.expires && timestamp(jwt.expires),
    verified: signer !== undefined,
    keyPath: signer?.path,
  };
}

export function describeSecretsFile(
  file: InventoryFile,
  kind: SecretsFileItem['kind'],
  location: ItemLocation,
): SecretsFileItem {
  const { rows, traps } = parseTokenFile(file.bytes, file.path);
  return {
    kind,
    ...location,
    rows: rows.map((row) => ({ line: row.line, ...shownAccount(row) })),
    // The API server no longer reads a password file at all.
    traps: kind === 'token-file' ? traps.map(({ line, message }) => ({ line, message })) : [],
    usedBy: usedBy(file.uses),
  };
}
