import { resolve } from 'node:path';
import { readPemItem, locateEntry, readUserToken } from '../kubeconfig/entry-values.ts';
import {
  type KubeconfigEntry,
  type KubeconfigView,
  loadKubeconfigs,
  requireEntry,
  resolveContext,
  createKubeconfigView,
} from '../kubeconfig/load.ts';
import { looksLikeKubeconfig, toKubeconfig } from '../kubeconfig/read.ts';
import { isRecord } from '../support/collections.ts';
import { at, PkiError } from '../support/errors.ts';
import { decodeText } from '../support/files.ts';
import { option } from '../support/wording.ts';
import { decodeYaml } from '../yaml/encoding.ts';
import { invalidValueError } from '../yaml/validate.ts';
import { parseDocument } from '../yaml/read.ts';
import { parseSingleToken, readTokenInput } from '../tokens/token-input.ts';
import { type Certificate, readCertificates } from '../x509/certificate.ts';
import { readPrivateKey } from '../x509/keys.ts';
import { isDer } from '../x509/pem.ts';
import type { UserInfo } from './model.ts';

/** What a client would send. With neither certificates nor a token, it is anonymous. */
export interface Credential {
  /** The chain, starting with the client's own certificate. */
  certificates?: Certificate[];
  token?: string;
  /** True if the kubeconfig has a certificate, but its holder has not added the key yet. */
  lacksKey?: boolean;
  /** The program from which kubectl would get the credential. It is never run. */
  plugin?: string;
  /** The user that the client asks to impersonate. */
  impersonates?: UserInfo;
  /** The namespace of the kubeconfig's context. */
  namespace?: string;
  /** The file that it was read from. */
  file?: string;
}

/** Which credential a question is about. By default, the one that kubectl would use. */
export interface AccessCredentialOptions {
  /** A kubeconfig, a certificate, a token or an exec plugin's output; `-` is standard input. */
  credential?: string;
  /** The kubeconfig's context, if not its current one. */
  context?: string;
  /** No credential at all. */
  anonymous?: boolean;
}

export function loadCredential({
  credential: path,
  context,
  anonymous,
}: AccessCredentialOptions): Credential {
  if (anonymous) {
    if ((path ?? context) === undefined) return {};
    throw new PkiError('USAGE', `${option('anonymous')} takes neither a credential nor a context`);
  }
  if (path === undefined) return fromKubeconfig(loadKubeconfigs(), context);

  const bytes = readTokenInput(path);
  const text = decodeText(bytes);
  const bare = at(path, () => parseCertificateOrToken(bytes, text));
  if (bare) {
    if (context === undefined) return { ...bare, file: path };
    throw new PkiError('USAGE', `${path}: only a kubeconfig has contexts`);
  }

  const source = parseDocument(decodeYaml(bytes, path), path, 'kubernetes');
  if (looksLikeKubeconfig(source.value)) {
    return fromKubeconfig(
      createKubeconfigView([{ ...toKubeconfig(source), path: resolve(path), bytes }]),
      context,
    );
  }
  if (isRecord(source.value) && source.value.kind === 'ExecCredential') {
    return at(path, () => fromPluginOutput((source.value as { status?: unknown }).status));
  }
  throw new PkiError('UNRECOGNIZED_INPUT', `${path}: not a kubeconfig, a certificate or one token`);
}

/** `-----BEGIN` in base64, as a kubeconfig or a Secret holds PEM. */
const ENCODED_PEM = /^\s*LS0tLS1CRUdJT/;

function parseCertificateOrToken(bytes: Buffer, text: string): Credential | undefined {
  if (isDer(bytes) || /^-----BEGIN /m.test(text)) return { certificates: readCertificates(bytes) };
  if (ENCODED_PEM.test(text))
    return { certificates: readCertificates(Buffer.from(text, 'base64')) };
  const token = parseSingleToken(text);
  return token === undefined ? undefined : { token };
}

function fromPluginOutput(status: unknown): Credential {
  const { token, clientCertificateData: pem } = isRecord(status) ? status : {};
  const credential = {
    certificates: typeof pem === 'string' && pem ? readCertificates(pem) : undefined,
    token: typeof token === 'string' && token ? token : undefined,
  };
  if (credential.certificates ?? credential.token) return credential;
  throw new PkiError('UNRECOGNIZED_INPUT', 'the ExecCredential holds no token and no certificate');
}

function fromKubeconfig(view: KubeconfigView, name: string | undefined): Credential {
  const { context, cluster } = resolveContext(view, name);
  const common = { namespace: context.value.namespace || undefined, file: context.file.path };
  // kubectl sends no credential without TLS.
  if (!context.value.user || cluster?.value.server?.startsWith('http://')) return common;

  const user = requireEntry(view, 'user', context.value.user);
  const pair = readUserCertificate(user);
  const token = readUserToken(user) || undefined;
  const plugin = user.value.exec?.command ?? user.value['auth-provider']?.name ?? undefined;
  return {
    ...common,
    ...pair,
    token,
    plugin: pair || token ? undefined : plugin,
    impersonates: readImpersonation(user),
  };
}

function readUserCertificate(user: KubeconfigEntry<'user'>): Credential | undefined {
  const pem = readPemItem(user, 'client-certificate');
  if (!pem) return undefined;
  const certificates = at(locateEntry(user), () => readCertificates(pem));
  const key = readPemItem(user, 'client-key');
  if (!key) return { certificates, lacksKey: true };
  const { publicKey } = at(locateEntry(user), () => readPrivateKey(key));
  if (publicKey.equals(certificates[0].publicKey)) return { certificates };
  throw refusedByKubectl(user, "the key is not the certificate's");
}

function readImpersonation(user: KubeconfigEntry<'user'>): UserInfo | undefined {
  const { as: username, ...fields } = user.value;
  const uid = fields['as-uid'] || undefined;
  const groups = fields['as-groups'] ?? [];
  // The keys travel as HTTP headers, which the API server lowercases.
  const extras = Object.entries(fields['as-user-extra'] ?? {}).map(
    ([key, values]) => [key.toLowerCase(), values] as const,
  );
  const extra = extras.length > 0 ? Object.fromEntries(extras) : undefined;
  if (username) return { username, uid, groups, extra };
  if (!(uid ?? groups[0] ?? extra)) return undefined;
  throw refusedByKubectl(user, 'as-uid, as-groups or as-user-extra without as');
}

function refusedByKubectl({ file, index }: KubeconfigEntry<'user'>, cause: string): PkiError {
  const path = ['users', index, 'user'];
  return invalidValueError(
    'INVALID_KUBECONFIG',
    file.source,
    path,
    `${cause}, which kubectl refuses`,
  );
}
