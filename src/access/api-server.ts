import * as v from 'valibot';
import { readVerificationKeys, type VerificationKey } from '../tokens/signing-keys.ts';
import { readTokenFile, type TokenFile } from '../tokens/token-file.ts';
import { PkiError } from '../support/errors.ts';
import { readBytes } from '../support/files.ts';
import { didYouMean } from '../support/did-you-mean.ts';
import { decodeYaml } from '../yaml/encoding.ts';
import { validate } from '../yaml/validate.ts';
import { parseDocument } from '../yaml/read.ts';
import type { Certificate } from '../x509/certificate.ts';
import { readCertificateFile } from '../x509/key-files.ts';
import { AUTHORIZATION_MODES, type AuthorizationMode } from './authorize.ts';
import { type ComponentFlags, flagList, flagValue } from '../kubernetes/flags.ts';

/** The known flags of an API server. Paths in them are local paths, ready to open. */
export interface ServerFlags extends ComponentFlags {
  /** True if all flags are known, so that a missing flag is really unset. */
  isComplete: boolean;
}

/** How an API server authenticates. What is `undefined` is not known. */
export interface Authenticators {
  isComplete: boolean;
  clientCAs?: { file: string; certificates: Certificate[] };
  frontProxyCAs: Certificate[];
  tokenFile?: TokenFile;
  serviceAccountKeys?: VerificationKey[];
  issuers: string[];
  audiences: string[];
  bootstrapTokens: boolean;
  oidcIssuers: string[];
  tokenWebhook: boolean;
  /** The paths that accept anonymous requests, or `true` for every path. */
  anonymousPaths: true | string[];
}

const optionalObjectList = <E extends v.ObjectEntries>(entries: E) =>
  v.nullish(v.array(v.object(entries)), []);
const authenticationSchema = v.object({
  jwt: optionalObjectList({ issuer: v.object({ url: v.string() }) }),
  anonymous: v.nullish(
    v.object({
      enabled: v.nullish(v.boolean(), false),
      conditions: optionalObjectList({ path: v.string() }),
    }),
  ),
});
const authorizationSchema = v.object({ authorizers: optionalObjectList({ type: v.string() }) });

function isFlagEnabled(flags: ServerFlags, name: string, byDefault: boolean): boolean {
  const value = flagValue(flags, name);
  return value === undefined ? byDefault : value === 'true';
}

function readConfig<S extends v.GenericSchema>(schema: S, path: string): v.InferOutput<S> {
  const source = parseDocument(decodeYaml(readBytes(path), path), path, 'api-server');
  return validate(schema, source, 'INVALID_CONFIG');
}

/** Returns `undefined` if the modes are not known. */
export function readAuthorizationModes(flags: ServerFlags): AuthorizationMode[] | undefined {
  const config = flagValue(flags, 'authorization-config');
  const listed = flagList(flags, 'authorization-mode');
  const names =
    listed.length === 0 && config
      ? readConfig(authorizationSchema, config).authorizers.map(({ type }) => type)
      : listed;
  if (names.length === 0) return flags.isComplete ? ['AlwaysAllow'] : undefined;
  return names.map((name) => {
    const mode = AUTHORIZATION_MODES.find((known) => known === name);
    if (mode) return mode;
    throw new PkiError('INVALID_CONFIG', `unknown authorization mode "${name}"`, {
      hint: didYouMean(name, AUTHORIZATION_MODES),
    });
  });
}

/**
 * Reads the files that the flags name. Token files and keys are secret, so they need `forTokens`.
 */
export async function readAuthenticators(
  flags: ServerFlags,
  { forTokens }: { forTokens: boolean },
): Promise<Authenticators> {
  const fromFile = <T>(name: string, read: (path: string) => T): T | undefined => {
    const path = flagValue(flags, name);
    return path === undefined ? undefined : read(path);
  };
  const config = fromFile('authentication-config', (path) =>
    readConfig(authenticationSchema, path),
  );
  const keyFiles = (forTokens && flags.get('service-account-key-file')) || [];
  const keys = await Promise.all(
    keyFiles.map((path) => readVerificationKeys(readBytes(path), path)),
  );
  const issuers = flags.get('service-account-issuer') ?? [];
  const audiences = flagList(flags, 'api-audiences');

  // With AlwaysAllow, the API server turns --anonymous-auth off, or anyone could do anything. It
  // leaves a configuration file's setting as it is.
  const allowsAll = readAuthorizationModes(flags)?.includes('AlwaysAllow');
  const { enabled, conditions } = config?.anonymous ?? {
    enabled: isFlagEnabled(flags, 'anonymous-auth', true) && !allowsAll,
    conditions: [],
  };
  const paths = conditions.length === 0 || conditions.map(({ path }) => path);
  return {
    isComplete: flags.isComplete,
    clientCAs: fromFile('client-ca-file', (file) => ({
      file,
      certificates: readCertificateFile(file),
    })),
    frontProxyCAs: fromFile('requestheader-client-ca-file', readCertificateFile) ?? [],
    tokenFile: forTokens
      ? fromFile('token-auth-file', (path) => readTokenFile(readBytes(path), path))
      : undefined,
    serviceAccountKeys: keyFiles.length > 0 ? keys.flat() : undefined,
    issuers,
    audiences: audiences.length > 0 ? audiences : issuers,
    bootstrapTokens: isFlagEnabled(flags, 'enable-bootstrap-token-auth', !flags.isComplete),
    oidcIssuers: [
      ...(flags.get('oidc-issuer-url') ?? []),
      ...(config?.jwt ?? []).map(({ issuer }) => issuer.url),
    ],
    tokenWebhook: flagValue(flags, 'authentication-token-webhook-config-file') !== undefined,
    anonymousPaths: enabled ? paths : [],
  };
}
