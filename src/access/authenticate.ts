import type { BootstrapSecret } from '../tokens/bootstrap.ts';
import { chainsToTrusted } from '../x509/chain.ts';
import type { Authenticators } from './api-server.ts';
import { authenticateToken } from './bearer-token.ts';
import { authenticateCertificate } from './client-certificate.ts';
import type { Credential } from './credential.ts';
import { ANONYMOUS, UNAUTHENTICATED } from './model.ts';
import { withAuthenticatedGroup } from './subjects.ts';
import { accepted, unauthorized, unknown, type Verdict } from './verdict.ts';

export interface AuthenticationContext {
  server: Authenticators;
  bootstrapSecrets(): BootstrapSecret[];
  now: Date;
  /** The request's path, if it asks for a path rather than an object. */
  path?: string;
}

const HOLDER_HAS_KEY = 'its holder adds the key, without which kubectl refuses it';

/** Uses the first accepted credential. A request with a rejected credential is never anonymous. */
export function authenticate(credential: Credential, context: AuthenticationContext): Verdict {
  const { certificates, token, plugin, lacksKey } = credential;
  const { server, bootstrapSecrets, now, path } = context;
  if (plugin) {
    return unknown(
      `the credential comes from the plugin ${plugin}, which is never run here`,
      'run the plugin yourself, and give its output as the credential',
    );
  }
  let verdict = certificates && authenticateCertificate(certificates, server, now);
  if (token && (!verdict || verdict.status === 'unauthorized')) {
    const tokenVerdict = authenticateToken(token, server, bootstrapSecrets, now);
    const areBothBad = verdict && tokenVerdict.status === 'unauthorized';
    verdict = areBothBad
      ? unauthorized(`${verdict!.reason}, and ${tokenVerdict.reason}`)
      : tokenVerdict;
  }
  if (verdict?.status === 'accepted') {
    const assumptions = [...verdict.assumptions, ...(lacksKey ? [HOLDER_HAS_KEY] : [])];
    return { ...verdict, identity: withAuthenticatedGroup(verdict.identity), assumptions };
  }
  if (verdict) return verdict;

  // To the front proxy's authenticator, a certificate from another CA is an error.
  const { frontProxyCAs } = server;
  if (
    certificates &&
    frontProxyCAs.length > 0 &&
    chainsToTrusted(certificates, frontProxyCAs).length === 0
  ) {
    return unauthorized('the certificate names no user: it has no common name');
  }
  return authenticateAnonymous(server, path);
}

function authenticateAnonymous(
  { anonymousPaths, isComplete }: Authenticators,
  path: string | undefined,
): Verdict {
  if (anonymousPaths === true || anonymousPaths.includes(path ?? '')) {
    const assumptions = isComplete ? [] : ['the API server takes anonymous requests'];
    return accepted(
      'anonymous',
      { username: ANONYMOUS, groups: [UNAUTHENTICATED] },
      ...assumptions,
    );
  }
  const allowedPaths =
    anonymousPaths.length > 0 ? `only for ${anonymousPaths.join(', ')}` : 'nowhere';
  return unauthorized(
    `the request names no user, and the API server takes anonymous ones ${allowedPaths}`,
  );
}
