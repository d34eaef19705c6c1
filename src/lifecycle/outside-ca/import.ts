import { readDraftCertificates } from '../../cluster/authorities.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Draft } from '../../cluster/draft.ts';
import { authorityFiles, nextAuthorityFiles, PUBLIC_MODE } from '../../cluster/layout.ts';
import { ISSUERS, type IssuerName } from '../../profiles/schema.ts';
import { formatDate } from '../../support/duration.ts';
import { PkiError } from '../../support/errors.ts';
import { type Certificate, certificatePem, summarizeCertificate } from '../../x509/certificate.ts';
import { chainAbove } from '../../x509/chain.ts';
import type { Delivery } from './delivery.ts';
import { endedEvent, recordIssued } from '../reissue/record-events.ts';
import { openPendingKey } from './ca-requests.ts';

export interface ImportedAuthority {
  issuer: IssuerName;
  /** `successor`: kept until `pki rotate ca` brings it into use. */
  as: 'first' | 'extension' | 'successor';
  notAfter: string;
}

/** Installs each delivered certificate that is for one of the CAs' keys, asked for or in use. */
export async function draftAuthorityImport(
  cluster: Cluster,
  delivery: Delivery,
  { now }: { now: Date },
): Promise<ImportedAuthority[]> {
  const { draft } = cluster;
  const imported: ImportedAuthority[] = [];
  for (const issuer of ISSUERS) {
    const [own, next] = [authorityFiles(issuer), nextAuthorityFiles(issuer)];
    const [present] = readDraftCertificates(draft, own.certificate);
    const stored = draft.read(next.key);
    const nextKey = await openPendingKey(draft, issuer);
    const [fresh, extended] = [nextKey, present].map((one) => delivery.claim(one?.publicKey));
    const ca = fresh ?? extended;
    if (!ca || ca.sha256 === present?.sha256) continue;

    const chain = delivery.checkedChain(cluster, issuer, ca, now);
    const as = !present ? 'first' : fresh ? 'successor' : 'extension';
    const target = as === 'successor' ? next : own;
    if (as === 'extension') {
      checkExtendedCA(present!, ca, delivery.sourceFile(ca));
      draft.events.push(endedEvent('superseded', present!));
    }
    draftSigner(draft, target, chain);
    if (as === 'first') {
      draft.write(own.key, stored!, 'its certificate was imported');
      draft.write(next.key, null, `now ${own.key}`);
    }
    draft.write(next.request, null, 'signed');
    const summary = summarizeCertificate(ca);
    recordIssued(draft, ca, chain[1] ?? ca, target.certificate);
    imported.push({ issuer, as, notAfter: summary.notAfter });
  }
  return imported;
}

/** Makes the first certificate of `chain` the signing CA. During a rotation, the other CA stays. */
export function draftSigner(
  draft: Draft,
  files: Record<'certificate' | 'chain', string>,
  chain: Certificate[],
): void {
  const others = readDraftCertificates(draft, files.certificate).slice(1);
  const above = others.flatMap((other) =>
    chainAbove(other, readDraftCertificates(draft, files.chain)),
  );
  const links = [...new Map([...chain, ...above].map((link) => [link.sha256, link])).values()];
  const chainPem = links.length > 1 ? certificatePem(...links) : null;
  draft.write(files.certificate, certificatePem(chain[0]!, ...others), 'imported', {
    mode: PUBLIC_MODE,
  });
  draft.write(files.chain, chainPem, 'imported', { mode: PUBLIC_MODE });
}

function checkExtendedCA(present: Certificate, ca: Certificate, file: string): void {
  // Leaves find their issuer by its name and key identifier.
  const keepsId =
    !present.subjectKeyId || !ca.subjectKeyId || ca.subjectKeyId.equals(present.subjectKeyId);
  if (!keepsId || !ca.subject.der.equals(present.subject.der)) {
    throw new PkiError(
      'CA_INVALID',
      `${file}: has the CA's key but another subject or key identifier, so no leaf would chain to it`,
      { hint: 'have it signed with the subject of the request, byte for byte' },
    );
  }
  if (ca.notAfter < present.notAfter && ca.issuer.der.equals(present.issuer.der)) {
    throw new PkiError(
      'CA_INVALID',
      `${file}: ends on ${formatDate(ca.notAfter)}, before the CA that it would replace`,
      { hint: 'if it is from an earlier delivery, leave it out' },
    );
  }
}
