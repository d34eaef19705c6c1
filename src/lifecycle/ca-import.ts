import { certificatesIn, chainAbove } from '../cluster/authorities.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { wantedCredentials } from '../cluster/credentials.ts';
import { authorityFiles, nextAuthorityFiles, PUBLIC_MODE } from '../cluster/layout.ts';
import { ISSUERS, type IssuerName } from '../profiles/schema.ts';
import { at, located, PkiError } from '../support/errors.ts';
import {
  type Certificate,
  certificatePem,
  isIssuedBy,
  summarizeCertificate,
} from '../x509/certificate.ts';
import { type Passphrase, unlockKey } from '../x509/key-files.ts';
import { readPrivateKey } from '../x509/keys.ts';
import { checkNameConstraints } from '../x509/name-constraints.ts';
import { checkAuthorityPath } from '../x509/path.ts';
import { differenceFrom } from './apply-differences.ts';
import { endedEvent, issuedEvent } from './issuance.ts';
import { pendingFiles } from './leaf-requests.ts';

/** What came back from the outside CA, each certificate with the file that it was in. */
export type Delivery = Map<Certificate, string>;

export interface ImportedAuthority {
  issuer: IssuerName;
  /** `successor`: kept until `pki rotate ca` brings it into use. */
  as: 'first' | 'extension' | 'successor';
  notAfter: string;
}

/** The latest, since an old certificate for the same key may have come along. */
function deliveredFor(
  delivery: Delivery,
): (publicKey: Buffer | undefined) => Certificate | undefined {
  const inOrder = [...delivery.keys()].sort((a, b) => +a.notAfter - +b.notAfter);
  const byKey = new Map(
    inOrder.map((certificate) => [certificate.publicKey.toString('hex'), certificate]),
  );
  return (publicKey) => publicKey && byKey.get(publicKey.toString('hex'));
}

/** The CA and those above it, once they are known to be fit for this cluster. */
async function checkedChain(
  cluster: Cluster,
  issuer: IssuerName,
  ca: Certificate,
  delivery: Delivery,
  now: Date,
): Promise<Certificate[]> {
  const chain = [
    ca,
    ...chainAbove(
      ca,
      [...delivery.keys(), ...certificatesIn(cluster.draft, authorityFiles(issuer).chain)].filter(
        (other) => other !== ca,
      ),
    ),
  ];
  try {
    await checkAuthorityPath(chain, now);
    const leaves = wantedCredentials(cluster).filter(({ identity }) => identity.issuer === issuer);
    checkNameConstraints(
      leaves.flatMap(({ identity }) => identity.sans),
      chain,
    );
  } catch (error) {
    throw located(delivery.get(ca)!, error);
  }
  return chain;
}

/** Installs each delivered certificate that is for one of the CAs' keys, asked for or in use. */
export async function draftAuthorityImport(
  cluster: Cluster,
  delivery: Delivery,
  { now, passphrase }: { now: Date; passphrase?: Passphrase },
): Promise<ImportedAuthority[]> {
  const { draft } = cluster;
  const imported: ImportedAuthority[] = [];
  const certificateFor = deliveredFor(delivery);
  for (const issuer of ISSUERS) {
    const [own, next] = [authorityFiles(issuer), nextAuthorityFiles(issuer)];
    const [present, ...alsoTrusted] = certificatesIn(cluster.draft, own.certificate);
    const nextKey = draft.read(next.key);
    const fresh =
      nextKey &&
      certificateFor((await unlockKey(nextKey, draft.shown(next.key), passphrase)).publicKey);
    const ca = fresh ?? certificateFor(present?.publicKey);
    if (!ca || ca.sha256 === present?.sha256) continue;
    const chain = await checkedChain(cluster, issuer, ca, delivery, now);
    const as = !present ? 'first' : fresh ? 'successor' : 'extension';
    if (as === 'extension') checkExtension(present!, ca, delivery.get(ca)!);

    const target = as === 'successor' ? next : own;
    const kept = as === 'extension' ? alsoTrusted : [];
    // In the middle of a rotation, the other CA keeps its own chain.
    const keptChains = kept.flatMap((other) =>
      chainAbove(other, certificatesIn(cluster.draft, own.chain)),
    );
    const whole = new Map([...chain, ...keptChains].map((link) => [link.sha256, link]));
    draft.write(target.certificate, certificatePem(ca, ...kept), 'imported', PUBLIC_MODE);
    draft.write(
      target.chain,
      whole.size > 1 ? certificatePem(...whole.values()) : null,
      'imported',
      PUBLIC_MODE,
    );
    if (as === 'first') draft.write(own.key, nextKey!, 'its certificate was imported');
    if (as === 'first') draft.write(next.key, null, `now ${own.key}`);
    if (as === 'extension') draft.events.push(endedEvent('superseded', present!));
    draft.write(next.request, null, 'signed');
    const summary = summarizeCertificate(ca);
    draft.events.push(issuedEvent(summary, chain[1] ?? ca, target.certificate));
    imported.push({ issuer, as, notAfter: summary.notAfter });
  }
  return imported;
}

