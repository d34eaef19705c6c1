import { findIssuer } from '../../inventory/chains.ts';
import { trustFilesHolding } from '../../inventory/issuer-paths.ts';
import { signatureProblem } from '../../x509/chain-algorithms.ts';
import { isSelfIssued } from '../../x509/chain.ts';
import { rotateFix } from '../fixes.ts';
import { renewalFix } from '../renewal.ts';
import type { Rule } from '../rule.ts';
import { certificateLabel, prefixWithEntry } from '../labels.ts';

export const weakSignature: Rule = {
  id: 'weak-signature',
  reason: 'Go refuses signatures made with SHA-1 or MD5, and RSA-PSS with unusual parameters.',
  *check(context) {
    for (const copy of context.certificates) {
      const { certificate, container, file } = copy;
      const problem = signatureProblem(certificate);
      // No one checks a root's signature on itself.
      if (!problem || (isSelfIssued(certificate) && !findIssuer(context.inventory, certificate)))
        continue;
      const message = `${certificateLabel(certificate)} ${problem}`;
      yield {
        // Go does not check the signature on a CA that it trusts directly, but OpenSSL does.
        severity: trustFilesHolding(copy.found).length > 0 ? 'warning' : 'error',
        at: file,
        message: prefixWithEntry(container, message),
        fix: certificate.isCA ? rotateFix(context, 'ca') : renewalFix(context, copy, '--all'),
      };
    }
  },
};
