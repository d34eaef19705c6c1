import { chainOf } from '../../inventory/chains.ts';
import { PkiError } from '../../support/errors.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { checkNameConstraints } from '../../x509/name-constraints.ts';
import type { Rule } from '../rule.ts';
import { within } from '../words.ts';

export const nameConstraints: Rule = {
  id: 'name-constraints',
  reason: 'One name that a CA above it may not certify makes a whole certificate invalid.',
  defers: true,
  *check({ inventory, certificates }) {
    for (const { certificate, holder, file } of certificates) {
      if (certificate.isCA || certificate.sans.length === 0) continue;
      const violation = violationOf(certificate, chainOf(inventory, certificate).slice(1));
      if (!violation) continue;
      yield {
        severity: 'error',
        at: file,
        message: within(holder, violation),
        fix: 'issue it without that name, or have the CA reissued to permit it',
      };
    }
  },
};

function violationOf({ sans }: Certificate, above: Certificate[]): string | undefined {
  try {
    return void checkNameConstraints(sans, above);
  } catch (error) {
    const isRefusal = error instanceof PkiError && error.code === 'ISSUANCE_REFUSED';
    return isRefusal ? error.message : 'the name constraints of a CA above it are malformed';
  }
}
