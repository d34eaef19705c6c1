import { itemOf, tokenOf } from '../../kubeconfig/entry-values.ts';
import {
  type Defined,
  type KubeconfigChoice,
  loadKubeconfigs,
  resolveContext,
} from '../../kubeconfig/load.ts';
import { getOrAdd } from '../../support/collections.ts';
import { timestamp } from '../../support/duration.ts';
import { at, PkiError } from '../../support/errors.ts';
import { decodeJwt, looksLikeJwt } from '../../tokens/jwt.ts';
import { serviceAccountOf } from '../../tokens/service-account.ts';
import { readCertificates, summarizeCertificate } from '../../x509/certificate.ts';

export interface ListKubeconfigOptions extends KubeconfigChoice {
  now?: Date;
}

/** What a credential says of itself. Nothing here is verified. */
export interface CredentialSummary {
  credential: 'certificate' | 'token' | 'exec' | 'auth-provider' | 'password' | 'none';
  /** The Kubernetes user, where a certificate or a JWT names it. */
  user?: string;
  groups: string[];
  /** ISO 8601. */
  notAfter?: string;
  /** Why the context cannot work, or its credential cannot be read. */
  problem?: string;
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
  const credentials = new Map<Defined<'user'> | undefined, CredentialSummary>();
  const contexts = [...view.entries.context.keys()].sort().map((name): ContextSummary => {
    const resolved = resolveContext(view, name);
    const { context, cluster, user } = resolved;
    const credential = getOrAdd(credentials, user, () => summarize(user));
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
  return { contexts };
}

function summarize(entry: Defined<'user'> | undefined): CredentialSummary {
  const summary: CredentialSummary = { credential: kindOf(entry?.value ?? {}), groups: [] };
  try {
    if (summary.credential === 'token') return { ...summary, ...claimsOf(tokenOf(entry!)!) };
    if (summary.credential !== 'certificate') return summary;
    const bytes = itemOf(entry!, 'client-certificate')!;
    const [certificate] = at('client-certificate', () => readCertificates(bytes));
    const { user, groups, notAfter } = summarizeCertificate(certificate);
    return { ...summary, user, groups, notAfter };
  } catch (error) {
    if (error instanceof PkiError) return { ...summary, problem: error.message };
    throw error;
  }
}

/** In the order in which they win: the API server tries a certificate first. */
function kindOf(user: Defined<'user'>['value']): CredentialSummary['credential'] {
  if (user['client-certificate'] || user['client-certificate-data']) return 'certificate';
  if (user.token || user.tokenFile) return 'token';
  if (user.username) return 'password';
  return (['exec', 'auth-provider'] as const).find((field) => user[field]) ?? 'none';
}

/** Only a service account's token names its user: for other JWTs that is the server's choice. */
function claimsOf(token: string): Partial<CredentialSummary> {
  if (!looksLikeJwt(token)) return {};
  const jwt = decodeJwt(token);
  const { username: user, groups = [] } = serviceAccountOf(jwt) ?? {};
  return { user, groups, notAfter: jwt.expires && timestamp(jwt.expires) };
}
