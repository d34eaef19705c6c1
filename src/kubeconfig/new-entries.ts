import { resolve } from 'node:path';
import { at, PkiError } from '../support/errors.ts';
import { decodeText, readBytes, STANDARD_INPUT } from '../support/files.ts';
import { option } from '../support/wording.ts';
import { parseSingleToken, readTokenInput } from '../tokens/token-input.ts';
import { allowsUsage, certificatePem, readCertificates } from '../x509/certificate.ts';
import { readCertificateFile } from '../x509/key-files.ts';
import { privateKeyPem, readPrivateKey } from '../x509/keys.ts';
import { kubernetesUser } from '../x509/name.ts';
import { isDer } from '../x509/pem.ts';
import { checkEntryName, checkServer } from './editor.ts';
import type { EntryKind } from './load.ts';
import { type Fields, mapPaths } from './references.ts';
import { embed } from './write.ts';
import { API_PORT } from '../kubernetes/ports.ts';

export interface NewContext {
  /** By default, `USER@CLUSTER`. */
  name?: string;
  /** The cluster entry; by default, the server's host. Without `server`, one that exists. */
  cluster?: string;
  /** The user entry; by default, the context's name. Without a credential, one that exists. */
  user?: string;
  namespace?: string;
  server?: string;
  tlsServerName?: string;
  /** The paths of PEM or DER files. Without a CA, the system's are trusted. */
  caCert?: string;
  cert?: string;
  /** By default, in `cert`. */
  key?: string;
  tokenFile?: string;
  exec?: { command: string; args?: string[]; env?: Record<string, string>; apiVersion?: string };
  /** Refer to the files instead of embedding them. */
  byPath?: boolean;
  /** Make it current even if another context is. */
  use?: boolean;
  /** Replace entries of these names that differ. */
  overwrite?: boolean;
}

/**
 * The entries to add, with absolute paths. `cluster` or `user` is absent if an existing one is
 * used.
 */
export interface NewEntries {
  names: Record<EntryKind, string>;
  cluster: Fields | undefined;
  user: Fields | undefined;
}

/** Reads and checks the files that `spec` names, once: one of them may be standard input. */
export function readNewEntries(spec: NewContext): NewEntries {
  checkCombination(spec);
  const { server, cert } = spec;
  const { fields: user, identity } = cert ? readCertificateUser(cert, spec) : tokenOrExecUser(spec);
  const cluster = spec.cluster ?? new URL(server!).host.replace(new RegExp(`:${API_PORT}$`), '');
  const userName = spec.user ?? identity;
  const context =
    spec.name ??
    (userName?.endsWith(`@${cluster}`) ? userName : [userName, cluster].filter(Boolean).join('@'));
  return {
    names: {
      cluster: checkEntryName('cluster', cluster),
      user: checkEntryName('user', spec.user ?? context),
      context: checkEntryName('context', context),
    },
    cluster: server ? clusterFields(spec) : undefined,
    user,
  };
}

function checkCombination(spec: NewContext): void {
  const { server, cert, key, tokenFile, exec } = spec;
  const usage = (message: string, hint?: string): PkiError =>
    new PkiError('USAGE', message, { hint });
  if (!server && (!spec.cluster || spec.caCert || spec.tlsServerName)) {
    throw usage(
      `${option('server', 'URL')} is required`,
      `to use a cluster that the file has, give ${option('cluster')} alone`,
    );
  }
  if (key && !cert) throw usage(`${option('key')} needs ${option('cert')}`);
  const credentials = [cert, tokenFile, exec].filter(Boolean).length;
  if (credentials > 1 || (credentials === 0 && !spec.user)) {
    throw usage(
      `give one of ${option('cert')}, ${option('tokenFile')} and ${option('exec')}`,
      `to use a user that the file has, give ${option('user')} alone`,
    );
  }
  if (server && !/^https:/i.test(checkServer(server))) {
    throw usage(
      `${option('server')}: kubectl sends no credential over http://`,
      'use the https:// address',
    );
  }
  if (spec.byPath && [spec.caCert, cert, key, tokenFile].includes(STANDARD_INPUT)) {
    throw usage(`${option('byPath')} cannot refer to standard input`);
  }
}

function clusterFields({ server, tlsServerName, caCert, byPath }: NewContext): Fields {
  const fields = { server, 'tls-server-name': tlsServerName };
  if (!caCert) return fields;
  // Embed only the certificates, because a CA's file may hold its key too.
  const pem = certificatePem(...readCertificateFile(caCert));
  return { ...fields, ...pemField('certificate-authority', caCert, pem, byPath) };
}

function readCertificateUser(
  cert: string,
  { key = cert, byPath }: NewContext,
): { fields: Fields; identity?: string } {
  const certBytes = readBytes(cert);
  const chain = at(cert, () => readCertificates(certBytes));
  if (key === cert && !certBytes.includes('PRIVATE KEY')) {
    throw new PkiError('USAGE', `${cert}: holds no private key`, {
      hint: `name its file with ${option('key')}`,
    });
  }
  const privateKey = at(key, () => readPrivateKey(key === cert ? certBytes : readBytes(key)));
  if (!privateKey.publicKey.equals(chain[0].publicKey)) {
    throw new PkiError('KEY_MISMATCH', `${key}: not the key of ${cert}`);
  }
  if (!allowsUsage(chain[0], 'client auth')) {
    throw new PkiError(
      'INVALID_CERTIFICATE',
      `${cert}: not a client certificate: it lacks client auth`,
    );
  }
  const fields = {
    ...pemField('client-certificate', cert, certificatePem(...chain), byPath),
    ...pemField('client-key', key, privateKeyPem(privateKey), byPath),
  };
  return { fields, identity: kubernetesUser(chain[0].subject) };
}

function pemField(item: string, path: string, pem: string, byPath: boolean | undefined): Fields {
  if (!byPath) return { [`${item}-data`]: embed(pem) };
  if (!isDer(readBytes(path))) return { [item]: resolve(path) };
  throw new PkiError('UNSUPPORTED', `${path}: kubectl cannot read DER`, {
    hint: `leave out ${option('byPath')}, and it is embedded as PEM`,
  });
}

function tokenOrExecUser({ tokenFile, exec, byPath }: NewContext): {
  fields?: Fields;
  identity?: string;
} {
  if (tokenFile) {
    const text = decodeText(readTokenInput(tokenFile));
    const token = parseSingleToken(text);
    // kubectl sends a referenced file as it is.
    if (token === undefined || (byPath && token !== text.trim())) {
      throw new PkiError('INVALID_TOKEN', `${tokenFile}: must hold one token, and nothing else`);
    }
    return { fields: byPath ? { tokenFile: resolve(tokenFile) } : { token } };
  }
  if (!exec) return {};
  const env = Object.entries(exec.env ?? {}).map(([name, value]) => ({ name, value }));
  const plugin = {
    apiVersion: `client.authentication.k8s.io/${exec.apiVersion ?? 'v1'}`,
    command: exec.command,
    args: exec.args?.length ? exec.args : undefined,
    env: env.length > 0 ? env : undefined,
    interactiveMode: 'IfAvailable',
  };
  return { fields: mapPaths('user', { exec: plugin }, (path) => resolve(path)) };
}
