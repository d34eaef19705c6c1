import type { UserEntry } from '../kubeconfig/read.ts';
import { groupBy, isRecord } from '../support/collections.ts';
import { timestamp } from '../support/duration.ts';
import { decodeText } from '../support/files.ts';
import { bootstrapRefusal, readBootstrapSecret, splitBootstrapToken } from '../tokens/bootstrap.ts';
import { decodeJwt, looksLikeJwt } from '../tokens/jwt.ts';
import { serviceAccountOf } from '../tokens/service-account.ts';
import { groupsOf, userOf } from '../x509/name.ts';
import { usedBy } from './describe-blocks.ts';
import { fieldsOf, objectsIn } from '../inventory/scan/documents.ts';
import {
  type Identity,
  type Item,
  type KubeconfigContext,
  type KubeconfigItem,
  type Place,
} from './items.ts';
import { fieldOf, type Holder, type InventoryFile } from '../inventory/model.ts';

/** A finished item, a container of certificates and keys, or a value that is not yet recognized. */
export type Part = { item: Item } | { holder: Holder } | { field: string; bytes: Buffer };

export function partsOfKubeconfig(file: InventoryFile, location: Place): Part[] {
  const tokens = file.kubeconfig!.data.users.flatMap(({ name, user }) =>
    user.token && looksLikeJwt(user.token)
      ? { field: `user ${name}: token`, bytes: Buffer.from(user.token) }
      : [],
  );
  const holders = file.holders.toSorted(
    (a, b) => Number(a.embedded!.owner === 'cluster') - Number(b.embedded!.owner === 'cluster'),
  );
  return [
    { item: describeKubeconfig(file, location) },
    ...tokens,
    ...holders.map((holder) => ({ holder })),
  ];
}

function describeKubeconfig(file: InventoryFile, location: Place): KubeconfigItem {
  const { data } = file.kubeconfig!;
  const clusters = new Map(data.clusters.map(({ name, cluster }) => [name, cluster]));
  const users = new Map(data.users.map(({ name, user }) => [name, user]));
  const references = groupBy(file.references, ({ entry, purpose }) => `${purpose} ${entry!.name}`);
  const contexts = data.contexts.map(({ name, context }): KubeconfigContext => {
    const cluster = clusters.get(context.cluster ?? '');
    const user = users.get(context.user ?? '') ?? {};
    const certificate = references.get(`client ${context.user}`)?.[0]!.holder?.certificates[0]
      ?.certificate;
    const tokenFile = references.get(`token ${context.user}`)?.[0]!.file;
    const identity = certificate
      ? {
          user: userOf(certificate.subject),
          groups: groupsOf(certificate.subject),
          notAfter: timestamp(certificate.notAfter),
        }
      : identityOfToken(tokenFile ? decodeText(tokenFile.bytes).trim() : (user.token ?? ''));
    return {
      name,
      current: name === data['current-context'],
      server: cluster?.server?.replace(/^(\w+:\/\/)?.*@/s, '$1'),
      namespace: context.namespace || undefined,
      credentials: credentialsOf(user),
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
function credentialsOf(user: UserEntry): string[] {
  return [
    (user['client-certificate'] || user['client-certificate-data']) && 'certificate',
    (user.token || user.tokenFile) && 'token',
    user.username && 'password',
    user.exec && `exec ${user.exec.command?.split(/\s/)[0] ?? ''}`,
    user['auth-provider'] && `auth-provider ${user['auth-provider'].name ?? ''}`,
  ].filter((word): word is string => Boolean(word));
}

function identityOfToken(token: string): Identity & { notAfter: string | undefined } {
  const id = splitBootstrapToken(token)?.id;
  if (id)
    return {
      user: `system:bootstrap:${id}`,
      groups: ['system:bootstrappers'],
      notAfter: undefined,
    };
  try {
    const jwt = decodeJwt(token);
    const { username, groups = [] } = serviceAccountOf(jwt) ?? {};
    return { user: username, groups, notAfter: jwt.expires && timestamp(jwt.expires) };
  } catch {
    // Only the server knows whose any other token is.
    return { user: undefined, groups: [], notAfter: undefined };
  }
}

export function partsOfManifest(file: InventoryFile, location: Place, now: Date): Part[] {
  const fieldKey = ({ document, keyPath }: NonNullable<Holder['embedded']>): string =>
    JSON.stringify([document, keyPath]);
  const holders = new Map(file.holders.map((holder) => [fieldKey(holder.embedded!), holder]));
  return objectsIn(file.documents ?? []).flatMap((object) => {
    const item = describeObject(object.kind, object.name, object.value, location, now);
    const fields = fieldsOf(object).map(({ embedded, bytes }): Part => {
      const holder = holders.get(fieldKey(embedded));
      return holder ? { holder } : { field: fieldOf({ embedded })!, bytes };
    });
    return item ? [{ item }, ...fields] : fields;
  });
}

const recordAt = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});
const wordsOf = (value: unknown): string =>
  [value]
    .flat()
    .filter((word) => typeof word === 'string')
    .join(', ');

function describeObject(
  kind: string,
  name: string,
  value: Record<string, unknown>,
  location: Place,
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
    const fields = Object.keys({ ...recordAt(value.data), ...recordAt(value.stringData) });
    return {
      kind: 'secret',
      ...location,
      name,
      facts: { type: wordsOf(value.type) || 'Opaque', fields: wordsOf(fields) },
    };
  }
  if (kind !== 'CertificateSigningRequest') return undefined;
  const [spec, status] = [recordAt(value.spec), recordAt(value.status)];
  const conditions = [status.conditions].flat().map((condition) => recordAt(condition).type);
  const state = wordsOf([...conditions, status.certificate ? 'Issued' : undefined]) || 'Pending';
  const facts = {
    state,
    signer: wordsOf(spec.signerName),
    requester: wordsOf(spec.username),
    usages: wordsOf(spec.usages),
  };
  return { kind: 'signing-request', ...location, name, facts };
}
