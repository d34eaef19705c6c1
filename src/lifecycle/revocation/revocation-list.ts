import { readAuthority } from '../../cluster/authorities.ts';
import type { Draft } from '../../cluster/draft.ts';
import { authorityFiles, PUBLIC_MODE } from '../../cluster/layout.ts';
import type { IssuerName } from '../../profiles/schema.ts';
import { unique } from '../../support/collections.ts';
import { at } from '../../support/errors.ts';
import type { Certificate } from '../../x509/certificate.ts';
import type { Crl } from '../../x509/crl.ts';
import { verifySignature } from '../../x509/signature.ts';
import { certificateKeyId } from '../reissue/record-events.ts';

/**
 * Brings a CA's revocation list in line with the record and with the CA that signs now. It keeps
 * every entry, and needs the CA's key only if the list must change. A CA that has revoked nothing
 * gets no list.
 */
export async function draftRevocationList(
  draft: Draft,
  issuer: IssuerName,
  now: Date,
): Promise<void> {
  const path = authorityFiles(issuer).crl;
  const { certificate, trusted, signer } = readAuthority(draft, issuer);
  const [bytes, serials] = [draft.read(path), revokedSerials(draft, trusted)];
  if (!bytes && serials.length === 0) return;

  const { createCrl, parseCrl } = await import('../../x509/crl.ts');
  const present = bytes && at(draft.displayPath(path), () => parseCrl(bytes));
  const listed = new Set(present?.revoked.map(({ serial }) => serial));
  const added = serials.filter((serial) => !listed.has(serial));
  if (present && added.length === 0 && isListFrom(present, certificate)) return;
  // Nothing here runs on a schedule, so the list must not lapse before its CA does.
  const spec = {
    revoked: [...(present?.revoked ?? []), ...added.map((serial) => ({ serial, revokedAt: now }))],
    lifetime: +certificate.notAfter - +now,
    number: Math.max(+now, (present?.number ?? 0) + 1),
  };
  const crl = await createCrl(spec, { certificate, key: (await signer()).key }, now);
  const reason = added.length > 0 ? 'revocation list' : 'its CA changed';
  draft.write(path, crl, reason, { mode: PUBLIC_MODE });
}

/** During a rotation one list serves both CAs: etcd compares only the serials. */
function revokedSerials(draft: Draft, cas: Certificate[]): string[] {
  const issuers = new Set<string | undefined>(cas.map(certificateKeyId));
  const revoked = [
    ...[...draft.record().values()].filter(({ state }) => state === 'revoked'),
    ...draft.events.filter(({ event }) => event === 'revoked'),
  ];
  return unique(
    revoked.flatMap(({ serial, issuerKeyId }) => (issuers.has(issuerKeyId) && serial) || []),
  );
}

function isListFrom(list: Crl, ca: Certificate): boolean {
  return (
    list.issuer.der.equals(ca.subject.der) &&
    (list.nextUpdate ?? ca.notAfter) >= ca.notAfter &&
    verifySignature(list, ca.publicKey)
  );
}
