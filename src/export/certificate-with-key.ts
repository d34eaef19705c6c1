import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { clusterDir } from '../cluster/directory.ts';
import { userFile } from '../cluster/layout.ts';
import { readPemItem, locateEntry } from '../kubeconfig/entry-values.ts';
import { loadKubeconfigs, resolveContext } from '../kubeconfig/load.ts';
import type { OpenKey, Keyring } from '../signers/keyring.ts';
import { type KeyLocation, keyAtPath, keyInFile, loadKey } from '../signers/load.ts';
import { formatDate } from '../support/duration.ts';
import { at, PkiError } from '../support/errors.ts';
import { decodeText, readBytes } from '../support/files.ts';
import { option } from '../support/wording.ts';
import { type Certificate, readCertificates } from '../x509/certificate.ts';
import { chainAbove } from '../x509/chain.ts';
import { type Passphrase, readCertificateFile } from '../x509/key-files.ts';
import { isDer } from '../x509/pem.ts';

/** Names a certificate and its key. */
export interface PairOptions {
  /** A certificate file, the prefix of `PREFIX.crt`, a kubeconfig, or a user of the cluster. */
  source: string;
  /** The key's file. Default: the key stored with the certificate. */
  key?: string;
  /** A file of the certificate's issuers. Default: those stored with it. */
  ca?: string;
  /** The context, if `source` is a kubeconfig. Default: its current one. */
  context?: string;
  /** The cluster folder, if `source` is a user. */
  dir?: string;
  /** Opens an encrypted key. */
  passphrase?: Passphrase;
  now?: Date;
}

export interface CertificateWithKey {
  path: string;
  key: OpenKey;
  /** The key's own certificate, then as many of its issuers as were found. */
  certificates: [Certificate, ...Certificate[]];
  warnings: string[];
}

interface PairSource {
  /** The certificate, and others that may be its issuers. */
  certificates: [Certificate, ...Certificate[]];
  key(): KeyLocation | undefined;
}

export async function readCertificateWithKey(
  options: PairOptions,
  keyring: Keyring,
): Promise<CertificateWithKey> {
  const { now = new Date() } = options;
  const path = sourcePath(options);
  const bytes = readBytes(path);
  const isCertificateFile = isDer(bytes) || /^-----BEGIN /m.test(decodeText(bytes));
  const found = await (isCertificateFile ? readFileSource : readKubeconfigSource)(path, options);
  const [certificate, ...others] = found.certificates;
  const owner = { publicKey: certificate.publicKey, path };
  const location = options.key ? keyAtPath(options.key) : found.key();
  const absent = { state: 'absent', hint: `name it with ${option('key')}` } as const;
  const key = await loadKey(keyring, location ?? absent, owner);
  const givenIssuers = options.ca === undefined ? [] : readCertificateFile(options.ca);
  const issuers = chainAbove(certificate, [...givenIssuers, ...others]);
  if (
    givenIssuers.length > 0 &&
    !givenIssuers.some((ca) => [certificate, ...issuers].some(hasSameFingerprint(ca)))
  ) {
    throw new PkiError('CA_INVALID', `${options.ca}: holds no issuer of ${path}`);
  }
  const warnings = [
    certificate.notAfter < now && `${path}: expired on ${formatDate(certificate.notAfter)}`,
    certificate.isCA && `${path}: is a CA, so whoever gets this export can sign as it`,
  ].filter((warning) => warning !== false);
  return {
    path,
    key,
    certificates: [certificate, ...issuers],
    warnings,
  };
}

const hasSameFingerprint = (one: Certificate) => (other: Certificate) =>
  one.sha256 === other.sha256;

function sourcePath({ source, dir }: PairOptions): string {
  const user = join(clusterDir(dir), userFile(source));
  const path = [source, `${source}.crt`, `${source}.pem`, user].find(
    (candidate) => existsSync(candidate) && statSync(candidate).isFile(),
  );
  if (path) return path;
  throw new PkiError('FILE_NOT_FOUND', `${source}: no such file, and no such user`, {
    hint: 'name a certificate file, a kubeconfig, or a user of the cluster folder',
  });
}

async function readKubeconfigSource(path: string, options: PairOptions): Promise<PairSource> {
  const view = loadKubeconfigs({ kubeconfig: path });
  const { context, cluster, user } = resolveContext(view, options.context);
  const own = user && readPemItem(user, 'client-certificate');
  if (!own) {
    const cause = `the context "${context.name}" has no client certificate`;
    throw new PkiError('NOT_FOUND', `${locateEntry(context)}: ${cause}`);
  }
  const caBytes = cluster && readPemItem(cluster, 'certificate-authority');
  const authorities = caBytes ? at(locateEntry(cluster), () => readCertificates(caBytes)) : [];
  return {
    certificates: [...at(locateEntry(user), () => readCertificates(own)), ...authorities],
    key() {
      const bytes = readPemItem(user, 'client-key');
      return bytes && keyInFile(locateEntry(user), bytes);
    },
  };
}

async function readFileSource(path: string, { context }: PairOptions): Promise<PairSource> {
  if (context !== undefined)
    throw new PkiError('USAGE', `${option('context')}: ${path} is no kubeconfig`);
  const own = readCertificateFile(path);
  const { readInventory } = await import('../inventory/inventory.ts');
  const { locateKey } = await import('../inventory/key-location.ts');
  const inventory = await readInventory([path]);
  const nearby = inventory.certificates.map(({ certificate }) => certificate);
  // If a CA has several certificates for one key, prefer the one that expires last.
  const authorities = nearby.filter(({ isCA }) => isCA).sort((a, b) => +b.notAfter - +a.notAfter);
  return {
    certificates: [...own, ...authorities],
    key() {
      const found = inventory.certificates[nearby.findIndex(hasSameFingerprint(own[0]))];
      return found && locateKey(inventory, found);
    },
  };
}
