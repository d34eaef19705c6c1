import * as v from 'valibot';
import { option, suggest } from '../../support/wording.ts';
import { readManifests } from '../../yaml/manifests.ts';
import { SERVICE_ACCOUNT_KEY } from '../../cluster/layout.ts';
import { isLabel, isObjectName } from '../../cluster/config/values.ts';
import { at, PkiError } from '../../support/errors.ts';
import { parseLifetime, SECOND } from '../../support/duration.ts';
import { readBytes, readText } from '../../support/files.ts';
import { didYouMean } from '../../support/suggest.ts';
import { abridge, shellWord } from '../../support/text.ts';
import { invalid, validate } from '../../yaml/validate.ts';
import { keyIdOf } from '../../tokens/jwt.ts';
import { serviceAccountUser } from '../../tokens/service-account.ts';
import { type ServiceAccountName, signServiceAccountToken } from '../../tokens/sign-token.ts';
import { type Passphrase, unlockKey } from '../../x509/key-files.ts';
import { serviceAccountSettings } from '../../lifecycle/tokens/settings.ts';

export interface CreateServiceAccountTokenOptions {
  /** The cluster folder. It is not read if `key` is given and this is not. */
  dir?: string;
  /** The path of the signing key. By default, the cluster folder's. */
  key?: string;
  passphrase?: Passphrase;
  /** The path of a manifest that holds the ServiceAccount, as the API server returns it. */
  from?: string;
  name?: string;
  /** By default, the manifest's, else `default`. */
  namespace?: string;
  uid?: string;
  /** By default, the cluster folder's, else kubeadm's. */
  issuer?: string;
  /** By default, the API server's: cluster.yaml's, else the issuer. */
  audiences?: string[];
  /** A duration; by default, `1h`. */
  expiry?: string;
  now?: Date;
}

export interface ServiceAccountTokenReport {
  token: string;
  username: string;
  uid: string;
  issuer: string;
  audiences: string[];
  keyId: string;
  expires: string;
}

/** Signs a token for a service account, without the API server. Writes nothing. */
export async function createServiceAccountToken(
  options: CreateServiceAccountTokenOptions,
): Promise<ServiceAccountTokenReport> {
  const { now = new Date(), expiry = '1h' } = options;
  const lifetime = at(option('expiry'), () => parseLifetime(expiry));
  const account = chooseAccount(options);
  const given = options.key === undefined ? [] : [options.key];
  const settings = serviceAccountSettings({ ...options, keys: given }, SERVICE_ACCOUNT_KEY);
  const { issuer } = settings;
  const path = settings.keys[0]!;
  const key = await unlockKey(readBytes(path), path, options.passphrase);
  const audiences = options.audiences?.length
    ? options.audiences
    : (settings.audiences ?? [issuer]);
  const spec = { ...account, issuer, audiences, lifetime };
  const wholeSeconds = (time: number): number => time - (time % SECOND);
  return {
    token: await signServiceAccountToken(spec, key, now),
    username: serviceAccountUser(account.namespace, account.name),
    uid: account.uid,
    issuer,
    audiences,
    keyId: keyIdOf(key.publicKey),
    expires: new Date(wholeSeconds(now.getTime()) + wholeSeconds(lifetime)).toISOString(),
  };
}

function chooseAccount(options: CreateServiceAccountTokenOptions): ServiceAccountName {
  const {
    name,
    namespace = 'default',
    uid,
  } = options.from ? accountIn(options.from, options) : options;
  if (name === undefined)
    throw new PkiError('USAGE', `give NAME and ${option('uid')}, or ${option('from', 'MANIFEST')}`);
  if (!isObjectName(name) || !isLabel(namespace)) {
    throw new PkiError('INVALID_NAME', `"${namespace}/${name}" cannot name a service account`, {
      hint: `use lowercase letters, digits and "-"; the namespace goes in ${option('namespace')}`,
    });
  }
  if (uid) return { namespace, name, uid };
  const cause = options.from
    ? `${options.from}: the ServiceAccount has no uid`
    : `${option('uid')} is required`;
  const get = `kubectl get serviceaccount ${shellWord(name)} -n ${shellWord(namespace)} -o yaml`;
  throw new PkiError(
    options.from ? 'INVALID_MANIFEST' : 'USAGE',
    `${cause}: the API server checks it`,
    {
      hint: `${get} | ${suggest('token sa create', '--from', '-')}`,
    },
  );
}

const accountSchema = v.object({
  metadata: v.object({
    name: v.string(),
    namespace: v.optional(v.string()),
    uid: v.optional(v.string()),
  }),
});

/** The one ServiceAccount in `file` that `wanted` allows, completed from `wanted`. */
function accountIn(file: string, wanted: Partial<ServiceAccountName>): Partial<ServiceAccountName> {
  const all = readManifests(readText(file), file)
    .filter(({ kind }) => kind === 'ServiceAccount')
    .map((source) => ({ source, ...validate(accountSchema, source, 'INVALID_MANIFEST').metadata }));
  const matches = all.filter(
    ({ name, namespace = wanted.namespace }) =>
      name === (wanted.name ?? name) && namespace === (wanted.namespace ?? namespace),
  );
  const label = ({ name, namespace }: Partial<ServiceAccountName>): string =>
    [namespace, name].filter(Boolean).join('/');
  const [account] = matches;
  if (!account) {
    throw new PkiError('NOT_FOUND', `${file}: holds no ServiceAccount ${label(wanted)}`.trimEnd(), {
      hint: all.length > 0 ? didYouMean(label(wanted), all.map(label)) : undefined,
    });
  }
  if (matches.length > 1) {
    const message = `${file}: holds several ServiceAccounts: ${abridge(matches.map(label))}`;
    throw new PkiError('AMBIGUOUS', message, {
      hint: `choose one with NAME and ${option('namespace')}`,
    });
  }
  const { source, name, namespace = wanted.namespace, uid = wanted.uid } = account;
  if (uid === (wanted.uid ?? uid)) return { name, namespace, uid };
  throw invalid('INVALID_MANIFEST', source, ['metadata', 'uid'], `differs from ${option('uid')}`);
}
