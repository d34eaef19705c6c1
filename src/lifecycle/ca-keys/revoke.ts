import { readAuthority, type Authority } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { authorityFiles, PUBLIC_MODE } from '../../cluster/layout.ts';
import { endedEvent } from '../reissue/record-events.ts';
import { ISSUERS, type IssuerName } from '../../profiles/schema.ts';
import { type IssuedCertificate, readRecord } from '../../store/record.ts';
import { PkiError, at } from '../../support/errors.ts';
import { suggest } from '../../support/wording.ts';
import { existsSync } from 'node:fs';
import type { Draft } from '../../cluster/draft.ts';
import { readInventory } from '../../inventory/inventory.ts';
import { fingerprintMatcher, serialMatcher } from '../../inventory/lookup.ts';
import { externalCARefusal } from '../../signers/load.ts';
import { STATE_FOLDER } from '../../store/layout.ts';
import { isIssuedBy, summarizeCertificate } from '../../x509/certificate.ts';
import { keyFingerprint } from '../../x509/keys.ts';

export interface RevokedCertificate {
  subject: string;
  serial: string;
  sha256: string;
  notAfter: string;
  /**
   * Has several entries if one CA serves as several issuers. Only etcd reads its CA's revocation
   * list.
   */
  issuers: IssuerName[];
}

/** Drafts the revocation lists that name `certificates`, and the record's events. */
export async function draftRevocations(
  cluster: Cluster,
  certificates: string[],
  { now }: { now: Date },
): Promise<RevokedCertificate[]> {
  const { draft } = cluster;
  if (cluster.config.externalCA) {
    throw externalCARefusal(
      draft.dir,
      `put its list, in DER, at ${draft.displayPath(authorityFiles('etcd').crl)} and run: ${suggest('apply')}`,
    );
  }
  const authorities = new Map(ISSUERS.map((issuer) => [issuer, readAuthority(draft, issuer)]));
  const revoked = await Promise.all(
    certificates.map((name) => findCertificateToRevoke(name, draft, authorities)),
  );
  for (const [issuer, authority] of authorities) {
    const serials = revoked
      .filter(({ issuers }) => issuers.includes(issuer))
      .map(({ serial }) => serial);
    if (serials.length > 0)
      await draftCrl(draft, authorityFiles(issuer).crl, authority, serials, now);
  }
  draft.events.push(...revoked.map((certificate) => endedEvent('revoked', certificate)));
  return revoked;
}

async function findCertificateToRevoke(
  name: string,
  draft: Draft,
  authorities: Map<IssuerName, Authority>,
): Promise<RevokedCertificate> {
  const cas = [...authorities.values()].flatMap(({ trusted }) => trusted);
  const inFile = async (): Promise<Omit<IssuedCertificate, 'path'>[]> =>
    (await readInventory([name], { nearby: false })).certificates.map(({ certificate }) => {
      const issuer = cas.find((ca) => isIssuedBy(certificate, ca));
      return {
        ...summarizeCertificate(certificate),
        issuerKeyId: issuer ? keyFingerprint(issuer.publicKey) : '',
      };
    });
  const inRecord = (): IssuedCertificate[] =>
    [...readRecord(draft.displayPath(STATE_FOLDER)).values()]
      .flatMap(({ certificate }) => certificate ?? [])
      .filter(/^[\da-f]{64}$/i.test(name) ? fingerprintMatcher(name) : serialMatcher(name));

  const matches = existsSync(name) || /[./]/.test(name) ? await inFile() : inRecord();
  if (matches.length === 0) {
    throw new PkiError(
      'NOT_FOUND',
      `${name}: not a certificate's file, nor a serial in the record`,
    );
  }
  const [found, second] = matches.filter(({ isCA }) => !isCA);
  if (!found) {
    throw new PkiError('UNSUPPORTED', `${name}: a CA cannot be revoked`, {
      hint: `replace it with: ${suggest('rotate ca start')}`,
    });
  }
  if (second)
    throw new PkiError('AMBIGUOUS', `${name}: holds several certificates`, {
      hint: 'name one by its serial',
    });
  const issuers = ISSUERS.filter((issuer) =>
    authorities
      .get(issuer)!
      .trusted.some(({ publicKey }) => keyFingerprint(publicKey) === found.issuerKeyId),
  );
  if (issuers.length === 0)
    throw new PkiError('ISSUANCE_REFUSED', `${name}: not signed by a CA of ${draft.dir}`);
  const { subject, serial, sha256, notAfter } = found;
  return { subject, serial, sha256, notAfter, issuers };
}

async function draftCrl(
  draft: Draft,
  path: string,
  authority: Authority,
  serials: string[],
  now: Date,
): Promise<void> {
  const { createCrl, parseCrl } = await import('../../x509/crl.ts');
  const bytes = draft.read(path);
  const listed = bytes ? at(draft.displayPath(path), () => parseCrl(bytes)).revoked : [];
  const added = [...new Set(serials)].filter(
    (serial) => !listed.some((entry) => entry.serial === serial),
  );
  if (added.length === 0) return;
  const { certificate } = authority;
  // Nothing here runs on a schedule, so the list must not lapse before its CA does.
  const spec = {
    revoked: [...listed, ...added.map((serial) => ({ serial, revokedAt: now }))],
    lifetime: +certificate.notAfter - +now,
  };
  const crl = await createCrl(spec, { certificate, key: (await authority.signer()).key }, now);
  draft.write(path, crl, 'revocation list', { mode: PUBLIC_MODE });
}
