import { mainCopy } from '../../inventory/model.ts';
import { basename } from 'node:path';
import { certificatesFor, tokenKeys } from '../../inventory/pairing.ts';
import { rotateFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel } from '../labels.ts';

export const tokenKeyShared: Rule = {
  id: 'token-key-shared',
  reason:
    "If a CA's or a server's key signs service-account tokens too, replacing it voids them all.",
  skipsFilesWithErrors: true,
  *check(context) {
    for (const { publicKey, signs } of tokenKeys(context.inventory)) {
      // The guides wrap a key that has no other job in a service-account.pem.
      const other = certificatesFor(context.inventory, publicKey).find(
        (found) => !/^(sa|service-?accounts?)\./.test(basename(mainCopy(found).file.path)),
      );
      if (!other || !signs[0]) continue;
      yield {
        severity: 'warning',
        at: signs[0].file,
        message: `is the key of ${certificateLabel(other.certificate)}, and signs service-account tokens too`,
        fix: rotateFix(context, 'sa'),
      };
    }
  },
};
