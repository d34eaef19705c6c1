import { existsSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { chainAbove, readAuthority } from '../cluster/authorities.ts';
import { type Cluster, findNode, nodePlaceholders, openCluster } from '../cluster/cluster.ts';
import { CLUSTER_FILE, clusterDir } from '../cluster/directory.ts';
import { PUBLIC_MODE } from '../cluster/layout.ts';
import { issuedEvent } from '../lifecycle/reissue/issuance.ts';
import { type Identity, type Placeholders, specFor } from '../profiles/identity.ts';
import { type Profile, Profiles, readProfileFile } from '../profiles/load.ts';
import { type IdentityOverrides, overriddenIdentity } from '../profiles/overrides.ts';
import type { IssuerName } from '../profiles/schema.ts';
import type { FileChange } from '../store/changes.ts';
import { writeOutput, writeOutputFrom } from '../store/output.ts';
import { getOrAdd, mapConcurrently } from '../support/collections.ts';
import { parseLifetime, YEAR } from '../support/duration.ts';
import { at, PkiError } from '../support/errors.ts';
import { readBytes } from '../support/files.ts';
import { option } from '../support/wording.ts';
import {
  type Certificate,
  certificatePem,
  type CertificateSummary,
  isSelfSigned,
  summarizeCertificate,
} from '../x509/certificate.ts';
import { readCertificateFile, readKeyFile } from '../x509/key-files.ts';
import { generateKey, type KeyAlgorithm } from '../x509/keys.ts';
import { readRequest } from '../x509/request.ts';
import { signCertificate, type Issuer } from '../x509/sign.ts';
import { changeCluster, type ChangeOptions } from '../transaction/change-cluster.ts';
import { checkPrefix } from '../lifecycle/issue/prefix.ts';

export interface CertificateOptions extends IdentityOverrides {
  /** A profile's name, or the path of a profile or a cfssl CSR file. */
  profile: string;
  /** Writes `OUT.crt`, and `OUT.key` unless there is a `csr`. */
  out: string;
  /** A node of cluster.yaml, for profiles that name one. */
  node?: string;
  /** Such as `90d`. Default: the profile's, else the cluster's, else a year. */
  expiry?: string;
  keyAlgorithm?: KeyAlgorithm;
  /** The path of a certificate request. It supplies its public key and nothing else. */
  csr?: string;
  /** One of the cluster's CAs. Default: the profile's. */
  issuer?: IssuerName;
}

export interface SigningOptions extends ChangeOptions {
  /** The paths of another CA's certificate and key, to sign with instead of the cluster's. */
  caCert?: string;
  caKey?: string;
  overwrite?: boolean;
}

export interface IssueResult extends CertificateSummary {
  files: string[];
  /** The CA ends before the lifetime that was asked for. */
  cutShort: boolean;
}

interface SigningCA {
  certificate: Certificate;
  signer: Issuer;
  /** What a server sends after its own certificate. */
  chain: Certificate[];
}

interface Made {
  result: IssueResult;
  files: FileChange[];
  issuer: Certificate;
}

interface Batch {
  cluster: Cluster | undefined;
  caFor(issuer: IssuerName): Promise<SigningCA>;
  /** Gets each certificate as soon as it is signed. */
  take(made: Made): void;
}

const CERTIFICATES_AT_ONCE = 64;

/** Issues one certificate. Throws `FILE_EXISTS` rather than replace a file, unless `overwrite`. */
export async function issue(options: CertificateOptions & SigningOptions): Promise<IssueResult> {
  return (await issueMany([options], options))[0]!;
}

/** Issues many certificates, with one reading of the CA and one flush. Writes all, or none. */
export async function issueMany(
  requests: CertificateOptions[],
  options: SigningOptions = {},
): Promise<IssueResult[]> {
  for (const { out } of requests) checkPrefix(out, options);
  const isOwnCA = options.caCert === undefined && options.caKey === undefined;
  return (isOwnCA ? issueInCluster : issueWithFiles)(requests, options);
}

/** The record takes them before any file does, so that no certificate exists unrecorded. */
async function issueInCluster(
  requests: CertificateOptions[],
  options: SigningOptions,
): Promise<IssueResult[]> {
  const files: FileChange[] = [];
  const { results } = await changeCluster(options, { command: 'issue' }, async (draft) => {
    const load = async (issuer: IssuerName): Promise<SigningCA> => {
      const authority = readAuthority(draft, issuer, options.passphrase);
      return {
        certificate: authority.certificate,
        signer: await authority.signer(),
        chain: authority.servedChain,
      };
    };
    const loaded = new Map<IssuerName, Promise<SigningCA>>();
    const results = await signAll(requests, options, {
      cluster: openCluster(draft),
      caFor: (issuer) => getOrAdd(loaded, issuer, () => load(issuer)),
      take({ result, issuer, files: own }) {
        files.push(...own);
        draft.events.push(issuedEvent(result, issuer, relative(draft.dir, result.files[0]!)));
      },
    });
    await writeOutput(files, { ...options, dryRun: true });
    return { results };
  });
  await writeOutput(files, options);
  return results;
}

/** With no record to wait for, files are staged while the next are signed. */
async function issueWithFiles(
  requests: CertificateOptions[],
  options: SigningOptions,
): Promise<IssueResult[]> {
  const { caCert, caKey, passphrase } = options;
  if (caCert === undefined || caKey === undefined || requests.some(({ issuer }) => issuer)) {
    throw new PkiError(
      'USAGE',
      `give either ${option('issuer')}, or both ${option('caCert')} and ${option('caKey')}`,
    );
  }
  const [certificate, ...others] = readCertificateFile(caCert);
  const key = await readKeyFile(
    caKey,
    { publicKey: certificate.publicKey, path: caCert },
    passphrase,
  );
  const above = chainAbove(certificate, others);
  const chain = [certificate, ...above].filter((link) => !isSelfSigned(link));
  const ca = { certificate, signer: { certificate, key, above }, chain };
  const dir = clusterDir(options.dir);
  const cluster = existsSync(join(dir, CLUSTER_FILE)) ? openCluster(dir) : undefined;
  let results: IssueResult[] = [];
  await writeOutputFrom(
    2 * requests.length,
    async (add) => {
      const batch = { cluster, caFor: async () => ca, take: ({ files }: Made) => add(files) };
      results = await signAll(requests, options, batch);
    },
    options,
  );
  return results;
}

function signAll(
  requests: CertificateOptions[],
  { now = new Date(), onProgress }: SigningOptions,
  { cluster, caFor, take }: Batch,
): Promise<IssueResult[]> {
  const named = cluster?.profiles ?? new Profiles();
  const profiles = new Map<string, Profile>();
  const load = (name: string): Profile =>
    /[/\\]|\.json$|^-$/i.test(name) ? readProfileFile(name) : named.get(name);
  let done = 0;
  return mapConcurrently(requests, CERTIFICATES_AT_ONCE, async (request) => {
    const profile = getOrAdd(profiles, request.profile, () => load(request.profile));
    const identity = overriddenIdentity(profile, placeholdersFor(cluster, request.node), request);
    const made = await signOne(
      request,
      identity,
      await caFor(request.issuer ?? identity.issuer),
      cluster?.config,
      now,
    );
    take(made);
    onProgress?.('Certificates', ++done, requests.length);
    return made.result;
  });
}

function placeholdersFor(cluster: Cluster | undefined, node: string | undefined): Placeholders {
  if (node === undefined) return cluster?.placeholders ?? {};
  return cluster
    ? { ...cluster.placeholders, ...nodePlaceholders(findNode(cluster, node)) }
    : { node };
}

async function signOne(
  request: CertificateOptions,
  identity: Identity,
  ca: SigningCA,
  config: Cluster['config'] | undefined,
  now: Date,
): Promise<Made> {
  const { expiry, out } = request;
  const stated =
    expiry === undefined ? identity.lifetime : at(option('expiry'), () => parseLifetime(expiry));
  const { pem, publicKey } = await keyFor(request, identity.keyAlgorithm ?? config?.keyAlgorithm);
  const { certificate, cutShort } = await signCertificate(
    specFor(identity, publicKey, stated ?? config?.expiry ?? YEAR),
    ca.signer,
    now,
  );
  const content = certificatePem(
    certificate,
    ...(identity.usages.includes('server auth') ? ca.chain : []),
  );
  const files = [
    { path: `${out}.crt`, content, mode: PUBLIC_MODE },
    ...(pem ? [{ path: `${out}.key`, content: pem }] : []),
  ];
  return {
    result: {
      ...summarizeCertificate(certificate),
      cutShort,
      files: files.map(({ path }) => path),
    },
    files: files.map((file) => ({ ...file, path: resolve(file.path) })),
    issuer: ca.certificate,
  };
}

async function keyFor(
  { csr, keyAlgorithm }: CertificateOptions,
  usual: KeyAlgorithm = 'ecdsa-p256',
): Promise<{ pem?: string; publicKey: Buffer }> {
  if (csr === undefined) return generateKey(keyAlgorithm ?? usual);
  if (keyAlgorithm)
    throw new PkiError(
      'USAGE',
      `${option('keyAlgorithm')} has no effect with ${option('csr')}, which brings its key`,
    );
  const bytes = readBytes(csr);
  return { publicKey: at(csr, () => readRequest(bytes)).publicKey };
}
