import { findPrivateKey } from '../../inventory/pairing.ts';
import { findAuthorityNames } from '../../inventory/roles.ts';
import { isSignerFile } from '../../lifecycle/rotate/state.ts';
import { option } from '../../support/wording.ts';
import { isSelfSigned } from '../../x509/certificate.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel } from '../labels.ts';

export const caKey: Rule = {
  id: 'ca-key',
  reason: "Renewing a certificate takes its CA's key.",
  skipsFilesWithErrors: true,
  *check({ inventory, certificates }) {
    for (const copy of certificates) {
      const { certificate, found, container, file } = copy;
      if (container.embedded || copy !== container.certificates[0]) continue;
      if (isSignerFile(file.path) && file.uses.length === 0) continue;
      if (!certificate.isCA || findAuthorityNames(found).length === 0) continue;
      const key = findPrivateKey(inventory, found);
      const origin = isSelfSigned(certificate) ? 'a control plane or the cluster folder' : 'its CA';
      if (key.state === 'absent') {
        yield {
          severity: 'note',
          at: file,
          message: `the key of ${certificateLabel(certificate)} is not among these files`,
          fix: `nothing, on a worker or under an external CA; to renew, add ${origin} to the PATHs`,
        };
      } else if (key.state === 'encrypted') {
        yield {
          severity: 'note',
          at: key.copy.file,
          message: `is encrypted, so it was not compared with ${certificateLabel(certificate)}`,
          fix: `nothing; commands that sign take ${option('passphrase')}`,
        };
      }
    }
  },
};
