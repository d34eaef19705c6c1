import {
  type KubeconfigEntry,
  type KubeconfigChoice,
  loadKubeconfigs,
  resolveContext,
} from '../../kubeconfig/load.ts';
import { getOrAdd } from '../../support/collections.ts';
import {
  type CredentialSummary,
  summarizeCredential,
} from '../../kubeconfig/credential-summary.ts';
import { withoutSecrets } from '../../support/secrets.ts';

export interface ListKubeconfigOptions extends KubeconfigChoice {
  now?: Date;
}

export interface ContextSummary extends CredentialSummary {
  name: string;
  current: boolean;
  /** The file that defines it. */
  path: string;
  cluster: string | undefined;
  server: string | undefined;
  namespace: string | undefined;
  /** The name of its user entry. */
  userEntry: string | undefined;
  /** The user that it impersonates. */
  as: string | undefined;
  expired: boolean;
}

/** The contexts that kubectl would see, by name. Runs no exec plugin, and returns no secret. */
export function listKubeconfigContexts(options: ListKubeconfigOptions = {}): {
  contexts: ContextSummary[];
} {
  const { now = new Date() } = options;
  const view = loadKubeconfigs(options);
  const credentials = new Map<KubeconfigEntry<'user'> | undefined, CredentialSummary>();
  const contexts = [...view.entries.context.keys()].sort().map((name): ContextSummary => {
    const resolved = resolveContext(view, name);
    const { context, cluster, user } = resolved;
    const credential = getOrAdd(credentials, user, () => summarizeCredential(user));
    const missing = (['cluster', 'user'] as const).find(
      (kind) => context.value[kind] && !resolved[kind],
    );
    return {
      name,
      current: name === view.currentContext,
      path: context.file.path,
      cluster: context.value.cluster || undefined,
      server: cluster?.value.server?.replace(/\/\/[^/]*@/, '//'),
      namespace: context.value.namespace || undefined,
      userEntry: context.value.user || undefined,
      as: user?.value.as || undefined,
      ...credential,
      expired: credential.notAfter !== undefined && new Date(credential.notAfter) < now,
      problem: missing ? `there is no ${missing} "${context.value[missing]}"` : credential.problem,
    };
  });
  return withoutSecrets({ contexts });
}
