import { type AccessCredentialOptions, loadCredential } from '../access/credential.ts';
import type { UserInfo } from '../access/model.ts';
import { ApiServerSetup, type ApiServerOptions } from '../access/api-server-setup.ts';
import type { Accepted, NotAccepted } from '../access/verdict.ts';
import { withoutSecrets } from '../support/secrets.ts';

export interface WhoamiOptions extends AccessCredentialOptions, ApiServerOptions {}

/** `username`, `uid`, `groups` and `extra` are as in a SelfSubjectReview; empty ones are left out. */
export type WhoamiResult = ((UserInfo & Omit<Accepted, 'identity'>) | NotAccepted) & {
  /** The folder whose API server was asked about, if one was found. */
  cluster?: string;
};

/**
 * Who the API server takes a credential for, or why it refuses it, from files alone.
 *
 * @example
 * const result = await whoami({ credential: 'cluster/users/admin.conf' });
 * if (result.status === 'accepted') console.log(result.username, result.groups);
 */
export async function whoami(options: WhoamiOptions = {}): Promise<WhoamiResult> {
  const credential = loadCredential(options);
  const setting = await ApiServerSetup.load(options, credential.file);
  const verdict = withoutSecrets(await setting.identify(credential));
  const cluster = setting.server?.dir;
  if (verdict.status !== 'accepted') return { ...verdict, cluster };
  const { identity, ...rest } = verdict;
  const { username, uid, groups, extra = {} } = identity;
  return {
    username,
    ...(uid && { uid }),
    groups,
    ...(Object.keys(extra).length > 0 && { extra }),
    ...rest,
    cluster,
  };
}
