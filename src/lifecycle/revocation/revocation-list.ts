import { readAuthority } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { nodesWithRole } from '../../cluster/config/config.ts';
import type { Draft } from '../../cluster/draft.ts';
import { AUTHORITIES, authorityFiles, nodeFile, PUBLIC_MODE } from '../../cluster/layout.ts';
import type { IssuerName } from '../../profiles/schema.ts';
import { unique } from '../../support/collections.ts';
import { at, unlessDamaged } from '../../support/errors.ts';
import type { Certificate } from '../../x509/certificate.ts';
import type { Crl } from '../../x509/crl.ts';
import { verifySignature } from '../../x509/signature.ts';
import { certificateKeyId } from '../reissue/record-events.ts';

/**
 * Brings a CA's revocation list in line with the record and with the CA that signs now. It keeps
 * every entry, those of the members' copies too, and needs the CA's key only if the list must
 * change. A CA that has revoked nothing gets no list.
 */
export async function draftRevocationList(
  cluster: Cluster,
  issuer: IssuerName,
  now: Date,
): Promise<void> {
  const { draft } = cluster;
  const path = authorityFiles(issuer).crl;
  const { certificate, trusted, signer } = readAuthority(draft, issuer);
  const [bytes, serials] = [draft.read(path), revokedSerials(draft, trusted)];
  const copies = memberCopies(cluster, issuer).filter((copy) => !bytes?.equals(copy));
  if (!bytes && serials.length + copies.length === 0) return;

  const { createCrl, parseCrl } = await import('../../x509/crl.ts');
  const present = bytes && at(draft.displayPath(path), () => parseCrl(bytes));
  // After a restore of `ca/`, only the copies may know the latest entries.
  const copied = copies
    .flatMap((copy) => unlessDamaged(() => parseCrl(copy)) ?? [])
    .filter((list) => trusted.some(({ publicKey }) => verifySignature(list, publicKey)));
  const lists = [...(present ? [present] : []), ...copied];
  const listed = new Set(present?.revoked.map(({ serial }) => serial));
  const candidates = [
    ...serials.map((serial) => ({ serial, revokedAt: now })),
    ...copied.flatMap(({ revoked }) => revoked),
  ].filter(({ serial }) => !listed.has(serial));
  const added = [...new Map(candidates.map((entry) => [entry.serial, entry])).values()];
  if (added.length === 0 && (!present || isListFrom(present, certificate))) return;
  // Nothing here runs on a schedule, so the list must not lapse before its CA does.
  const spec = {
    revoked: [...(present?.revoked ?? []), ...added],
    lifetime: +certificate.notAfter - +now,
    number: Math.max(+now, ...lists.map(({ number = 0 }) => number + 1)),
  };
  const crl = await createCrl(spec, { certificate, key: (await signer()).key }, now);
  const reason = added.length > 0 ? 'revocation list' : 'its CA changed';
  draft.write(path, crl, reason, { mode: PUBLIC_MODE });
}

function memberCopies({ config, draft }: Cluster, issuer: IssuerName): Buffer[] {
  const file = `pki/${AUTHORITIES[issuer].stem}.crl`;
  const members = issuer === 'etcd' ? nodesWithRole(config, 'etcd') : [];
  return members.flatMap(({ name }) => draft.read(nodeFile(name, file)) ?? []);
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
