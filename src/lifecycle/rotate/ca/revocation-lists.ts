import type { FoundCertificate } from '../../../inventory/model.ts';
import { isWithin } from '../../../inventory/scan/path-resolver.ts';
import { groupBy } from '../../../support/collections.ts';
import { unlessDamaged } from '../../../support/errors.ts';
import { toPem } from '../../../x509/pem.ts';
import { verifySignature } from '../../../x509/signature.ts';
import type { Reissue } from '../../reissue/reissue.ts';

/**
 * Has `signing` sign each revocation list that `idle` signed, with the same entries and lifetime.
 * A cluster folder's own lists come from its record instead.
 */
export async function moveRevocationLists(
  reissue: Reissue,
  idle: FoundCertificate,
  signing: FoundCertificate,
): Promise<void> {
  const { inventory, clusterDir, now } = reissue.tree;
  const copies = inventory.files
    .filter(
      (file) => reissue.mayWrite(file) && !(clusterDir && isWithin(file.names[0]!, clusterDir)),
    )
    .flatMap(({ containers }) => containers)
    .flatMap((container) =>
      container.blocks.flatMap((block) =>
        block.kind === 'crl' ? { ...block, container, file: container.file } : [],
      ),
    );
  if (copies.length === 0) return;

  const { createCrl, parseCrl } = await import('../../../x509/crl.ts');
  for (const same of groupBy(copies, ({ der }) => der.toString('latin1')).values()) {
    const list = unlessDamaged(() => parseCrl(same[0]!.der));
    if (!list || !verifySignature(list, idle.certificate.publicKey)) continue;
    const spec = {
      revoked: list.revoked,
      lifetime: +(list.nextUpdate ?? signing.certificate.notAfter) - +list.thisUpdate,
      number: (list.number ?? 0) + 1,
    };
    const pem = toPem('X509 CRL', await createCrl(spec, await reissue.loadSigner(signing), now));
    for (const copy of same) reissue.editor.replace(copy, pem, 'its CA changed');
  }
}
