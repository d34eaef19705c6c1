import { objectsIn } from '../../inventory/scan/documents.ts';
import type { InventoryFile } from '../../inventory/model.ts';
import { embeddedItem, parseKubeconfig } from '../../kubeconfig/read.ts';
import { isRecord } from '../../support/collections.ts';
import { unlessDamaged } from '../../support/errors.ts';
import { type Certificate, readCertificates } from '../../x509/certificate.ts';
import { firstCertificate, findClusters } from '../clusters.ts';
import { applyFixForFile } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel } from '../labels.ts';

export const oldCACopy: Rule = {
  id: 'old-ca-copy',
  reason:
    "After a CA is replaced, cluster-info and each webhook's caBundle still hold the old one.",
  skipsFilesWithErrors: true,
  *check(context) {
    const current = findClusters(context).flatMap(({ serverCA }) =>
      serverCA ? [firstCertificate(serverCA)] : [],
    );
    for (const file of context.files.filter(({ kind }) => kind === 'manifest')) {
      for (const [place, trusted] of bundlesIn(file)) {
        const lacks = ({ certificate: ca }: (typeof current)[number]): boolean =>
          trusted.some(({ subject }) => subject.der.equals(ca.subject.der)) &&
          !trusted.some(({ publicKey }) => publicKey.equals(ca.publicKey));
        if (current.length === 0 || !current.every(lacks)) continue;
        const { certificate, file: source } = current[0]!;
        yield {
          severity: 'warning',
          at: file,
          message: `${place} holds ${certificateLabel(certificate)} with another key than ${source.path}`,
          fix:
            applyFixForFile(context, file) ??
            `put ${source.path} there, and kubectl apply the file`,
        };
      }
    }
  },
};

function* bundlesIn(file: InventoryFile): Iterable<[place: string, trusted: Certificate[]]> {
  for (const { embedded, certificates } of file.containers) {
    if (!/^(caBundle|ca\.crt)$/.test(embedded!.field)) continue;
    yield [`${embedded!.owner} "${embedded!.name}"`, certificates.map((copy) => copy.certificate)];
  }
  for (const { name, value } of objectsIn(file.documents ?? [])) {
    const text = name.endsWith('cluster-info') && isRecord(value.data) && value.data.kubeconfig;
    if (typeof text !== 'string') continue;
    const trusted = unlessDamaged(() => {
      const cluster = parseKubeconfig(text, file.path).data.clusters[0]?.cluster ?? {};
      return readCertificates(embeddedItem(cluster, 'certificate-authority') ?? '');
    });
    yield [`ConfigMap "${name}"`, trusted ?? []];
  }
}
