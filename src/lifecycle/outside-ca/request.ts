import { readAuthority } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { wantedCredentials } from '../../cluster/wanted/credentials.ts';
import { nextAuthorityFiles, PUBLIC_MODE } from '../../cluster/layout.ts';
import { specFor } from '../../profiles/identity.ts';
import type { IssuerName } from '../../profiles/schema.ts';
import { PkiError } from '../../support/errors.ts';
import { suggest } from '../../support/wording.ts';
import { type Passphrase, unlockKey } from '../../x509/key-files.ts';
import { readPlace } from '../apply/places.ts';
import { protectedLikeOthers } from '../ca-keys/protection.ts';
import { draftLeafRequest } from './leaf-requests.ts';
import { authorityIdentity, newAuthorityKey } from '../apply/new-authorities.ts';

/** A request for a CA on a new key; or with `extend`, for the present CA's own key and name. */
export async function draftAuthorityRequest(
  cluster: Cluster,
  issuer: IssuerName,
  { extend, passphrase }: { extend?: boolean; passphrase?: Passphrase },
): Promise<string> {
  const { draft, config } = cluster;
  const next = nextAuthorityFiles(issuer);
  if (!extend && draft.read(next.certificate)) {
    throw new PkiError(
      'ALREADY_EXISTS',
      `${draft.shown(next.certificate)}: a new ${issuer} CA is already here`,
      {
        hint: `bring it into use with: ${suggest('rotate ca start')}`,
      },
    );
  }
  if (!extend && !draft.read(next.key)) {
    const { key } = await newAuthorityKey(cluster, issuer);
    draft.write(
      next.key,
      await protectedLikeOthers(draft, key.pem, passphrase),
      'waits for its certificate',
    );
  }
  const present = extend ? await readAuthority(draft, issuer, passphrase).signer() : undefined;
  const key =
    present?.key ?? (await unlockKey(draft.read(next.key)!, draft.shown(next.key), passphrase));
  const { subject, extensions } = specFor(
    authorityIdentity(cluster, issuer),
    key.publicKey,
    config.caExpiry,
  );
  const { createRequest } = await import('../../x509/request.ts');
  draft.write(
    next.request,
    await createRequest(present?.certificate?.subject ?? subject, extensions, key),
    'to be signed',
    PUBLIC_MODE,
  );
  return next.request;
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
      await draftLeafRequest(cluster, wanted, readPlace(cluster, wanted.places[0]!).key),
    );
  }
  return requests;
}
