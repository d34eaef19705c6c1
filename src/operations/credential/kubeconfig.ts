import { resolve } from 'node:path';
import { renderKubeconfig } from '../../kubeconfig/write.ts';
import { PkiError } from '../../support/errors.ts';
import { EXEC_API_VERSIONS } from '../../tokens/exec-credential.ts';
import { kubernetesUser } from '../../x509/name.ts';
import {
  type CredentialOptions,
  resolveCredentialOptions,
} from '../../lifecycle/issue/on-demand.ts';
import { clusterAddress } from '../../lifecycle/tokens/settings.ts';

export interface CredentialKubeconfigOptions extends Omit<
  CredentialOptions,
  'passphrase' | 'execInfo' | 'now'
> {
  /** The program that kubectl is to run; by default `pki`, found on the PATH. */
  command?: string;
  /** By default, the cluster's endpoint. */
  server?: string;
  passphraseFile?: string;
}

/** The text of a kubeconfig that holds no secret, and runs `pki credential` for its certificate. */
export async function credentialKubeconfig(
  options: CredentialKubeconfigOptions = {},
): Promise<string> {
  const { profile, user, groups = [], expiry, caCert, caKey, passphraseFile } = options;
  if (passphraseFile === '-')
    throw new PkiError('USAGE', 'a kubeconfig cannot refer to standard input');
  const { identity, dir } = await resolveCredentialOptions(options);
  const { name, server, serverTrust } = clusterAddress(options);
  // kubectl runs the plugin from whatever folder it is in.
  const paths = { dir, 'ca-cert': caCert, 'ca-key': caKey, 'passphrase-file': passphraseFile };
  const flags = [
    ...Object.entries(paths).map(([flag, path]) => [flag, path && resolve(path)]),
    ['user', user],
    ...groups.map((group) => ['group', group]),
    ['expiry', expiry],
  ].flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
  const exec = {
    apiVersion: EXEC_API_VERSIONS[0],
    command: options.command ?? 'pki',
    args: ['credential', ...(profile ? [profile] : []), ...flags],
    interactiveMode: 'IfAvailable',
  };
  return renderKubeconfig({
    clusterName: name,
    server,
    certificateAuthority: serverTrust,
    userName: `${kubernetesUser({ attributes: identity.subject })}-on-demand`,
    user: { exec },
  });
}
