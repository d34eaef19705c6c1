import { isSelfSigned } from '../../x509/certificate.ts';
import { rotate } from '../fixes.ts';
import { renewal } from '../renewal.ts';
import type { Rule } from '../rule.ts';
import { describe, within } from '../words.ts';

export const weakSignature: Rule = {
  id: 'weak-signature',
  reason: 'Go refuses signatures made with SHA-1 or MD5.',
  *check(scene) {
    for (const copy of scene.certificates) {
      const { certificate, holder, file } = copy;
      if (!/-(sha1|md5)$/.test(certificate.signatureAlgorithm)) continue;
      // No one checks a root's signature on itself.
      if (isSelfSigned(certificate)) continue;
      const message = `${describe(certificate)} is signed with ${certificate.signatureAlgorithm}`;
      yield {
        severity: 'error',
        at: file,
        message: within(holder, message),
        fix: certificate.isCA ? rotate(scene, 'ca') : renewal(scene, copy, '--all'),
      };
    }
  },
};
