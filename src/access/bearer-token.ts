import { option } from '../support/wording.ts';
import {
  bootstrapRefusal,
  type BootstrapSecret,
  bootstrapSecretName,
  splitBootstrapToken,
} from '../tokens/bootstrap.ts';
import { decodeJwt, type Jwt, looksLikeJwt, verifyJwt } from '../tokens/jwt.ts';
import { readServiceAccountClaims } from '../tokens/service-account.ts';
import { rowForToken } from '../tokens/token-file.ts';
import { PkiError } from '../support/errors.ts';
import type { Authenticators } from './api-server.ts';
import { accepted, nameClusterHint, unauthorized, unknown, type Verdict } from './verdict.ts';

/**
 * Tries each kind of token in the API server's order. `secrets` gives the known bootstrap tokens.
 */
export function authenticateToken(
  token: string,
  server: Authenticators,
  secrets: () => BootstrapSecret[],
  now: Date,
): Verdict {
  const { tokenFile } = server;
  const row = tokenFile && rowForToken(tokenFile, token);
  if (row)
    return accepted('static-token', { username: row.user, uid: row.uid, groups: row.groups });

  const verdict = looksLikeJwt(token)
    ? authenticateJwt(token, server, now)
    : authenticateBootstrapToken(token, server, secrets, now);
  if (verdict && verdict.status !== 'unauthorized') return verdict;
  if (server.tokenWebhook) {
    return unknown('the token webhook decides', 'ask the cluster: kubectl auth whoami');
  }
  if (verdict) return verdict;
  if (tokenFile) return unauthorized(`the token is not in ${tokenFile.file}`);
  return server.isComplete
    ? unauthorized('it can only be a static token, and the API server has no --token-auth-file')
    : unknown(
        "only the API server's token file says whose this token is",
        `${nameClusterHint()}, or give ${option('tokenAuthFile')}`,
      );
}

function authenticateJwt(token: string, server: Authenticators, now: Date): Verdict {
  let jwt: Jwt;
  try {
    jwt = decodeJwt(token);
  } catch (error) {
    if (error instanceof PkiError) return unauthorized(error.message);
    throw error;
  }
  const issuer = jwt.issuer ?? '';
  const account = server.oidcIssuers.includes(issuer) ? undefined : readServiceAccountClaims(jwt);
  const isLegacy = account?.type === 'legacy';
  const keys = account && server.serviceAccountKeys;
  const { problems } = verifyJwt(jwt, {
    keys: keys ?? [],
    now,
    issuers: account && !isLegacy ? server.issuers : [],
    audiences: account && !isLegacy && jwt.audiences.length > 0 ? server.audiences : [],
  });
  const problem = problems.find(({ check }) => {
    // Without keys, the signature cannot be checked. A legacy token's times are never checked.
    if (check === 'signature') return keys !== undefined;
    return check !== 'time' || !isLegacy;
  });
  if (problem) return unauthorized(problem.message);

  if (!account) {
    return server.isComplete && !server.oidcIssuers.includes(issuer)
      ? unauthorized(
          `the token is no service account's, and "${issuer}" is not an OIDC issuer here`,
        )
      : unknown(
          `only its OIDC issuer, ${issuer}, has the keys to check the token`,
          'ask the cluster: kubectl auth whoami',
        );
  }
  const { username, uid, groups, extra, namespace, serviceAccount, pod, secret, node } = account;
  const boundObject =
    (pod && `pod ${pod.name}`) ??
    (secret && `Secret ${secret.name}`) ??
    (node && `node ${node.name}`);
  const objects = `service account ${namespace}/${serviceAccount.name}${boundObject ? ` and ${boundObject} have` : ' has'}`;
  return accepted(
    'service-account-token',
    { username, uid, groups, extra },
    ...(keys ? [] : ['the API server signed it, for which no key is at hand']),
    `${objects} not been deleted since`,
  );
}

function authenticateBootstrapToken(
  token: string,
  server: Authenticators,
  secrets: () => BootstrapSecret[],
  now: Date,
): Verdict | undefined {
  const parts = splitBootstrapToken(token);
  if (!parts) return undefined;
  if (!server.bootstrapTokens)
    return unauthorized('the API server has no --enable-bootstrap-token-auth');
  const name = bootstrapSecretName(parts.id);
  const found = secrets().findLast(({ id }) => id === parts.id);
  if (!found) {
    const hint = `give ${option('policy')} the output of: kubectl get secret -n kube-system ${name} -o json`;
    return unknown(`the bootstrap token's Secret, ${name}, was not supplied`, hint);
  }
  if (found.secret !== parts.secret)
    return unauthorized(`the token differs from the one in Secret ${name}`);
  const refusal = bootstrapRefusal(found, now);
  if (refusal) return unauthorized(refusal);
  const identity = { username: found.username, groups: found.groups };
  return accepted('bootstrap-token', identity, `Secret kube-system/${name} is in the cluster`);
}
