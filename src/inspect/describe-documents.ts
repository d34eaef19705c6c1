import type { UserEntry } from '../kubeconfig/read.ts';
import { groupBy, isRecord } from '../support/collections.ts';
import { timestamp } from '../support/duration.ts';
import { decodeText } from '../support/files.ts';
import { bootstrapRefusal, readBootstrapSecret, splitBootstrapToken } from '../tokens/bootstrap.ts';
import { decodeJwt, looksLikeJwt } from '../tokens/jwt.ts';
import { readServiceAccountClaims } from '../tokens/service-account.ts';
import { kubernetesGroups, kubernetesUser } from '../x509/name.ts';
import { usedBy } from './describe-blocks.ts';
import { credentialFields, objectsIn } from '../inventory/scan/documents.ts';
import {
  type UserAndGroups,
  type Item,
  type KubeconfigContext,
  type KubeconfigItem,
  type ItemLocation,
} from './items.ts';
import { embeddedFieldLabel, type PemContainer, type InventoryFile } from '../inventory/model.ts';

/** A finished item, a container of certificates and keys, or a value that is not yet recognized. */
export type DocumentEntry =
  { item: Item } | { container: PemContainer } | { field: string; bytes: Buffer };

export function kubeconfigEntries(file: InventoryFile, location: ItemLocation): DocumentEntry[] {
  const tokens = file.kubeconfig!.data.users.flatMap(({ name, user }) =>
    user.token && looksLikeJwt(user.token)
      ? { field: `user ${name}: token`, bytes: Buffer.from(user.token) }
      : [],
  );
  const containers = file.containers.toSorted(
    (a, b) => Number(a.embedded!.owner === 'cluster') - Number(b.embedded!.owner === 'cluster'),
  );
  return [
    { item: describeKubeconfig(file, location) },
    ...tokens,
    ...containers.map((container) => ({ container })),
  ];
}

function describeKubeconfig(file: InventoryFile, location: ItemLocation): KubeconfigItem {
  const { data } = file.kubeconfig!;
  const clusters = new Map(data.clusters.map(({ name, cluster }) => [name, cluster]));
  const users = new Map(data.users.map(({ name, user }) => [name, user]));
  const references = groupBy(file.references, ({ entry, purpose }) => `${purpose} ${entry!.name}`);
  const contexts = data.contexts.map(({ name, context }): KubeconfigContext => {
    const cluster = clusters.get(context.cluster ?? '');
    const user = users.get(context.user ?? '') ?? {};
    const certificate = references.get(`client ${context.user}`)?.[0]!.container?.certificates[0]
      ?.certificate;
    const tokenFile = references.get(`token ${context.user}`)?.[0]!.file;
    const identity = certificate
      ? {
          user: kubernetesUser(certificate.subject),
          groups: kubernetesGroups(certificate.subject),
          notAfter: timestamp(certificate.notAfter),
        }
      : tokenIdentity(tokenFile ? decodeText(tokenFile.bytes).trim() : (user.token ?? ''));
    return {
      name,
      current: name === data['current-context'],
      server: cluster?.server?.replace(/^(\w+:\/\/)?.*@/s, '$1'),
      namespace: context.namespace || undefined,
      credentials: authenticationMethods(user),
      as: user.as || undefined,
      insecure: cluster?.['insecure-skip-tls-verify'] === true,
      missing: (['cluster', 'user'] as const).flatMap((kind) =>
        context[kind] && !{ cluster: clusters, user: users }[kind].has(context[kind])
          ? `${kind} "${context[kind]}"`
          : [],
      ),
      ...identity,
    };
  });
  return { kind: 'kubeconfig', ...location, contexts, usedBy: usedBy(file.uses) };
}

/** An exec plugin's arguments and environment are left out, since they may hold secrets. */
function authenticationMethods(user: UserEntry): string[] {
  return [
    (user['client-certificate'] || user['client-certificate-data']) && 'certificate',
    (user.token || user.tokenFile) && 'token',
    user.username && 'password',
    user.exec && `exec ${user.exec.command?.split(/\s/)[0] ?? ''}`,
    user['auth-provider'] && `auth-provider ${user['auth-provider'].name ?? ''}`,
  ].filter((word): word is string => Boolean(word));
}

function tokenIdentity(token: string): UserAndGroups & { notAfter: string | undefined } {
  const id = splitBootstrapToken(token)?.id;
  if (id)
    return {
      user: `system:bootstrap:${id}`,
      groups: ['system:bootstrappers'],
      notAfter: undefined,
    };
  try {
    const jwt = decodeJwt(token);
    const { username, groups = [] } = readServiceAccountClaims(jwt) ?? {};
    return { user: username, groups, notAfter: jwt.expires && timestamp(jwt.expires) };
  } catch {
    // Only the server knows whose any other token is.
    return { user: undefined, groups: [], notAfter: undefined };
  }
}

export function manifestEntries(
  file: InventoryFile,
  location: ItemLocation,
  now: Date,
): DocumentEntry[] {
  const fieldKey = ({ document, keyPath }: NonNullable<PemContainer['embedded']>): string =>
    JSON.stringify([document, keyPath]);
  const containers = new Map(
    file.containers.map((container) => [fieldKey(container.embedded!), container]),
  );
  return objectsIn(file.documents ?? []).flatMap((object) => {
    const item = describeObject(object.kind, object.name, object.value, location, now);
    const fields = credentialFields(object).map(({ embedded, bytes }): DocumentEntry => {
      const container = containers.get(fieldKey(embedded));
      return container ? { container } : { field: embeddedFieldLabel({ embedded })!, bytes };
    });
    return item ? [{ item }, ...fields] : fields;
  });
}

const recordOrEmpty = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});
const joinStrings = (value: unknown): string =>
  [value]
    .flat()
    .filter((word) => typeof word === 'string')
    .join(', ');

function describeObject(
  kind: string,
  name: string,
  value: Record<string, unknown>,
  location: ItemLocation,
  now: Date,
): Item | undefined {
  const bootstrap = readBootstrapSecret(value);
  if (bootstrap) {
    const { username: user, groups, expires } = bootstrap;
    return {
      kind: 'bootstrap-token',
      ...location,
      user,
      groups,
      notAfter: expires && timestamp(expires),
      refusal: bootstrapRefusal(bootstrap, now),
    };
  }
  if (kind === 'Secret') {
    const fields = Object.keys({
      ...recordOrEmpty(value.data),
      ...recordOrEmpty(value.stringData),
    });
    return {
      kind: 'secret',
      ...location,
      name,
      facts: { type: joinStrings(value.type) || 'Opaque', fields: joinStrings(fields) },
    };
  }
  if (kind !== 'CertificateSigningRequest') return undefined;
  const [spec, status] = [recordOrEmpty(value.spec), recordOrEmpty(value.status)];
  const conditions = [status.conditions].flat().map((condition) => recordOrEmpty(condition).type);
  const state =
    joinStrings([...conditions, status.certificate ? 'Issued' : undefined]) || 'Pending';
  const facts = {
    state,
    signer: joinStrings(spec.signerName),
    requester: joinStrings(spec.username),
    usages: joinStrings(spec.usages),
  };
  return { kind: 'signing-request', ...location, name, facts };
}