/** Leaves find their issuer by its name and key identifier. */
function checkExtension(present: Certificate, ca: Certificate, file: string): void {
  const keepsId =
    !present.subjectKeyId || !ca.subjectKeyId || ca.subjectKeyId.equals(present.subjectKeyId);
  if (ca.subject.der.equals(present.subject.der) && keepsId) return;
  throw new PkiError(
    'CA_INVALID',
    `${file}: has the CA's key but another subject or key identifier, so no leaf would chain to it`,
    {
      hint: 'have it signed with the subject of the request, byte for byte',
    },
  );
}

/** With `externalCA`: sets each delivered leaf beside its key, for `planApply` to take. Counts them. */
export async function draftLeafImport(
  cluster: Cluster,
  delivery: Delivery,
  now: Date,
): Promise<number> {
  const { draft } = cluster;
  const certificateFor = deliveredFor(delivery);
  const cas = [...delivery.keys()].filter(({ isCA }) => isCA);
  const trustedBy = new Map(
    ISSUERS.map((issuer) => [
      issuer,
      certificatesIn(cluster.draft, authorityFiles(issuer).certificate),
    ]),
  );
  let taken = 0;
  for (const wanted of wantedCredentials(cluster)) {
    const [files, { issuer }] = [pendingFiles(wanted), wanted.identity];
    const key = draft.read(files.key);
    const leaf = certificateFor(
      wanted.publicKey ?? (key && at(draft.shown(files.key), () => readPrivateKey(key).publicKey)),
    );
    if (!leaf) continue;
    const refuse = (cause: string, hint?: string): PkiError =>
      new PkiError(
        'INVALID_CERTIFICATE',
        `${delivery.get(leaf)}: does not answer ${files.request}: ${cause}`,
        { hint },
      );

    const trusted = trustedBy.get(issuer)!;
    if (trusted.length === 0) {
      const ca = cas.find((candidate) => isIssuedBy(leaf, candidate));
      if (!ca)
        throw refuse(
          'the CA that signed it is not among the files',
          'give its certificate too, with its chain',
        );
      const chain = await checkedChain(cluster, issuer, ca, delivery, now);
      draft.write(authorityFiles(issuer).certificate, certificatePem(ca), 'imported', PUBLIC_MODE);
      if (chain.length > 1)
        draft.write(
          authorityFiles(issuer).chain,
          certificatePem(...chain),
          'imported',
          PUBLIC_MODE,
        );
      trusted.push(ca);
    }
    const difference = differenceFrom(leaf, wanted.identity, { trusted });
    if (difference)
      throw refuse(
        `it would need reissuing (${difference})`,
        'have it signed with the subject, names and usages of the request',
      );
    if (leaf.notAfter <= now) throw refuse('it has expired');
    draft.write(files.certificate, certificatePem(leaf), 'imported', PUBLIC_MODE);
    taken++;
  }
  return taken;
}
