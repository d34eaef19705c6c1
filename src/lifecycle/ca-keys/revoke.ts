import { existsSync } from 'node:fs';
import { type Authorities, readAuthorities } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Draft } from '../../cluster/draft.ts';
import { authorityFiles } from '../../cluster/layout.ts';
import { readInventory } from '../../inventory/inventory.ts';
import { fingerprintMatcher, serialMatcher } from '../../inventory/lookup.ts';
import { externalCARefusal } from '../../signers/load.ts';
import type { IssuedCertificate } from '../../store/record.ts';
import { PkiError } from '../../support/errors.ts';
import { suggest } from '../../support/wording.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { certificateKeyId } from '../reissue/record-events.ts';
import {
  describeForRecord,
  type RevokedCertificate,
  revokeKeys,
} from '../revocation/revoke-keys.ts';

/** Revokes the keys of `certificates`. `planApply` then drafts the lists and the new keys. */
export async function draftRevocations(
  { draft, config }: Cluster,
  certificates: string[],
): Promise<RevokedCertificate[]> {
  if (config.externalCA) {
    throw externalCARefusal(
      draft.dir,
      `put its list, in DER, at ${draft.displayPath(authorityFiles('etcd').crl)} and run: ${suggest('apply')}`,
    );
  }
  const authorities = readAuthorities(draft);
  const named = await Promise.all(
    certificates.map((name) => findCertificateToRevoke(name, draft, authorities)),
  );
  const leaves = (await readCertificatesAt(draft.dir)).filter(({ isCA }) => !isCA);
  return revokeKeys(draft, authorities, named, leaves);
}

async function readCertificatesAt(path: string): Promise<Certificate[]> {
  const { certificates } = await readInventory([path], { nearby: false });
  return certificates.map(({ certificate }) => certificate);
}

async function findCertificateToRevoke(
  name: string,
  draft: Draft,
  authorities: Authorities,
): Promise<IssuedCertificate> {
  const inFile = async (): Promise<IssuedCertificate[]> =>
    (await readCertificatesAt(name)).map((found) => describeForRecord(found, authorities));
  const inRecord = (): IssuedCertificate[] =>
    [...draft.record().values()]
      .flatMap(({ certificate }) => certificate ?? [])
      .filter(/^([\da-f]{2}:?){32}$/i.test(name) ? fingerprintMatcher(name) : serialMatcher(name));

  const matches = existsSync(name) || /[./]/.test(name) ? await inFile() : inRecord();
  if (matches.length === 0) {
    throw new PkiError(
      'NOT_FOUND',
      `${name}: not a certificate's file, nor a serial in the record`,
    );
  }
  const caKeyIds = Object.values(authorities).flatMap(({ trusted }) =>
    trusted.map(certificateKeyId),
  );
  const [found, second] = matches.filter(({ isCA, keyId }) => !isCA && !caKeyIds.includes(keyId!));
  if (!found) {
    throw new PkiError('UNSUPPORTED', `${name}: a CA cannot be revoked`, {
      hint: `replace it with: ${suggest('rotate ca start')}`,
    });
  }
  if (second)
    throw new PkiError('AMBIGUOUS', `${name}: holds several certificates`, {
      hint: 'name one by its serial',
    });
  // One from an earlier CA counts, because its key may have outlived the rotation.
  if (!found.issuerKeyId && !draft.record().has(found.sha256))
    throw new PkiError('ISSUANCE_REFUSED', `${name}: not signed by a CA of ${draft.dir}`);
  return found;
}
