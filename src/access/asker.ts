import { type AccessCredentialOptions, loadCredential } from './credential.ts';
import { impersonatedIdentity } from './impersonation.ts';
import type { UserInfo } from './model.ts';
import { ApiServerSetup, type ApiServerOptions } from './api-server-setup.ts';
import type { NotAccepted } from './verdict.ts';
import { PkiError } from '../support/errors.ts';
import { withoutSecrets } from '../support/secrets.ts';
import { option } from '../support/wording.ts';

/** Whom a question is about: a credential, or a user by name. */
export interface AskerOptions extends AccessCredentialOptions, ApiServerOptions {
  /** A user, with the groups that `kubectl --as` would add. With a credential, it impersonates them. */
  as?: string;
  asGroups?: string[];
}

export interface Asker {
  /** Absent if the request is refused before authorization; `refusal` then says why. */
  identity?: UserInfo;
  refusal?: NotAccepted;
  /** The folder whose API server was asked about, if one was found. */
  cluster?: string;
  warnings: string[];
}

export async function prepareQuestion(options: AskerOptions): Promise<{
  setting: ApiServerSetup;
  namespace?: string;
  identify: (path?: string) => Promise<Asker>;
}> {
  const { as: username, asGroups: groups = [] } = options;
  if (username === undefined && groups.length > 0) {
    throw new PkiError('USAGE', `${option('asGroups')} needs ${option('as')}, as in kubectl`, {
      hint: `any name will do: ${option('as')} someone`,
    });
  }
  const namedUser = username === undefined ? undefined : { username, groups };
  const byNameAlone = namedUser && !(options.credential ?? options.context) && !options.anonymous;
  const credential = byNameAlone ? {} : loadCredential(options);
  const setting = await ApiServerSetup.load(options, credential.file);

  const identify = async (path?: string): Promise<Asker> => {
    const { warnings } = setting.authorization.policy;
    const cluster = setting.server?.dir;
    if (byNameAlone) return { identity: impersonatedIdentity(namedUser), cluster, warnings };
    const impersonates = namedUser ?? credential.impersonates;
    const verdict = await setting.identify({ ...credential, impersonates }, path);
    if (verdict.status !== 'accepted') return { refusal: verdict, cluster, warnings };
    const assumed = verdict.assumptions.map((assumption) => `assuming that ${assumption}`);
    return { identity: verdict.identity, cluster, warnings: [...warnings, ...assumed] };
  };
  return {
    setting,
    namespace: credential.namespace,
    identify: async (path) => withoutSecrets(await identify(path)),
  };
}
