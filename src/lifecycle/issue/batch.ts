import { resolve } from 'node:path';
import { type Cluster, findNode, nodePlaceholders } from '../../cluster/cluster.ts';
import { PUBLIC_MODE } from '../../cluster/layout.ts';
import { type Identity, type Placeholders, specFor } from '../../profiles/identity.ts';
import { type Profile, Profiles, readProfileFile } from '../../profiles/load.ts';
import { type IdentityOverrides, overriddenIdentity } from '../../profiles/overrides.ts';
import type { IssuerName } from '../../profiles/schema.ts';
import type { FileChange } from '../../store/changes.ts';
import { getOrAdd, mapConcurrently } from '../../support/collections.ts';
import { parseLifetime, YEAR } from '../../support/duration.ts';
import { at, PkiError } from '../../support/errors.ts';
import { option } from '../../support/wording.ts';
import {
  type Certificate,
  certificatePem,
  type CertificateSummary,
  summarizeCertificate,
} from '../../x509/certificate.ts';
import { generateKey, type KeyAlgorithm } from '../../x509/keys.ts';
import { readRequestedKey } from '../../x509/key-files.ts';
import { signCertificate, type Issuer } from '../../x509/sign.ts';
import type { Progress } from '../../support/progress.ts';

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

export interface IssueResult extends CertificateSummary {
  files: string[];
  /** The CA ends before the lifetime that was asked for. */
  cutShort: boolean;
}

export interface SigningCA {
  certificate: Certificate;
  signer: Issuer;
  /** What a server sends after its own certificate. */
  chain: Certificate[];
}

export interface Made {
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

export function signAll(
  requests: CertificateOptions[],
  { now = new Date(), onProgress }: { now?: Date; onProgress?: Progress },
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
  return { publicKey: await readRequestedKey(csr) };
}
