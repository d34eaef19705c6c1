import { SERVICE_ACCOUNT_PUBLIC_KEYS } from '../../cluster/layout.ts';
import { at } from '../../support/errors.ts';
import { decodeText } from '../../support/files.ts';
import { decodeJwt, type JwtProblem, verifyJwt } from '../../tokens/jwt.ts';
import { readServiceAccountClaims } from '../../tokens/service-account.ts';
import { parseSingleToken, readTokenInput } from '../../tokens/token-input.ts';
import type { Passphrase } from '../../x509/key-files.ts';
import { readKeyFiles, serviceAccountSettings } from '../../lifecycle/tokens/settings.ts';

export interface VerifyTokenOptions {
  /** The path of the file that holds the token; `-` is standard input. */
  tokenFile: string;
  /** Paths of keys, certificates or JWKS. By default, the cluster folder's public keys. */
  keys?: string[];
  dir?: string;
  passphrase?: Passphrase;
  /** Checked only if given. */
  issuer?: string;
  /** If given, the token must be for at least one of them. */
  audiences?: string[];
  now?: Date;
}

export interface TokenVerdict {
  valid: boolean;
  problems: JwtProblem[];
  /** The key that made the signature. */
  key: { path: string; keyId: string } | undefined;
  /** This and the fields below are the token's own claims. Trust them only if it is `valid`. */
  type: 'bound' | 'legacy' | 'other';
  username: string | undefined;
  groups: string[];
  issuer: string | undefined;
  audiences: string[];
  expires: string | undefined;
}

/** Checks a token's signature and times, and its issuer and audience if they are given. */
export async function verifyServiceAccountToken(
  options: VerifyTokenOptions,
): Promise<TokenVerdict> {
  const { tokenFile, issuer, audiences, now = new Date() } = options;
  const text = decodeText(readTokenInput(tokenFile));
  const jwt = at(tokenFile, () => decodeJwt(parseSingleToken(text) ?? text));
  const settings = serviceAccountSettings(options, SERVICE_ACCOUNT_PUBLIC_KEYS);
  const keys = await readKeyFiles(settings.keys, options.passphrase);
  const issuers = issuer === undefined ? [] : [issuer];
  const { key, problems } = verifyJwt(jwt, { keys, now, issuers, audiences });
  const account = readServiceAccountClaims(jwt);
  return {
    valid: problems.length === 0,
    problems,
    key: key && { path: key.path, keyId: key.keyId },
    type: account?.type ?? 'other',
    username: account?.username ?? jwt.subject,
    groups: account?.groups ?? [],
    issuer: jwt.issuer,
    audiences: jwt.audiences,
    expires: jwt.expires?.toISOString(),
  };
}
