import type { FoundCertificate } from '../../../inventory/model.ts';
import { toPem } from '../../../x509/pem.ts';
import { verifySignature } from '../../../x509/signature.ts';
import type { Reissue } from '../../reissue/reissue.ts';

/** Has `signing` sign each revocation list that `idle` signed, with the same entries and lifetime. */
export async function moveRevocationLists(
  reissue: Reissue,
  idle: FoundCertificate,
  signing: FoundCertificate,
): Promise<void> {
  const { revocationLists, now } = reissue.tree;
  for (const { list, copies } of revocationLists) {
    const writable = copies.filter(({ file }) => reissue.mayWrite(file));
    if (writable.length === 0 || !verifySignature(list, idle.certificate.publicKey)) continue;
    const { createCrl } = await import('../../../x509/crl.ts');
    const spec = {
      revoked: list.revoked,
      lifetime: +(list.nextUpdate ?? signing.certificate.notAfter) - +list.thisUpdate,
      number: (list.number ?? 0) + 1,
    };
    const pem = toPem('X509 CRL', await createCrl(spec, await reissue.loadSigner(signing), now));
    for (const copy of writable) reissue.editor.replace(copy, pem, 'its CA changed');
  }
}
