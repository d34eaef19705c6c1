import { resolve } from 'node:path';
import { type Cluster, findNode, nodePlaceholders } from '../../cluster/cluster.ts';
import { PUBLIC_MODE } from '../../cluster/layout.ts';
import { type Identity, type Placeholders, buildCertificateSpec } from '../../profiles/identity.ts';
import { type Profile, Profiles, readProfileFile } from '../../profiles/load.ts';
import { type IdentityOverrides, overriddenIdentity } from '../../profiles/overrides.ts';
import type { IssuerName } from '../../profiles/schema.ts';
import type { Keyring } from '../../signers/keyring.ts';
import { prepareThenSign } from '../../signers/sign-all.ts';
import type { FileChange } from '../../store/changes.ts';
import { getOrAdd } from '../../support/collections.ts';
import { parseLifetime, YEAR } from '../../support/duration.ts';
import { at, PkiError } from '../../support/errors.ts';
import { option } from '../../support/wording.ts';
import {
  type Certificate,
  certificatePem,
  type CertificateSummary,
  summarizeCertificate,
} from '../../x509/certificate.ts';
import type { KeyAlgorithm } from '../../x509/keys.ts';
import { readRequestedKey } from '../../x509/key-files.ts';
import { type Issuer, prepareCertificate } from '../../x509/sign.ts';
import type { Progress } from '../../support/progress.ts';
import { formatName } from '../../x509/name.ts';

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
  /** True if the lifetime was shortened because the CA expires sooner. */
  cutShort: boolean;
}

export interface SigningCA {
  certificate: Certificate;
  signer: Issuer;
  /** What a server sends after its own certificate. */
  chain: Certificate[];
}

interface BatchCertificate {
  result: IssueResult;
  certificate: Certificate;
  issuer: Certificate;
}

interface Batch {
  cluster: Cluster | undefined;
  keyring: Keyring;
  caFor(issuer: IssuerName): Promise<SigningCA>;
  /** Throws if the key must not be certified. */
  checkKey(publicKey: Buffer, holder: string): void;
  /** Gets each file as soon as it is made, so that a large batch is staged while it is signed. */
  addFile(file: FileChange): void;
  /** Gets each certificate as soon as it is signed. */
  take?(made: BatchCertificate): void;
}

/** The certificate's file, then the key's unless a request brings the key. */
export function outputPaths({ out, csr }: CertificateOptions): string[] {
  return csr === undefined ? [`${out}.crt`, `${out}.key`] : [`${out}.crt`];
}

export function signAll(
  requests: CertificateOptions[],
  { now = new Date(), onProgress }: { now?: Date; onProgress?: Progress },
  { cluster, keyring, caFor, checkKey, addFile, take }: Batch,
): Promise<IssueResult[]> {
  const named = cluster?.profiles ?? new Profiles();
  const profiles = new Map<string, Profile>();
  const load = (name: string): Profile =>
    /[/\\]|\.json$|^-$/i.test(name) ? readProfileFile(name) : named.get(name);
  let done = 0;
  return prepareThenSign(requests, async (request) => {
    const profile = getOrAdd(profiles, request.profile, () => load(request.profile));
    const identity = overriddenIdentity(profile, placeholdersFor(cluster, request.node), request);
    const ca = await caFor(request.issuer ?? identity.issuer);
    const algorithm = identity.keyAlgorithm ?? cluster?.config.keyAlgorithm;
    const lifetime = requestedLifetime(request, identity) ?? cluster?.config.expiry ?? YEAR;
    const { pem, publicKey } = await generateOrReadKey(keyring, request, algorithm);
    const prepared = prepareCertificate(
      buildCertificateSpec(identity, publicKey, lifetime),
      ca.signer,
      now,
    );
    // A key that was just made cannot have been revoked.
    if (!pem) checkKey(publicKey, `"${formatName(prepared.fields.subject)}"`);
    const paths = outputPaths(request);
    if (pem) addFile({ path: resolve(paths[1]!), content: pem });
    const onSigned = (certificate: Certificate): IssueResult => {
      const chain = identity.usages.includes('server auth') ? ca.chain : [];
      const content = certificatePem(certificate, ...chain);
      addFile({ path: resolve(paths[0]!), content, mode: PUBLIC_MODE });
      const result = {
        ...summarizeCertificate(certificate),
        cutShort: prepared.cutShort,
        files: paths,
      };
      take?.({ result, certificate, issuer: ca.certificate });
      onProgress?.('Certificates', ++done, requests.length);
      return result;
    };
    return { prepared, signer: ca.signer.key, onSigned };
  });
}

function placeholdersFor(cluster: Cluster | undefined, node: string | undefined): Placeholders {
  if (node === undefined) return cluster?.placeholders ?? {};
  return cluster
    ? { ...cluster.placeholders, ...nodePlaceholders(findNode(cluster, node)) }
    : { node };
}

function requestedLifetime({ expiry }: CertificateOptions, identity: Identity): number | undefined {
  if (expiry === undefined) return identity.lifetime;
  return at(option('expiry'), () => parseLifetime(expiry));
}

async function generateOrReadKey(
  keyring: Keyring,
  { csr, keyAlgorithm }: CertificateOptions,
  defaultAlgorithm: KeyAlgorithm = 'ecdsa-p256',
): Promise<{ pem?: string; publicKey: Buffer }> {
  if (csr === undefined) return keyring.generate(keyAlgorithm ?? defaultAlgorithm);
  if (keyAlgorithm)
    throw new PkiError(
      'USAGE',
      `${option('keyAlgorithm')} has no effect with ${option('csr')}, which brings its key`,
    );
  return { publicKey: await readRequestedKey(csr) };
}
