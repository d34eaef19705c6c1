import { existsSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { readAuthority } from '../cluster/authorities.ts';
import { type Cluster, findNode, nodePlaceholders, openCluster } from '../cluster/cluster.ts';
import { CLUSTER_FILE, clusterDir } from '../cluster/directory.ts';
import { PUBLIC_MODE } from '../cluster/layout.ts';
import { issuedEvent } from '../lifecycle/issuance.ts';
import { specFor } from '../profiles/identity.ts';
import { Profiles, readProfileFile } from '../profiles/load.ts';
import { type IdentityOverrides, overriddenIdentity } from '../profiles/overrides.ts';
import type { IssuerName } from '../profiles/schema.ts';
import type { FileChange } from '../store/changes.ts';
import { writeOutput } from '../store/output.ts';
import { getOrAdd, mapConcurrently } from '../support/collections.ts';
import { parseLifetime, YEAR } from '../support/duration.ts';
import { at, PkiError } from '../support/errors.ts';
import { readBytes } from '../support/files.ts';
import {
  type Certificate,
  certificatePem,
  type CertificateSummary,
  summarizeCertificate,
} from '../x509/certificate.ts';
import { readCertificateFile, readKeyFile } from '../x509/key-files.ts';
import { generateKey, type KeyAlgorithm } from '../x509/keys.ts';
import { readRequest } from '../x509/request.ts';
import { signCertificate, type Signer } from '../x509/sign.ts';
import { changeCluster, type ChangeOptions } from './change-cluster.ts';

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
  signer: Signer & { certificate?: Certificate };
  /** What a server sends after its own certificate. */
  chain: Certificate[];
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
  const { caCert, caKey } = options;
  if (caCert === undefined && caKey === undefined) {
    const { results } = await changeCluster(options, { command: 'issue' }, async (draft) => {
      const cluster = openCluster(draft);
      const load = async (issuer: IssuerName): Promise<SigningCA> => {
        const authority = readAuthority(draft, issuer, options.passphrase);
        return { signer: await authority.signer(), chain: authority.servedChain };
      };
      const loaded = new Map<IssuerName, Promise<SigningCA>>();
      const caFor = (issuer: IssuerName): Promise<SigningCA> =>
        getOrAdd(loaded, issuer, () => load(issuer));
      return { results: await issueAll(requests, options, cluster, caFor, true) };
    });
    return results;
  }

  if (caCert === undefined || caKey === undefined || requests.some(({ issuer }) => issuer)) {
    throw new PkiError('USAGE', 'give either --issuer, or both --ca-cert and --ca-key');
  }
  const [certificate] = readCertificateFile(caCert);
  const key = await readKeyFile(
    caKey,
    { publicKey: certificate.publicKey, path: caCert },
    options.passphrase,
  );
  const isRoot = certificate.issuer.der.equals(certificate.subject.der);
  const ca = { signer: { certificate, key }, chain: isRoot ? [] : [certificate] };
  const dir = clusterDir(options.dir);
  const cluster = existsSync(join(dir, CLUSTER_FILE)) ? openCluster(dir) : undefined;
  return issueAll(requests, options, cluster, async () => ca, false);
}

async function issueAll(
  requests: CertificateOptions[],
  options: SigningOptions,
  cluster: Cluster | undefined,
  caFor: (issuer: IssuerName) => Promise<SigningCA>,
  isRecorded: boolean,
): Promise<IssueResult[]> {
  const { now = new Date(), onProgress } = options;
  const profiles = cluster?.profiles ?? new Profiles();
  const profileFiles = new Map<string, ReturnType<typeof readProfileFile>>();
  const files: FileChange[] = [];
  let done = 0;
  const results = await mapConcurrently(requests, CERTIFICATES_AT_ONCE, async (request) => {
    const profile = /[/\\]|\.json$|^-$/i.test(request.profile)
      ? getOrAdd(profileFiles, request.profile, () => readProfileFile(request.profile))
      : profiles.get(request.profile);
    const node =
      request.node === undefined
        ? {}
        : cluster
          ? nodePlaceholders(findNode(cluster, request.node))
          : { node: request.node };
    const identity = overriddenIdentity(profile, { ...cluster?.placeholders, ...node }, request);
    const { signer, chain } = await caFor(request.issuer ?? identity.issuer);
    const { pem, publicKey } = await keyFor(
      request,
      identity.keyAlgorithm ?? cluster?.config.keyAlgorithm,
    );
    const stated =
      request.expiry === undefined
        ? identity.lifetime
        : at('--expiry', () => parseLifetime(request.expiry!));
    const spec = specFor(identity, publicKey, stated ?? cluster?.config.expiry ?? YEAR);
    const { certificate, cutShort } = signCertificate(spec, signer, now);

    const [certificatePath, keyPath] = [`${request.out}.crt`, `${request.out}.key`];
    const content = certificatePem(
      certificate,
      ...(identity.usages.includes('server auth') ? chain : []),
    );
    files.push({ path: resolve(certificatePath), content, mode: PUBLIC_MODE });
    if (pem) files.push({ path: resolve(keyPath), content: pem });
    const summary = summarizeCertificate(certificate);
    if (cluster && isRecorded) {
      cluster.draft.events.push(
        issuedEvent(summary, signer.certificate!, relative(cluster.draft.dir, certificatePath)),
      );
    }
    onProgress?.('Certificates', ++done, requests.length);
    return { ...summary, cutShort, files: pem ? [certificatePath, keyPath] : [certificatePath] };
  });
  await writeOutput(files, options);
  return results;
}

async function keyFor(
  { csr, keyAlgorithm }: CertificateOptions,
  usual: KeyAlgorithm = 'ecdsa-p256',
): Promise<{ pem?: string; publicKey: Buffer }> {
  if (csr === undefined) return generateKey(keyAlgorithm ?? usual);
  if (keyAlgorithm)
    throw new PkiError('USAGE', '--key-algorithm has no effect with --csr, which brings its key');
  const bytes = readBytes(csr);
  return { publicKey: at(csr, () => readRequest(bytes)).publicKey };
}
