import { itemOf, tokenOf } from '../kubeconfig/edits.ts';
import {
  type KubeconfigView,
  loadKubeconfigs,
  resolveContext,
  viewOf,
} from '../kubeconfig/load.ts';
import { looksLikeKubeconfig, toKubeconfig } from '../kubeconfig/read.ts';
import { isRecord } from '../support/collections.ts';
import { at, PkiError } from '../support/errors.ts';
import { decodeText, readBytes } from '../support/files.ts';
import { invalid } from '../support/validate.ts';
import { parseDocument } from '../support/yaml.ts';
import { type Certificate, readCertificates } from '../x509/certificate.ts';
import { readPrivateKey } from '../x509/keys.ts';
import { isDer } from '../x509/pem.ts';
import type { Identity } from './model.ts';
import { resolve } from 'node:path';

/** What a client would send. With neither certificates nor a token, it is anonymous. */
export interface Credential {
  /** The client's own first. */
  certificates?: Certificate[];
  token?: string;
  /** The program from which kubectl would get the credential. It is never run. */
  plugin?: string;
  /** Whom it asks to act as. */
  impersonates?: Identity;
  /** Of the kubeconfig's context. */
  namespace?: string;
  /** The file that it was read from. */
  file?: string;
}

/** Which credential a question is about. By default, the one that kubectl would use. */
export interface CredentialOptions {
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
}: CredentialOptions): Credential {
  if (anonymous) {
    if ((path ?? context) === undefined) return {};
    throw new PkiError('USAGE', '--anonymous takes neither a credential nor a context');
  }
  if (path === undefined) return fromKubeconfig(loadKubeconfigs(), context);

  const bytes = readCredentialFile(path);
  const text = decodeText(bytes);
  const token = /^(?:bearer )?([!-~]+)$/i.exec(text.trim())?.[1];
  const isPem = /^-----BEGIN /m.test(text);
  if (isDer(bytes) || isPem || (token && !token.startsWith('{'))) {
    if (context !== undefined)
      throw new PkiError('USAGE', `${path}: only a kubeconfig has contexts`);
    if (token) return { token, file: path };
    return { certificates: at(path, () => readCertificates(bytes)), file: path };
  }

  const source = parseDocument(text, path);
  if (looksLikeKubeconfig(source.value)) {
    return fromKubeconfig(
      viewOf([{ ...toKubeconfig(source), path: resolve(path), bytes }]),
      context,
    );
  }
  if (isRecord(source.value) && source.value.kind === 'ExecCredential') {
    return at(path, () => fromPluginOutput((source.value as { status?: unknown }).status));
  }
  throw new PkiError('UNRECOGNIZED_INPUT', `${path}: not a kubeconfig, a certificate or one token`);
}

/** Someone may give the token itself for its file, and an error must not repeat it. */
function readCredentialFile(path: string): Buffer {
  try {
    return readBytes(path);
  } catch (error) {
    if (!/^(ey[\w.-]{30,}|[a-z0-9]{6}\.[a-z0-9]{16}|[\w+=-]{16,})$/.test(path)) throw error;
    throw new PkiError('FILE_NOT_FOUND', 'the credential is not the name of a readable file', {
      hint: 'give a token in a file, or on standard input with -',
    });
  }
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
  const { context, cluster, user } = resolveContext(view, name);
  const common = { namespace: context.value.namespace || undefined, file: context.file.path };
  // kubectl sends no credential without TLS.
  if (!user || cluster?.value.server?.startsWith('http://')) return common;

  const { value, file, index } = user;
  const refuse = (cause: string): PkiError =>
    invalid(
      'INVALID_KUBECONFIG',
      file.source,
      ['users', index, 'user'],
      `${cause}, which kubectl refuses`,
    );
  const place = file.source.locate(['users', index]);
  const pem = itemOf(user, 'client-certificate');
  const certificates = pem && at(place, () => readCertificates(pem));
  if (certificates) {
    const key = itemOf(user, 'client-key');
    if (!key) throw refuse('a certificate without a key');
    const { publicKey } = at(place, () => readPrivateKey(key));
    if (!publicKey.equals(certificates[0].publicKey))
      throw refuse("the key is not the certificate's");
  }
  // The keys travel as HTTP headers, which the API server lowercases.
  const extras = Object.entries(value['as-user-extra'] ?? {}).map(
    ([key, values]) => [key.toLowerCase(), values] as const,
  );
  const impersonates = {
    username: value.as ?? '',
    uid: value['as-uid'] || undefined,
    groups: value['as-groups'] ?? [],
    extra: extras.length > 0 ? Object.fromEntries(extras) : undefined,
  };
  if (!value.as && (impersonates.uid ?? impersonates.groups[0] ?? impersonates.extra)) {
    throw refuse('as-uid, as-groups or as-user-extra without as');
  }
  const token = tokenOf(user) || undefined;
  const plugin = value.exec?.command ?? value['auth-provider']?.name ?? undefined;
  return {
    ...common,
    certificates,
    token,
    plugin: certificates || token ? undefined : plugin,
    impersonates: value.as ? impersonates : undefined,
  };
}
