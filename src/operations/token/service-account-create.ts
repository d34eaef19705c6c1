import { option } from '../../support/wording.ts';
import { SERVICE_ACCOUNT_KEY } from '../../cluster/layout.ts';
import { at } from '../../support/errors.ts';
import { parseLifetime, SECOND } from '../../support/duration.ts';
import { readBytes } from '../../support/files.ts';
import { jwtKeyId } from '../../tokens/jwt.ts';
import { serviceAccountUser } from '../../tokens/service-account.ts';
import { signServiceAccountToken } from '../../tokens/sign-token.ts';
import { type Passphrase, unlockKey } from '../../x509/key-files.ts';
import { serviceAccountSettings } from '../../lifecycle/tokens/settings.ts';
import { chooseAccount } from '../../lifecycle/tokens/choose-account.ts';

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
    keyId: jwtKeyId(key.publicKey),
    expires: new Date(wholeSeconds(now.getTime()) + wholeSeconds(lifetime)).toISOString(),
  };
}
