import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readAuthority } from '../../cluster/authorities.ts';
import { Draft } from '../../cluster/draft.ts';
import { authorityFiles } from '../../cluster/layout.ts';
import type { Identity } from '../../profiles/identity.ts';
import { Profiles } from '../../profiles/load.ts';
import { overriddenIdentity } from '../../profiles/overrides.ts';
import { HOUR, parseLifetime } from '../../support/duration.ts';
import { at, PkiError } from '../../support/errors.ts';
import { option, suggest } from '../../support/wording.ts';
import type { Passphrase } from '../../x509/key-files.ts';
import type { Issuer } from '../../x509/sign.ts';
import { requireClusterDir } from '../../cluster/require-directory.ts';
import { fileKeyring } from '../../signers/file-keyring.ts';
import { externalCARefusal } from '../../signers/load.ts';
import { issuerFromFiles } from './issuer-from-files.ts';

export interface CredentialOptions {
  /** The cluster folder. It is not read if `caCert` is given and this is not. */
  dir?: string;
  /** The paths of a CA's certificate and key, to sign with instead of the cluster folder's. */
  caCert?: string;
  caKey?: string;
  passphrase?: Passphrase;
  /** A profile's name. By default `admin`, or `user` if there is a `user`. */
  profile?: string;
  user?: string;
  /** Groups that replace those of the profile. */
  groups?: string[];
  /** A duration of at most `1h`, which is the default. */
  expiry?: string;
  /** The value of `KUBERNETES_EXEC_INFO`, which names the version to answer in. */
  execInfo?: string;
  now?: Date;
}

/** Checks the options, and says what they ask for. There is no `dir` where none is needed. */
export async function resolveCredentialOptions(
  options: CredentialOptions,
): Promise<{ identity: Identity; lifetime: number; dir: string | undefined }> {
  const { user, groups, caCert, expiry = '1h' } = options;
  if ((caCert === undefined) !== (options.caKey === undefined)) {
    throw new PkiError('USAGE', `give both ${option('caCert')} and ${option('caKey')}, or neither`);
  }
  const lifetime = at(option('expiry'), () => parseLifetime(expiry));
  if (lifetime > HOUR) {
    throw new PkiError(
      'INVALID_DURATION',
      `${option('expiry')}: "${expiry}" is over the limit of 1h`,
      {
        hint: `these certificates are not recorded; for a lasting one, run: ${suggest('user add', 'NAME')}`,
      },
    );
  }
  const dir =
    caCert === undefined
      ? requireClusterDir(options.dir, `${option('caCert')} and ${option('caKey')}`)
      : options.dir;
  if (caCert === undefined) await refuseExternalCA(dir!);
  const name = options.profile ?? (user === undefined ? 'admin' : 'user');
  const profile = new Profiles(dir).get(name);
  const text = JSON.stringify(profile.source.value);
  if (user === undefined && text.includes('${node}')) {
    throw new PkiError('INVALID_PROFILE', `the profile "${name}" is for a node`, {
      hint: `name the identity with ${option('user')} and ${option('groups')} instead`,
    });
  }
  // A large cluster.yaml takes far longer to read than all else, and few profiles need it.
  const needsCluster = /\$\{(?!user\}|groups\})/.test(text);
  const placeholders =
    needsCluster && dir !== undefined
      ? (await import('../../cluster/cluster.ts')).openCluster(dir).placeholders
      : {};
  const identity = overriddenIdentity(profile, placeholders, { cn: user, groups });
  const isClient = identity.usages.includes('client auth') && !identity.isCA;
  if (isClient && identity.issuer === 'cluster') return { identity, lifetime, dir };
  throw new PkiError(
    'INVALID_PROFILE',
    `the profile "${name}" is not for a client of the API server`,
  );
}

/** Without this check, a kubeconfig would be printed that can never get its certificate. */
async function refuseExternalCA(dir: string): Promise<void> {
  if (existsSync(join(dir, authorityFiles('cluster').key))) return;
  const { openCluster } = await import('../../cluster/cluster.ts');
  if (!openCluster(dir).config.externalCA) return;
  throw externalCARefusal(
    dir,
    `use a kubeconfig in users/, or run this where the key is kept, with ${option('caCert')} and ${option('caKey')}`,
  );
}

export async function loadCredentialSigner(
  dir: string | undefined,
  { caCert, caKey, passphrase }: CredentialOptions,
): Promise<Issuer> {
  const keyring = fileKeyring(passphrase);
  if (caCert === undefined) return readAuthority(new Draft(dir!, keyring), 'cluster').signer();
  return issuerFromFiles(keyring, caCert, caKey!);
}
