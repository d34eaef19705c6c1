import { dirname, resolve } from 'node:path';
import { itemOf } from '../kubeconfig/edits.ts';
import {
  type Defined,
  type KubeconfigChoice,
  loadKubeconfigs,
  resolveContext,
} from '../kubeconfig/load.ts';
import { getOrAdd } from '../support/collections.ts';
import { at, PkiError } from '../support/errors.ts';
import { readText } from '../support/files.ts';
import { readCertificates, summarizeCertificate } from '../x509/certificate.ts';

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
export async function listKubeconfigContexts(
  options: ListKubeconfigOptions = {},
): Promise<{ contexts: ContextSummary[] }> {
  const { now = new Date() } = options;
  const view = loadKubeconfigs(options);
  const credentials = new Map<Defined<'user'> | undefined, Promise<CredentialSummary>>();
  const contexts = [...view.entries.context.keys()]
    .sort()
    .map(async (name): Promise<ContextSummary> => {
      const resolved = resolveContext(view, name);
      const { context, cluster, user } = resolved;
      const credential = await getOrAdd(credentials, user, () => summarize(user));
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
        problem: missing
          ? `there is no ${missing} "${context.value[missing]}"`
          : credential.problem,
      };
    });
  return { contexts: await Promise.all(contexts) };
}

async function summarize(entry: Defined<'user'> | undefined): Promise<CredentialSummary> {
  const summary: CredentialSummary = { credential: kindOf(entry?.value ?? {}), groups: [] };
  try {
    if (summary.credential === 'token')
      return { ...summary, ...(await claimsOf(tokenOf(entry!)!)) };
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

export function tokenOf({ value, file }: Defined<'user'>): string | undefined {
  if (!value.tokenFile) return value.token || undefined;
  return readText(resolve(dirname(file.path), value.tokenFile)).trim();
}

/** Only a service account's subject is its user name: for other JWTs that is the server's choice. */
async function claimsOf(token: string): Promise<Partial<CredentialSummary>> {
  if (token.split('.').length !== 3) return {};
  const { decodeJwt } = await import('jose/jwt/decode');
  try {
    const { sub = '', exp } = decodeJwt(token);
    const notAfter =
      exp === undefined ? undefined : new Date(exp * 1000).toISOString().replace('.000', '');
    const namespace = /^system:serviceaccount:([^:]+):[^:]+$/.exec(sub)?.[1];
    if (!namespace) return { notAfter };
    return {
      user: sub,
      groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`],
      notAfter,
    };
  } catch {
    // An opaque token may have two dots.
    return {};
  }
}
