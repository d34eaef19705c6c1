import { readPemItem, readUserToken } from './entry-values.ts';
import type { KubeconfigEntry } from './load.ts';
import { timestamp } from '../support/duration.ts';
import { at, PkiError } from '../support/errors.ts';
import { decodeJwt, looksLikeJwt } from '../tokens/jwt.ts';
import { readServiceAccountClaims } from '../tokens/service-account.ts';
import { readCertificates, summarizeCertificate } from '../x509/certificate.ts';

/** What a credential claims about its user. Nothing here is verified. */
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

export function summarizeCredential(entry: KubeconfigEntry<'user'> | undefined): CredentialSummary {
  const summary: CredentialSummary = { credential: credentialKind(entry?.value ?? {}), groups: [] };
  try {
    if (summary.credential === 'token')
      return { ...summary, ...summarizeToken(readUserToken(entry!)!) };
    if (summary.credential !== 'certificate') return summary;
    const bytes = readPemItem(entry!, 'client-certificate')!;
    const [certificate] = at('client-certificate', () => readCertificates(bytes));
    const { user, groups, notAfter } = summarizeCertificate(certificate);
    return { ...summary, user, groups, notAfter };
  } catch (error) {
    if (error instanceof PkiError) return { ...summary, problem: error.message };
    throw error;
  }
}

/** The checks are in order of precedence: the API server tries a certificate first. */
function credentialKind(user: KubeconfigEntry<'user'>['value']): CredentialSummary['credential'] {
  if (user['client-certificate'] || user['client-certificate-data']) return 'certificate';
  if (user.token || user.tokenFile) return 'token';
  if (user.username) return 'password';
  return (['exec', 'auth-provider'] as const).find((field) => user[field]) ?? 'none';
}

/** Only a service account's token names its user: for other JWTs that is the server's choice. */
function summarizeToken(token: string): Partial<CredentialSummary> {
  if (!looksLikeJwt(token)) return {};
  const jwt = decodeJwt(token);
  const { username: user, groups = [] } = readServiceAccountClaims(jwt) ?? {};
  return { user, groups, notAfter: jwt.expires && timestamp(jwt.expires) };
}
