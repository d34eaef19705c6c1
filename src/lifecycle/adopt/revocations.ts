import { readDraftCertificates } from '../../cluster/authorities.ts';
import type { Draft } from '../../cluster/draft.ts';
import { authorityFiles, PUBLIC_MODE } from '../../cluster/layout.ts';
import type { Inventory } from '../../inventory/model.ts';
import { readRevocationLists } from '../../inventory/revocation-lists.ts';
import { ISSUERS } from '../../profiles/schema.ts';
import { readRecord } from '../../store/record.ts';
import { isIssuedBy } from '../../x509/certificate.ts';
import { verifySignature } from '../../x509/signature.ts';
import { certificateKeyId } from '../reissue/record-events.ts';
import { recordRevoked } from '../revocation/revoked-keys.ts';

/** What the tree's records and its CAs' lists say is revoked stays revoked in the new folder. */
export async function draftAdoptedRevocations(draft: Draft, inventory: Inventory): Promise<void> {
  for (const stateDir of inventory.stateDirs)
    for (const entry of readRecord(stateDir).values())
      if (entry.state === 'revoked') recordRevoked(draft, entry);

  const lists = (await readRevocationLists(inventory))
    .map(({ list }) => list)
    .sort((a, b) => +b.thisUpdate - +a.thisUpdate);
  for (const files of ISSUERS.map(authorityFiles)) {
    const [ca] = readDraftCertificates(draft, files.certificate);
    const newest = ca && lists.find((list) => verifySignature(list, ca.publicKey));
    if (!newest) continue;
    draft.write(files.crl, newest.der, 'adopted', { mode: PUBLIC_MODE });
    const listed = new Set(newest.revoked.map(({ serial }) => serial));
    for (const { certificate } of inventory.certificates) {
      if (certificate.isCA || !listed.has(certificate.serial) || !isIssuedBy(certificate, ca))
        continue;
      const [keyId, issuerKeyId] = [certificateKeyId(certificate), certificateKeyId(ca)];
      recordRevoked(draft, { ...certificate, keyId, issuerKeyId });
    }
  }
}
