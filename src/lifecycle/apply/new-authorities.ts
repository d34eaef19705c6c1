import { type Cluster, profileIdentity } from '../../cluster/cluster.ts';
import {
  AUTHORITIES,
  authorityFiles,
  PUBLIC_MODE,
  SERVICE_ACCOUNT_KEY,
  SERVICE_ACCOUNT_PUBLIC_KEYS,
} from '../../cluster/layout.ts';
import { type Identity, buildCertificateSpec } from '../../profiles/identity.ts';
import { ISSUERS, type IssuerName } from '../../profiles/schema.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { newKey } from '../../signers/protect.ts';
import { certificatePem } from '../../x509/certificate.ts';
import { publicKeyPem } from '../../x509/keys.ts';
import { signCertificate } from '../../x509/sign.ts';
import { type ApplyPlan, type ApplyPlanOptions, planApply } from './plan.ts';
import { draftSigningKey } from '../ca-keys/protection.ts';
import { recordIssued } from '../reissue/record-events.ts';

/** Completes a folder that has never had credentials: makes the keys that it lacks, then applies. */
export async function planNewCluster(
  cluster: Cluster,
  options: ApplyPlanOptions & { now: Date },
): Promise<ApplyPlan> {
  const { draft, config } = cluster;
  const serviceAccountKey = draft.read(SERVICE_ACCOUNT_KEY)
    ? undefined
    : draftServiceAccountKey(cluster);
  // Its failure is reported by `planApply`, unless something else fails first.
  serviceAccountKey?.catch(() => {});
  const missing = config.externalCA
    ? []
    : ISSUERS.filter((issuer) => !draft.read(authorityFiles(issuer).certificate));
  await Promise.all(missing.map((issuer) => draftAuthority(cluster, issuer, options.now)));
  return planApply(cluster, { ...options, serviceAccountKey });
}

/** Who a CA is, from its profile. */
export function authorityIdentity(cluster: Cluster, issuer: IssuerName): Identity {
  const stated = profileIdentity(cluster, AUTHORITIES[issuer].profile);
  // A cfssl CSR file for a CA states no usages.
  return stated.isCA
    ? stated
    : { ...stated, isCA: true, usages: ['digital signature', 'cert sign', 'crl sign'] };
}

/** A CA's identity from its profile, and a new key for it. */
export async function newAuthorityKey(
  cluster: Cluster,
  issuer: IssuerName,
): Promise<{ identity: Identity; key: OpenKey }> {
  const identity = authorityIdentity(cluster, issuer);
  const algorithm = identity.keyAlgorithm ?? cluster.config.keyAlgorithm;
  return { identity, key: await newKey(cluster.draft.keyring, algorithm) };
}

async function draftAuthority(cluster: Cluster, issuer: IssuerName, now: Date): Promise<void> {
  const { draft, config } = cluster;
  const { identity, key } = await newAuthorityKey(cluster, issuer);
  const spec = buildCertificateSpec(identity, key.publicKey, identity.lifetime ?? config.caExpiry);
  const { certificate } = await signCertificate(spec, { key }, now);
  const files = authorityFiles(issuer);
  draft.write(files.certificate, certificatePem(certificate), 'new', { mode: PUBLIC_MODE });
  await draftSigningKey(draft, files.key, key, 'new');
  recordIssued(draft, certificate, certificate, files.certificate);
}

async function draftServiceAccountKey({ draft, config }: Cluster): Promise<void> {
  const key = await newKey(draft.keyring, config.serviceAccount.keyAlgorithm);
  await draftSigningKey(draft, SERVICE_ACCOUNT_KEY, key, 'new');
  draft.write(SERVICE_ACCOUNT_PUBLIC_KEYS, publicKeyPem(key.publicKey), 'new', {
    mode: PUBLIC_MODE,
  });
}
