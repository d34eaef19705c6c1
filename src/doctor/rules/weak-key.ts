import { tokenKeys } from '../../inventory/pairing.ts';
import { keyProblem } from '../../x509/chain-algorithms.ts';
import { readKeyAlgorithm, isAcceptedAlgorithm } from '../../x509/keys.ts';
import { rotateFix, reissueFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const weakKey: Rule = {
  id: 'weak-key',
  reason: 'RSA under 2,048 bits is within reach of attack, and Go knows only the NIST curves.',
  *check(context) {
    const severityForAlgorithm = (algorithm: string): 'error' | 'warning' =>
      /^rsa-(1\d{3}|20[0-4]\d)$/.test(algorithm) ? 'warning' : 'error';
    for (const copy of context.certificates) {
      const { certificate, container, file } = copy;
      if (isAcceptedAlgorithm(certificate.keyAlgorithm)) continue;
      yield {
        severity: keyProblem(certificate, certificate.isCA ? 'certificates' : 'handshake')
          ? 'error'
          : 'warning',
        at: file,
        message: prefixWithEntry(
          container,
          `${certificateLabel(certificate)} has a key of ${certificate.keyAlgorithm}`,
        ),
        fix: certificate.isCA ? rotateFix(context, 'ca') : reissueFix(context, copy),
      };
    }
    for (const { publicKey, signs } of tokenKeys(context.inventory)) {
      const algorithm: string = readKeyAlgorithm(publicKey);
      if (!signs[0] || isAcceptedAlgorithm(algorithm)) continue;
      yield {
        severity: severityForAlgorithm(algorithm),
        at: signs[0].file,
        message: `service-account tokens are signed with a key of ${algorithm}`,
        fix: rotateFix(context, 'sa'),
      };
    }
  },
};
