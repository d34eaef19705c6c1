import { readAuthority, readDraftCertificates } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Draft } from '../../cluster/draft.ts';
import { wantedCredentials } from '../../cluster/wanted/credentials.ts';
import { nextAuthorityFiles } from '../../cluster/layout.ts';
import { buildCertificateSpec } from '../../profiles/identity.ts';
import type { IssuerName } from '../../profiles/schema.ts';
import type { OpenKey } from '../../signers/keyring.ts';
import { PkiError } from '../../support/errors.ts';
import { suggest } from '../../support/wording.ts';
import { readExistingCredential } from '../apply/destinations.ts';
import { readDraftKeyFile, draftSigningKey } from '../ca-keys/protection.ts';
import { draftLeafRequest } from './leaf-requests.ts';
import { authorityIdentity, newAuthorityKey } from '../apply/new-authorities.ts';
import { readDraftRequest, draftRequest } from './request-file.ts';

/** A request for a CA on a new key; or with `extend`, for the present CA's own key and name. */
export async function draftAuthorityRequest(
  cluster: Cluster,
  issuer: IssuerName,
  { extend }: { extend?: boolean },
): Promise<string> {
  const { draft, config } = cluster;
  const next = nextAuthorityFiles(issuer);
  if (!extend && draft.read(next.certificate)) {
    throw new PkiError(
      'ALREADY_EXISTS',
      `${draft.displayPath(next.certificate)}: a new ${issuer} CA is already here`,
      {
        hint: `bring it into use with: ${suggest('rotate ca start')}`,
      },
    );
  }
  const present = extend ? await readAuthority(draft, issuer).signer() : undefined;
  const key = present?.key ?? (await openOrCreatePendingKey(cluster, issuer));
  const { subject, extensions } = buildCertificateSpec(
    authorityIdentity(cluster, issuer),
    key.publicKey,
    config.caExpiry,
  );
  const spec = { subject: present?.certificate.subject ?? subject, extensions };
  await draftRequest(draft, next.request, spec, key);
  return next.request;
}

/** The key that waits for an outside CA's certificate, if there is one. */
export async function openPendingKey(
  draft: Draft,
  issuer: IssuerName,
): Promise<OpenKey | undefined> {
  const next = nextAuthorityFiles(issuer);
  if (!draft.read(next.key)) return undefined;
  const [imported] = readDraftCertificates(draft, next.certificate);
  const presumed = (imported ?? (await readDraftRequest(draft, next.request)))?.publicKey;
  return draft.keyring.open(readDraftKeyFile(draft, next.key), presumed);
}

async function openOrCreatePendingKey(cluster: Cluster, issuer: IssuerName): Promise<OpenKey> {
  const { draft } = cluster;
  const existing = await openPendingKey(draft, issuer);
  if (existing) return existing;
  const { key } = await newAuthorityKey(cluster, issuer);
  await draftSigningKey(draft, nextAuthorityFiles(issuer).key, key, 'waits for its certificate');
  return key;
}

/** With `externalCA`: a request for each leaf of these CAs, on the key that it has. */
export async function draftRenewalRequests(
  cluster: Cluster,
  issuers: readonly IssuerName[],
): Promise<string[]> {
  const requests: string[] = [];
  for (const wanted of wantedCredentials(cluster)) {
    if (wanted.publicKey || !issuers.includes(wanted.identity.issuer)) continue;
    requests.push(
      await draftLeafRequest(
        cluster,
        wanted,
        readExistingCredential(cluster, wanted.destinations[0]!).key,
      ),
    );
  }
  return requests;
}
