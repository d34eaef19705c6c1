import { abridge } from '../../support/text.ts';
import { canonicalAddress } from '../../x509/san.ts';
import { reissueFix } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { prefixWithEntry } from '../labels.ts';

export const invalidSan: Rule = {
  id: 'invalid-san',
  reason: 'Some Go versions refuse a certificate for one malformed name, and none matches it.',
  skipsFilesWithErrors: true,
  *check(context) {
    for (const copy of context.certificates) {
      const { certificate, container, file } = copy;
      const addresses = new Set(certificate.sans.map(({ type, value }) => type === 'ip' && value));
      const malformed = certificate.sans.filter(
        ({ type, value }) =>
          (type === 'dns' && /^$|^\.|\.$|\.\.|[\s/]|.\*/.test(value)) ||
          (type === 'dns' && canonicalAddress(value) && !addresses.has(value)) ||
          (type === 'uri' && /^[\w.-]+:\d+$/.test(value)),
      );
      if (certificate.isCA || malformed.length === 0) continue;
      const names = abridge(malformed.map(({ type, value }) => `${type.toUpperCase()}:"${value}"`));
      yield {
        severity: 'warning',
        at: file,
        message: prefixWithEntry(container, `has malformed names: ${names}`),
        fix: reissueFix(context, copy),
      };
    }
  },
};
