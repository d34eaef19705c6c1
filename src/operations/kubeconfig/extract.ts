import { existsSync, statSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { readPemItem, locateEntry, readUserToken } from '../../kubeconfig/entry-values.ts';
import {
  type KubeconfigEntry,
  type KubeconfigChoice,
  loadKubeconfigs,
  resolveContext,
} from '../../kubeconfig/load.ts';
import type { PemItem } from '../../kubeconfig/read.ts';
import { type OutputOptions, writeOutput } from '../../store/output.ts';
import { at, PkiError } from '../../support/errors.ts';
import { certificatePem, readCertificates } from '../../x509/certificate.ts';
import { isEncryptedKey, readPrivateKey } from '../../x509/keys.ts';

export interface ExtractOptions extends KubeconfigChoice, OutputOptions {
  /** By default, the current one. */
  context?: string;
  /** A prefix for the files' names, or a folder: one that exists, or a path that ends in `/`. */
  out: string;
}

export interface ExtractReport {
  dryRun: boolean;
  context: string;
  files: { item: PemItem | 'token'; path: string }[];
}

const FILES = {
  'certificate-authority': { suffix: '-ca.crt', name: 'ca.crt', mode: 0o644 },
  'client-certificate': { suffix: '.crt', name: 'client.crt', mode: 0o644 },
  'client-key': { suffix: '.key', name: 'client.key', mode: 0o600 },
  token: { suffix: '.token', name: 'token', mode: 0o600 },
};

/** Writes a context's CA, certificate, key and token, whichever it has, as files. */
export async function extractKubeconfig(options: ExtractOptions): Promise<ExtractReport> {
  const { out, dryRun = false } = options;
  const { context, cluster, user } = resolveContext(loadKubeconfigs(options), options.context);
  const contents = {
    'certificate-authority': cluster && extractCertificates(cluster, 'certificate-authority'),
    'client-certificate': user && extractCertificates(user, 'client-certificate'),
    'client-key': user && extractKey(user),
    token: user && readUserToken(user),
  };
  const isFolder = out.endsWith(sep) || (existsSync(out) && statSync(out).isDirectory());
  const files = (Object.keys(FILES) as (keyof typeof FILES)[]).flatMap((item) => {
    const { suffix, name, mode } = FILES[item];
    const content = contents[item];
    return content
      ? [{ item, path: resolve(isFolder ? join(out, name) : out + suffix), content, mode }]
      : [];
  });
  if (files.length === 0) {
    const cause = `the context "${context.name}" has no certificate, key or token`;
    throw new PkiError('NOT_FOUND', `${locateEntry(context)}: ${cause}`);
  }
  await writeOutput(files, options);
  return { dryRun, context: context.name, files: files.map(({ item, path }) => ({ item, path })) };
}

/** Keeps only certificates: the output is public, and a kubelet keeps its key in the same PEM. */
function extractCertificates(entry: KubeconfigEntry, item: PemItem): string | undefined {
  const bytes = readPemItem(entry, item);
  const place = (): string => `${locateEntry(entry)}: ${item}`;
  return bytes && at(place, () => certificatePem(...readCertificates(bytes)));
}

/** A damaged key must not replace a good file. */
function extractKey(user: KubeconfigEntry): Buffer | undefined {
  const bytes = readPemItem(user, 'client-key');
  if (bytes && !isEncryptedKey(bytes.toString()))
    at(`${locateEntry(user)}: client-key`, () => readPrivateKey(bytes));
  return bytes;
}
