import { hasPaddedSerial } from '../../x509/serial.ts';
import { rotate } from '../fixes.ts';
import { renewal } from '../renewal.ts';
import type { Rule } from '../rule.ts';
import { describe, within } from '../words.ts';

export const invalidSerial: Rule = {
  id: 'invalid-serial',
  reason: 'Go does not parse a certificate whose serial number is negative or padded with zeros.',
  *check(scene) {
    for (const copy of scene.certificates) {
      const { certificate, holder, file } = copy;
      const isPadded = hasPaddedSerial(certificate);
      if (!isPadded && !certificate.serial.startsWith('-')) continue;
      const flaw = isPadded ? 'padded' : 'negative';
      yield {
        severity: 'error',
        at: file,
        message: within(holder, `${describe(certificate)} has a ${flaw} serial number`),
        fix: certificate.isCA ? rotate(scene, 'ca') : renewal(scene, copy, '--all'),
      };
    }
  },
};
